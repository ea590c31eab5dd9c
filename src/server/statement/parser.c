/*
 * parser.c
 *		The grammar of execute().
 *
 *		CREATE [OR REPLACE] SINK [TABLE] [IF NOT EXISTS] name FROM source [options]
 *		CREATE [OR REPLACE] SINK TABLE [IF NOT EXISTS] name (columns) [options]
 *		ALTER SINK name SET (key = value [, ...]) | RESET (key [, ...]) | PAUSE | RESUME
 *		ALTER SINK name ADD [TABLE] item [, ...] | DROP [TABLE] {table | pattern} [, ...]
 *		DROP SINK [TABLE] [IF EXISTS] name
 *		SHOW SINKS
 *		SHOW CREATE SINK name
 *		DESCRIBE SINK name
 *
 *		source:  NULL | item [, ...] [EXCEPT table [, ...]]
 *		item:    pattern | tables [(key = value [, ...])] [TO TOPIC 'name']
 *		tables:  table [*] | ONLY table | ONLY (table)
 *		pattern: schema.table, with a star in either name or in place of it
 *		options: [WITH (key = value [, ...])] [WITHOUT (key [, ...])]
 *
 * So that the lines of a properties file can be pasted, a line end also separates options, and
 * among them a line that begins with # is a comment.
 *
 * The parser needs only libc and common/, and does not recurse.  It stops at the first error.
 */
#include "server/statement/parser.h"

#include "common/base/alloc.h"
#include "common/base/buffer.h"
#include "common/options/option_table.h"
#include "common/options/properties.h"
#include "common/options/quantity.h"

typedef struct Parser
{
	const char *text;
	KsToken token;		   /* the next one */
	bool follows_line_end; /* there is one between that and the one before it */
	KsError *err;
	bool follows_bare; /* the last value of this list of options had no quotes */
} Parser;

static KsToken
token_after(KsToken token)
{
	return ks_lexer_read(token.start + token.length);
}

/* Go on with the first token from here on. */
static void
advance_to(Parser *parser, const char *rest)
{
	parser->token = ks_lexer_read(rest);
	while (rest < parser->token.start && *rest != '\r' && *rest != '\n')
		rest++;
	parser->follows_line_end = rest < parser->token.start;
}

static void
advance(Parser *parser)
{
	advance_to(parser, parser->token.start + parser->token.length);
}

/* Fail at the next token.  The functions that parse return false once this has been called. */
static bool
fail(Parser *parser, const char *expected)
{
	ks_fail(parser->err, KS_ERROR_INVALID, "%s", expected);
	if (parser->follows_bare)
		ks_hint(parser->err, "If this is part of a value, put the whole value in single quotes.");
	parser->err->input = parser->text;
	parser->err->input_offset_bytes = parser->token.start - parser->text;
	return false;
}

/* Pass over the next token if it is this word or symbol. */
static bool
take(Parser *parser, const char *spelling)
{
	if (!ks_lexer_token_is(parser->token, spelling))
		return false;
	advance(parser);
	return true;
}

/* Likewise, but it is an error if it is not.  "expected" is how that names it. */
static bool
expect(Parser *parser, const char *spelling, const char *expected)
{
	return take(parser, spelling) || fail(parser, expected);
}

/* Pass over the next token, and return its value. */
static char *
take_value(Parser *parser, bool fold)
{
	char *value = ks_lexer_token_value(parser->token, fold);

	advance(parser);
	return value;
}

/* The words that may follow a name must be quoted to be one. */
static bool
parse_identifier(Parser *parser, char **name, const char *expected)
{
	KsToken token = parser->token;

	if (token.kind == KS_TOKEN_QUOTED_NAME
			? token.length == strlen("\"\"")
			: token.kind != KS_TOKEN_WORD || ks_lexer_token_is(token, "from") ||
				  ks_lexer_token_is(token, "with"))
		return fail(parser, expected);
	*name = take_value(parser, true);
	return true;
}

static bool
parse_sink_name(Parser *parser, char **name)
{
	if (parser->token.kind != KS_TOKEN_STRING)
		return parse_identifier(parser, name, "the name of a sink");
	*name = take_value(parser, false);
	return true;
}

