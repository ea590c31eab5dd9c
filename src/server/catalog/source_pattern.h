/*
 * source_pattern.h
 *		The items of a sink's source that bring tables by their names, such as "shop.*".
 *
 * Lists are of KsSourcePattern, no two of which are "named" alike.  They are never changed in
 * place.  Names are in the database's encoding.
 */
#ifndef KS_CATALOG_SOURCE_PATTERN_H
#define KS_CATALOG_SOURCE_PATTERN_H

#include "nodes/pg_list.h"

#include "common/options/table_pattern.h"

typedef struct KsSourcePattern
{
	KsTablePattern named; /* as it was given */

	/*
	 * What brings tables.  It differs from "named" only while that schema has been renamed, and no
	 * other has taken its name.
	 */
	KsTablePattern current;
} KsSourcePattern;

/* One whose schema has not been renamed. */
extern KsSourcePattern *ks_source_pattern_make(KsTablePattern pattern);

/* The pattern as a statement has it.  Equal patterns give the same text. */
extern char *ks_source_pattern_text(const KsTablePattern *pattern);

/* The reverse, for a text that was stored. */
extern KsTablePattern ks_source_pattern_parse(const char *text);

/* Does its schema have another name than it was given by? */
extern bool ks_source_pattern_is_renamed(const KsSourcePattern *pattern);

/* Is it "schema.*", for one schema that has not been renamed? */
extern bool ks_source_pattern_is_plain(const KsSourcePattern *pattern);

/*
 * Those of the list that a user means by this pattern, which may have a schema's old or new name.
 */
extern List *ks_source_pattern_find(const List *patterns, const KsTablePattern *given);

/* Does the list have this very pattern, by either name? */
extern bool ks_source_pattern_has(const List *patterns, const KsTablePattern *given);

/*
 * The patterns that a sink with "patterns" is to have when it is given a list of KsTablePattern.
 * Those that it has already are the same pointers, and keep what they know of renamed schemas.
 */
extern List *ks_source_pattern_adopt(const List *patterns, const List *given);

/*
 * The patterns after a schema was renamed; the same list if they stay as they are.  Without
 * "by_wildcards", only those that name the schema follow it.
 */
extern List *ks_source_pattern_follow_rename(List *patterns, const char *from, const char *to,
											 bool by_wildcards);

/* Likewise once a renamed schema may have been dropped, or its former name taken. */
extern List *ks_source_pattern_return_to_names(List *patterns);

#endif
