/*
 * difference.h
 *		Finds what keeps one schema from following another.  Does no I/O and keeps no globals.
 */
#ifndef KS_DIFFERENCE_H
#define KS_DIFFERENCE_H

#include "writer/format/format.h"

#define KS_DIFFERENCE_TEXT_BYTES 200

/* All three are ASCII. */
typedef struct KsDifference
{
	char field[KS_DIFFERENCE_TEXT_BYTES]; /* as in "address.zip"; "" for the whole schema */
	char before[KS_DIFFERENCE_TEXT_BYTES];
	char after[KS_DIFFERENCE_TEXT_BYTES];
} KsDifference;

/*
 * Find the first thing that keeps the new schema from reading the old one's data, or failing
 * that, the reverse.  False if there is none, or if a schema is not one that we can parse.
 */
extern bool ks_find_difference(KsFormatId old_format, const char *old_text,
							   const KsWireSchema *schema, KsDifference *found);

#endif