/*
 * If the next part of a name has a wildcard, pass over it.  With "is_first", only if a dot follows:
 * a star after a name alone is SQL's, which means the table with its children.
 */
static bool
take_wildcard(Parser *parser, KsNamePattern *part, bool is_first)
{
	const char *end = ks_name_pattern_read(parser->token.start, part);

	if (end == NULL || !part->is_wild || (is_first && !ks_lexer_token_is(ks_lexer_read(end), ".")))
		return false;
	advance_to(parser, end);
	return true;
}

/* After a dot, any word is a name. */
static bool
parse_later_part(Parser *parser, char **name)
{
	if (parser->token.kind != KS_TOKEN_WORD)
		return parse_identifier(parser, name, "the name of a table");
	*name = take_value(parser, true);
	return true;
}

/* A name of up to three parts, or if "allows_pattern", one whose schema or table has a wildcard. */
static bool
parse_table(Parser *parser, KsTableName *name, bool allows_pattern)
{
	KsTablePattern *pattern = &name->pattern;

	if (allows_pattern && take_wildcard(parser, &pattern->schema, true))
	{
		advance(parser);
		if (take_wildcard(parser, &pattern->table, false))
			return true;
		pattern->table.is_wild = false;
		return parse_later_part(parser, &pattern->table.text);
	}
	if (!parse_identifier(parser, &name->table, "the name of a table"))
		return false;
	while (name->database == NULL && take(parser, "."))
	{
		*name = (KsTableName){.database = name->schema, .schema = name->table};
		if (allows_pattern && take_wildcard(parser, &pattern->table, false))
		{
			pattern->schema = (KsNamePattern){name->schema, false};
			break;
		}
		if (!parse_later_part(parser, &name->table))
			return false;
	}
	return true;
}

/* Pass over ONLY, unless it is the name of a table or a schema. */
static bool
take_only(Parser *parser)
{
	KsToken next = token_after(parser->token);

	return (next.kind == KS_TOKEN_QUOTED_NAME || ks_lexer_token_is(next, "(") ||
			(next.kind == KS_TOKEN_WORD && !ks_lexer_token_is(next, "with"))) &&
		   take(parser, "only");
}

static bool
parse_item(Parser *parser, KsTableName *name)
{
	bool is_only = take_only(parser);
	bool is_enclosed = is_only && take(parser, "(");

	if (!parse_table(parser, name, !is_only))
		return false;
	name->is_only = is_only;
	if (!is_only && name->table != NULL)
		(void) take(parser, "*");
	return !is_enclosed || expect(parser, ")", "\")\"");
}

/* A copy of part of the text. */
static char *
copy_text(const char *start, const char *end)
{
	return memcpy(ks_alloc(end - start + 1), start, end - start);
}

/* What lies between the parentheses is the server's to parse. */
static bool
parse_columns(Parser *parser, KsStatement *statement)
{
	const char *start = parser->token.start;
	size_t depth = 0;
	const char *end;

	do
	{
		if (parser->token.kind == KS_TOKEN_END || parser->token.kind == KS_TOKEN_UNTERMINATED ||
			ks_lexer_token_is(parser->token, ";"))
			return fail(parser, "\")\"");
		depth += ks_lexer_token_is(parser->token, "(");
		depth -= ks_lexer_token_is(parser->token, ")");
		end = parser->token.start + parser->token.length;
		advance(parser);
	} while (depth > 0);

	statement->columns = copy_text(start, end);
	return true;
}

/* In quotes, or bare words joined by dots and hyphens. */
static bool
parse_key(Parser *parser, char **key)
{
	KsBuffer words;

	if (parser->token.kind == KS_TOKEN_STRING || parser->token.kind == KS_TOKEN_QUOTED_NAME)
	{
		*key = take_value(parser, false);
		return true;
	}
	ks_buffer_init(&words);
	do
	{
		if (parser->token.kind != KS_TOKEN_WORD)
			return fail(parser, "the name of an option");
		parser->token.length =
			ks_lexer_end_of_hyphenated(parser->token.start) - parser->token.start;
		ks_buffer_append_string(&words, take_value(parser, true));
		ks_buffer_append_char(&words, '.');
	} while (take(parser, "."));
	words.data[words.length - 1] = '\0';
	*key = words.data;
	return true;
}

