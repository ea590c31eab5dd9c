/*
 * parser.h
 *		Parses the statements of execute(), and lists of tables.
 *
 * Results are in the encoding of the text.  They come from ks_alloc() and are never freed one by
 * one: the caller's memory context owns them, after a syntax error too.
 */
#ifndef KS_STATEMENT_PARSER_H
#define KS_STATEMENT_PARSER_H

#include "common/base/error.h"
#include "common/options/table_pattern.h"
#include "server/statement/lexer.h"

typedef enum KsStatementKind
{
	KS_STATEMENT_CREATE,
	KS_STATEMENT_ALTER,
	KS_STATEMENT_ADD_TABLES,
	KS_STATEMENT_DROP_TABLES,
	KS_STATEMENT_PAUSE,
	KS_STATEMENT_RESUME,
	KS_STATEMENT_RENAME,
	KS_STATEMENT_SET_OWNER,
	KS_STATEMENT_DROP,
	KS_STATEMENT_SHOW,
	KS_STATEMENT_SHOW_CREATE,
	KS_STATEMENT_DESCRIBE,
} KsStatementKind;

typedef struct KsAssignment
{
	struct KsAssignment *next;
	char *name;
	char *value; /* NULL resets */
} KsAssignment;

typedef struct KsTableName
{
	struct KsTableName *next;
	char *database; /* this and the schema may be NULL */
	char *schema;
	char *table; /* NULL for a pattern, such as "schema.*" */
	KsTablePattern pattern;
	bool is_only;
	KsAssignment *options; /* its own */
	char *topic;		   /* TO TOPIC; or NULL */
} KsTableName;

typedef struct KsStatement
{
	struct KsStatement *next;
	KsStatementKind kind;
	char *name;
	char *target; /* the new name or owner; NULL for CURRENT_USER, CURRENT_ROLE or SESSION_USER */
	bool to_session_user;
	bool with_table;  /* SINK TABLE */
	bool conditional; /* IF [NOT] EXISTS */
	bool or_replace;
	KsTableName *tables;
	KsTableName *excluded; /* EXCEPT */
	char *columns;		   /* as written, with their parentheses; or NULL */
	KsAssignment *options;
	KsAssignment *declined; /* WITHOUT; they have no values */
} KsStatement;

/*
 * Parse statements that are separated by semicolons; there may be none.  After a syntax error,
 * *err points at the offending token, and its message says what was expected there.  It may have a
 * hint.
 */
extern bool ks_parser_read_statements(const char *text, KsStatement **statements, KsError *err);

/* Parse one or more tables, with no options, that are separated by commas.  Errors are as above. */
extern bool ks_parser_read_tables(const char *text, KsTableName **tables, KsError *err);

#endif
