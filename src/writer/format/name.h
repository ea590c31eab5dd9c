/*
 * name.h
 *		Maps the names of schemas, tables and columns to identifiers of Avro and Protobuf.
 */
#ifndef KS_NAME_H
#define KS_NAME_H

#include "writer/format/format.h"

/* Which identifiers are taken, depending on what is being named. */
typedef enum KsNameUse
{
	KS_NAME_FIELD,
	KS_NAME_TYPE,
	KS_NAME_PROTOBUF_FIELD,
} KsNameUse;

/* The messages that we declare in Protobuf: one for each type of list, and this with a number. */
extern const char *const ks_protobuf_lists[];
#define KS_PROTOBUF_NESTED "Nested"

extern void ks_append_identifier(KsBuffer *out, const char *name, KsNameUse use);

/* These return memory from ks_alloc(). */
extern char *ks_identifier(const char *name, KsNameUse use);
extern char *ks_full_name(const KsTree *tree, const KsNode *record);

/*
 * Look in each record and composite for two members whose identifiers "compare" finds equal.
 * Returns whether there are any, and if so sets "pair".
 */
extern bool ks_find_name_clash(const KsTree *tree, KsNameUse use,
							   int (*compare)(const char *, const char *), const KsNode *pair[2]);

/* Fails only if someone has named one column as another is mapped, hash and all. */
extern bool ks_check_names(const KsTree *tree, KsNameUse use, KsError *err);

#endif