/* A unit may follow after a space, as in 7 days. */
static char *
take_number(Parser *parser)
{
	char *number = take_value(parser, false);
	KsBuffer text;

	if (parser->token.kind != KS_TOKEN_WORD || parser->follows_line_end ||
		!ks_is_unit(ks_lexer_token_value(parser->token, false)))
		return number;
	ks_buffer_init(&text);
	ks_buffer_append_string(&text, number);
	ks_buffer_append_char(&text, ' ');
	ks_buffer_append_string(&text, take_value(parser, false));
	ks_buffer_append_char(&text, '\0');
	return text.data;
}

/* Does this bare text end with a colon and a port? */
static bool
is_address(const char *start, const char *end)
{
	const char *port = end;

	while (port > start && port[-1] >= '0' && port[-1] <= '9')
		port--;
	return port < end && port > start + 1 && port[-1] == ':';
}

/* Is it an option that was written with a colon in place of "=", as in linger.ms:5? */
static bool
is_option_with_colon(const char *start, const char *end)
{
	const char *colon = memchr(start, ':', end - start);
	const char *name;

	if (colon == NULL)
		return false;
	name = ks_lexer_token_value((KsToken){KS_TOKEN_WORD, start, colon - start}, true);
	return ks_option_find(name) != NULL || ks_property_find(name) != NULL;
}

/*
 * Where a value without quotes ends.  A comma usually leads to the next option, and is part of the
 * value only if what follows cannot be that: it stands between addresses, as in "a:9092, b:9092",
 * or what follows touches it and gets no value, as in "id,region".
 */
static const char *
end_of_bare_value(const char *start)
{
	const char *end = ks_lexer_end_of_bare(start);

	while (end > start && *end == ',')
	{
		const char *item = end + 1 + strspn(end + 1, " \t\r\n");
		const char *item_end = ks_lexer_end_of_bare(item);
		KsToken next = ks_lexer_read(item_end);

		if (item_end == item || item_end[-1] == '.' || ks_lexer_token_is(next, "=") ||
			ks_lexer_token_is(next, ".") || is_option_with_colon(item, item_end) ||
			(item > end + 1 && !(is_address(start, end) && is_address(item, item_end))))
			break;
		end = item_end;
	}
	return end;
}

/*
 * May the comment that touches a bare value have been meant as the rest of it?  As in SQL, one may
 * follow a word or a number, but not as in a--b, nor if nobody would see that the value was cut.
 */
static bool
may_continue_value(const char *comment, const char *name, bool is_one_token)
{
	return !is_one_token || ks_option_is_secret(name) ||
		   (comment[0] == '-' && strchr(" \t\r\n", comment[2]) == NULL);
}

/* NULL leaves the value as NULL, which resets the option. */
static bool
parse_value(Parser *parser, KsAssignment *option)
{
	KsToken token = parser->token;
	bool is_quoted = token.kind == KS_TOKEN_QUOTED_NAME || token.kind == KS_TOKEN_STRING ||
					 token.kind == KS_TOKEN_DOLLAR_STRING;
	const char *end = is_quoted ? token.start : end_of_bare_value(token.start);
	bool is_one_token = (token.kind == KS_TOKEN_WORD || token.kind == KS_TOKEN_NUMBER) &&
						end == token.start + token.length;

	parser->follows_bare = !is_quoted && token.kind != KS_TOKEN_ESCAPE_STRING &&
						   token.kind != KS_TOKEN_UNTERMINATED && token.kind != KS_TOKEN_END;
	if (!is_quoted && (!parser->follows_bare || end == token.start))
		return fail(parser, "a word, a number or a plain string");
	if (!is_quoted && ks_lexer_at_comment(end) &&
		may_continue_value(end, option->name, is_one_token))
		return fail(parser, "a space between this value and the comment after it");

	if (is_one_token && token.kind == KS_TOKEN_NUMBER)
		option->value = take_number(parser);
	else if (is_quoted || is_one_token)
		option->value = take(parser, "null") ? NULL : take_value(parser, false);
	else
	{
		option->value = copy_text(token.start, end);
		advance_to(parser, end);
	}
	return true;
}

