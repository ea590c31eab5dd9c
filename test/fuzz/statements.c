/*
 * statements.c
 *		Fuzzes the parser of execute() and of lists of tables.  An input is the text.
 */
#include "fuzz.h"

/* They belong to the server's library, which is not linked here. */
#include "server/statement/lexer.c"	 /* NOLINT(bugprone-suspicious-include) */
#include "server/statement/parser.c" /* NOLINT(bugprone-suspicious-include) */

#include "../unit/context_alloc.h"

static void
touch_string(const char *text)
{
	if (text != NULL)
		fuzz_touch((KsBytes){text, strlen(text)});
}

static void
check_options(const KsAssignment *option)
{
	for (; option != NULL; option = option->next)
	{
		FUZZ_REQUIRE(option->name != NULL);
		touch_string(option->name);
		touch_string(option->value);
	}
}

static void
check_tables(const KsTableName *table)
{
	for (; table != NULL; table = table->next)
	{
		FUZZ_REQUIRE(table->table != NULL || table->pattern.schema.is_wild ||
					 table->pattern.table.is_wild);
		touch_string(table->pattern.schema.text);
		touch_string(table->pattern.table.text);
		touch_string(table->database);
		touch_string(table->schema);
		touch_string(table->table);
		touch_string(table->topic);
		check_options(table->options);
	}
}

/* The columns are pasted into CREATE TABLE, so they must end where their parenthesis does. */
static void
check_columns(const char *columns)
{
	KsToken token = ks_lexer_read(columns);
	int depth = 0;

	FUZZ_REQUIRE(ks_lexer_token_is(token, "("));
	do
	{
		FUZZ_REQUIRE(token.kind != KS_TOKEN_END && token.kind != KS_TOKEN_UNTERMINATED);
		depth += ks_lexer_token_is(token, "(") - ks_lexer_token_is(token, ")");
		token = ks_lexer_read(token.start + token.length);
	} while (depth > 0);
	FUZZ_REQUIRE(token.kind == KS_TOKEN_END);
}

static void
check_statements(const KsStatement *statement)
{
	for (; statement != NULL; statement = statement->next)
	{
		FUZZ_REQUIRE(statement->name != NULL || statement->kind == KS_STATEMENT_SHOW);
		touch_string(statement->name);
		check_tables(statement->tables);
		check_tables(statement->excluded);
		if (statement->columns != NULL)
			check_columns(statement->columns);
		check_options(statement->options);
		check_options(statement->declined);
	}
}

static void
check_error(const KsError *error, const char *text)
{
	KsToken token;

	FUZZ_REQUIRE(error->message[0] != '\0' && error->input == text);
	FUZZ_REQUIRE(error->input_offset_bytes <= strlen(text));
	token = ks_lexer_read(text + error->input_offset_bytes);
	FUZZ_REQUIRE(token.start == text + error->input_offset_bytes);
	FUZZ_REQUIRE(token.start + token.length <= text + strlen(text));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = memcpy(ks_alloc(size + 1), data, size);
	KsStatement *statements;
	KsTableName *tables;
	KsError error;

	if (ks_parser_read_statements(text, &statements, &error))
		check_statements(statements);
	else
		check_error(&error, text);
	if (ks_parser_read_tables(text, &tables, &error))
		check_tables(tables);
	else
		check_error(&error, text);
	context_reset();
	return 0;
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const char *const seeds[] = {
		"\xEF\xBB\xBF-- a\r\nCREATE /* b /* c */ */ SINK IF NOT EXISTS \"d\"\"e\" FROM f.g.h, i.*\r\n",
		"CREATE SINK a FROM b WITH (j.k = -5.5, 'l''m' = $n$o$$p$n$, \"q\" = r, s = NULL,);",
		"CREATE SINK TABLE t (a numeric(3, 1), b text DEFAULT E'\\')', \")\" int) WITH ()",
		"ALTER SINK a SET (b = 'c'); ALTER SINK a RESET (b, 'c'); ALTER SINK a PAUSE",
		"alter sink a resume; drop sink table if exists a; show sinks; describe sink a;",
		"CREATE OR REPLACE SINK a FROM b (c = d-e,f) TO TOPIC 'g', h.* EXCEPT h.i WITHOUT (j)",
		"CREATE SINK a FROM NULL WITH (b = c:1, [::1]:2, d = {e}.*); SHOW CREATE SINK a",
		"ALTER SINK a SET (\n# it's\nb.c-d=e:1,linger.ms:2\nsasl.password=f--g\n)",
		"a, \"B\".c, d.*",
	};

	for (size_t i = 0; i < sizeof(seeds) / sizeof(seeds[0]); i++)
		fuzz_add_seed((KsBytes){seeds[i], strlen(seeds[i])});
	return 0;
}
