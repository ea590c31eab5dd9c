/*
 * execute.h
 *		Parses and carries out the statements of execute().
 */
#ifndef KS_STATEMENT_EXECUTE_H
#define KS_STATEMENT_EXECUTE_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "server/statement/parser.h"

/*
 * The first statement of a text, linked to the others; NULL if it has none.  Raises a syntax error.
 */
extern KsStatement *ks_execute_parse(const char *text);

/*
 * Likewise a source.  Returns its tables as RangeVars, and sets *patterns to its KsTablePatterns.
 */
extern List *ks_execute_parse_tables(const char *text, List **patterns);

/* The argument "tables" of create_sink(), as a list of KsTableSetting. */
extern List *ks_execute_parse_settings(Jsonb *object);

/*
 * Run one statement as the current user, in the caller's transaction.  Returns a list of strings:
 * its command tag, or the lines that it shows.
 */
extern List *ks_execute_statement(const KsStatement *statement);

#endif