/* Only among options: in a list of columns, # is an operator. */
static void
skip_hash_comments(Parser *parser)
{
	while (parser->follows_line_end && ks_lexer_token_is(parser->token, "#"))
		advance_to(parser, parser->token.start + strcspn(parser->token.start, "\r\n"));
}

/* Fail at what follows an option on its line, which may be the next option. */
static bool
fail_after_option(Parser *parser)
{
	Parser ahead = *parser;
	char *key;
	bool is_option = parse_key(&ahead, &key) && take(&ahead, "=");

	(void) fail(parser, "\",\" or \")\"");
	return is_option && ks_hint(parser->err, "Put a comma or a line end between options.");
}

/* A list in parentheses, which may be empty or end with a comma. */
static bool
parse_options(Parser *parser, KsAssignment **link, bool with_values)
{
	if (!expect(parser, "(", "\"(\""))
		return false;
	for (skip_hash_comments(parser); !take(parser, ")"); skip_hash_comments(parser))
	{
		*link = ks_alloc(sizeof(KsAssignment));
		if (!parse_key(parser, &(*link)->name) ||
			(with_values && !(expect(parser, "=", "\"=\"") && parse_value(parser, *link))))
			return false;
		link = &(*link)->next;
		skip_hash_comments(parser);
		if (!take(parser, ",") && !ks_lexer_token_is(parser->token, ")") &&
			(!parser->follows_line_end || parser->token.kind == KS_TOKEN_END))
			return fail_after_option(parser);
	}
	parser->follows_bare = false;
	return true;
}

/* An item of CREATE SINK, with what it says about that table alone. */
static bool
parse_item_with_options(Parser *parser, KsTableName *name)
{
	if (!parse_item(parser, name))
		return false;
	if (name->table == NULL)
		return true;
	if (ks_lexer_token_is(parser->token, "(") && !parse_options(parser, &name->options, true))
		return false;
	if (!take(parser, "to"))
		return true;
	if (!expect(parser, "topic", "TOPIC"))
		return false;
	if (parser->token.kind != KS_TOKEN_STRING)
		return fail(parser, "the name of a topic in single quotes");
	name->topic = take_value(parser, false);
	return true;
}

static bool
parse_dropped(Parser *parser, KsTableName *name)
{
	return parse_table(parser, name, true);
}

static bool
parse_excluded(Parser *parser, KsTableName *name)
{
	return parse_table(parser, name, false);
}

/* One or more of what "parse_one" takes, separated by commas. */
static bool
parse_tables(Parser *parser, KsTableName **link, bool (*parse_one)(Parser *, KsTableName *))
{
	do
	{
		*link = ks_alloc(sizeof(KsTableName));
		if (!parse_one(parser, *link))
			return false;
		link = &(*link)->next;
	} while (take(parser, ","));
	return true;
}

static bool
parse_source(Parser *parser, KsStatement *statement)
{
	return take(parser, "null") ||
		   (parse_tables(parser, &statement->tables, parse_item_with_options) &&
			(!take(parser, "except") ||
			 parse_tables(parser, &statement->excluded, parse_excluded)));
}

/* Pass over IF and this word, if both come next: a sink may be named "if". */
static bool
take_if(Parser *parser, const char *following)
{
	return ks_lexer_token_is(token_after(parser->token), following) && take(parser, "if") &&
		   take(parser, following);
}

static bool
parse_create(Parser *parser, KsStatement *statement)
{
	statement->kind = KS_STATEMENT_CREATE;
	statement->or_replace = take(parser, "or");
	if ((statement->or_replace && !expect(parser, "replace", "REPLACE")) ||
		!expect(parser, "sink", "SINK"))
		return false;
	statement->with_table = take(parser, "table");
	statement->conditional = take_if(parser, "not");
	if (statement->conditional && !expect(parser, "exists", "EXISTS"))
		return false;
	if (!parse_sink_name(parser, &statement->name))
		return false;
	if (statement->with_table && ks_lexer_token_is(parser->token, "("))
	{
		if (!parse_columns(parser, statement))
			return false;
	}
	else if (!expect(parser, "from",
					 statement->with_table ? "FROM or a list of columns" : "FROM") ||
			 !parse_source(parser, statement))
		return false;
	return (!take(parser, "with") || parse_options(parser, &statement->options, true)) &&
		   (!take(parser, "without") || parse_options(parser, &statement->declined, false));
}

