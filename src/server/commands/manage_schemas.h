/*
 * manage_schemas.h
 *		Adds a pattern to a sink's source or removes one, and follows option "tables.exclude".
 */
#ifndef KS_COMMANDS_MANAGE_SCHEMAS_H
#define KS_COMMANDS_MANAGE_SCHEMAS_H

#include "server/catalog/definition.h"
#include "server/catalog/source_pattern.h"

/*
 * add_table() for a pattern: the sink takes the tables that match it, now and later.  Raises an
 * error if there are "changes", since only a table has options of its own.
 */
extern void ks_manage_schemas_add(const char *name, const KsTablePattern *pattern,
								  const KsOptionList *changes);

/* remove_table() for a pattern: removes the tables that it matches and the sink's others do not. */
extern void ks_manage_schemas_remove(const char *name, const KsTablePattern *pattern);

/* Enter in the sink's history that the current user has "added" or "removed" a pattern. */
extern char *ks_manage_schemas_note(const KsSinkDef *sink, const KsTablePattern *pattern,
									const char *action);

/*
 * The steps for altering "tables.exclude" to this value, which is NULL if it is reset.  The first
 * locks the schemas and the tables concerned, and comes before the sink is locked.
 */
extern void ks_manage_schemas_lock_for_exclusion(const KsSinkDef *sink, const char *exclusion);

/* Before the option is stored: remove the tables that it newly leaves out. */
extern void ks_manage_schemas_take_out(const KsSinkDef *sink, const char *exclusion);

/* Once it is stored: add those that only the "former" value left out. */
extern void ks_manage_schemas_bring_in(const KsSinkDef *sink, const char *former, bool has_written);

#endif
