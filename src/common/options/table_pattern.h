/*
 * table_pattern.h
 *		Reads and matches patterns for tables, such as tenant_*.* and "Shop".order_*.
 *
 * Each of the two parts is written as an SQL name is, but an unquoted '*' stands for any run of
 * characters, and pieces with and without quotes may follow each other.
 */
#ifndef KS_OPTIONS_TABLE_PATTERN_H
#define KS_OPTIONS_TABLE_PATTERN_H

#include <stdbool.h>

typedef struct KsNamePattern
{
	char *text;	  /* without quotes, and in lower case where it had none */
	bool is_wild; /* each '*' is a wildcard; otherwise this is a plain name */
} KsNamePattern;

typedef struct KsTablePattern
{
	KsNamePattern schema;
	KsNamePattern table;
} KsTablePattern;

/*
 * Read the part that starts at "text", and return its end.  NULL if it is empty or malformed, or
 * has both a wildcard and a '*' in quotes.  Either way "pattern" gets a text from ks_alloc().
 */
extern const char *ks_name_pattern_read(const char *text, KsNamePattern *pattern);

/* Letter case counts. */
extern bool ks_name_pattern_matches(KsNamePattern pattern, const char *name);

/*
 * Likewise read "schema.table", or a table alone, which stands for such tables in any schema. Space
 * around the parts is passed over.
 */
extern const char *ks_table_pattern_read(const char *text, KsTablePattern *pattern);

/* Do both parts match? */
extern bool ks_table_pattern_matches(const KsTablePattern *pattern, const char *schema,
									 const char *table);

/* Is this one or more patterns, separated by commas? */
extern bool ks_table_pattern_list_is_valid(const char *list);

/* Does any pattern of such a list match? */
extern bool ks_table_pattern_list_matches(const char *list, const char *schema, const char *table);

#endif