static bool
parse_alter(Parser *parser, KsStatement *statement)
{
	if (!parse_sink_name(parser, &statement->name))
		return false;
	statement->kind = KS_STATEMENT_ALTER;
	if (take(parser, "set"))
		return parse_options(parser, &statement->options, true);
	if (take(parser, "reset"))
		return parse_options(parser, &statement->options, false);
	if (take(parser, "add"))
	{
		statement->kind = KS_STATEMENT_ADD_TABLES;
		(void) take(parser, "table");
		return parse_tables(parser, &statement->tables, parse_item_with_options);
	}
	if (take(parser, "drop"))
	{
		statement->kind = KS_STATEMENT_DROP_TABLES;
		(void) take(parser, "table");
		return parse_tables(parser, &statement->tables, parse_dropped);
	}
	if (take(parser, "rename"))
	{
		statement->kind = KS_STATEMENT_RENAME;
		return expect(parser, "to", "TO") && parse_sink_name(parser, &statement->target);
	}
	if (take(parser, "owner"))
	{
		statement->kind = KS_STATEMENT_SET_OWNER;
		return expect(parser, "to", "TO") &&
			   ((statement->to_session_user = take(parser, "session_user")) ||
				take(parser, "current_user") || take(parser, "current_role") ||
				parse_identifier(parser, &statement->target, "the name of a role"));
	}
	statement->kind =
		ks_lexer_token_is(parser->token, "pause") ? KS_STATEMENT_PAUSE : KS_STATEMENT_RESUME;
	return take(parser, "pause") ||
		   expect(parser, "resume", "SET, RESET, ADD, DROP, PAUSE, RESUME, RENAME or OWNER");
}

static bool
parse_statement(Parser *parser, KsStatement *statement)
{
	if (take(parser, "create"))
		return parse_create(parser, statement);
	if (take(parser, "alter"))
		return expect(parser, "sink", "SINK") && parse_alter(parser, statement);
	if (take(parser, "drop"))
	{
		if (!expect(parser, "sink", "SINK"))
			return false;
		statement->kind = KS_STATEMENT_DROP;
		statement->with_table = take(parser, "table");
		statement->conditional = take_if(parser, "exists");
		return parse_sink_name(parser, &statement->name);
	}
	if (take(parser, "describe"))
	{
		statement->kind = KS_STATEMENT_DESCRIBE;
		return expect(parser, "sink", "SINK") && parse_sink_name(parser, &statement->name);
	}
	if (!expect(parser, "show", "CREATE, ALTER, DROP, SHOW or DESCRIBE"))
		return false;
	if (take(parser, "create"))
	{
		statement->kind = KS_STATEMENT_SHOW_CREATE;
		return expect(parser, "sink", "SINK") && parse_sink_name(parser, &statement->name);
	}
	statement->kind = KS_STATEMENT_SHOW;
	return expect(parser, "sinks", "SINKS or CREATE SINK");
}

bool
ks_parser_read_statements(const char *text, KsStatement **statements, KsError *err)
{
	Parser parser = {.text = text, .token = ks_lexer_read(text), .err = err};
	KsStatement **link = statements;

	*statements = NULL;
	while (parser.token.kind != KS_TOKEN_END)
	{
		if (take(&parser, ";"))
			continue;
		*link = ks_alloc(sizeof(KsStatement));
		if (!parse_statement(&parser, *link))
			return false;
		if (parser.token.kind != KS_TOKEN_END && !expect(&parser, ";", "the end of the statement"))
			return false;
		link = &(*link)->next;
	}
	return true;
}

bool
ks_parser_read_tables(const char *text, KsTableName **tables, KsError *err)
{
	Parser parser = {.text = text, .token = ks_lexer_read(text), .err = err};

	return parse_tables(&parser, tables, parse_item) &&
		   (parser.token.kind == KS_TOKEN_END || fail(&parser, "\",\" or the end of the list"));
}
