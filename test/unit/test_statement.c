/*
 * test_statement.c
 *		Runs the parser of execute() outside the server, where ASan can watch it.
 */
#include <stdlib.h>

/* They belong to the server's library, which unit tests do not link. */
#include "server/statement/lexer.c"	 /* NOLINT(bugprone-suspicious-include) */
#include "server/statement/parser.c" /* NOLINT(bugprone-suspicious-include) */

#include "context_alloc.h"
#include "tap.h"

static KsStatement *statement;
static KsError error;

/* Parses a copy with nothing after its terminator, so that a read past that is caught. */
static bool
parse(const char *text, size_t length)
{
	context_reset();
	return ks_parser_read_statements(memcpy(ks_alloc(length + 1), text, length), &statement,
									 &error);
}

static bool
parses(const char *text)
{
	return parse(text, strlen(text)) && statement != NULL;
}

static bool
equal(const char *a, const char *b)
{
	return a != NULL && strcmp(a, b) == 0;
}

static bool
fails_before(const char *text, const char *rest)
{
	return !parse(text, strlen(text)) && equal(error.input + error.input_offset_bytes, rest);
}

static const char full_create[] =
	"\xEF\xBB\xBF-- a comment\r\nCreate /* a /* nested */ one */ SINK\xC2\xA0table IF not exists \"A\"\"b\"\r\n"
	"FROM db.S.\"T\", u WITH (Linger.ms = -5, 'a''b' = $x$c$$d$x$, \"K\" = Plain, n = NULL,);";

static const char nothing[] = " ;; -- nothing";

static const char sink_table[] =
	"CREATE SINK TABLE t (a numeric(3, 1), b text DEFAULT E'\\')' /* ) */, \")\" int) WITH ()";

static const char full_replace[] =
	"CREATE OR REPLACE SINK a FROM s.*, ONLY (t) (k = a-b,c, l = h:1, h:2) TO TOPIC 'x', u\n"
	"EXCEPT s.v, w WITH (topic = {schema}.{table}) WITHOUT (format); SHOW CREATE SINK a";

static void
test_create(void)
{
	const KsAssignment *option;

	if (!CHECK(parses(full_create)))
		return;
	CHECK(statement->kind == KS_STATEMENT_CREATE && statement->next == NULL);
	CHECK(statement->with_table && statement->conditional && equal(statement->name, "A\"b"));
	CHECK(equal(statement->tables->database, "db") && equal(statement->tables->schema, "s"));
	CHECK(equal(statement->tables->table, "T") && equal(statement->tables->next->table, "u"));
	option = statement->options;
	CHECK(equal(option->name, "linger.ms") && equal(option->value, "-5"));
	option = option->next;
	CHECK(equal(option->name, "a'b") && equal(option->value, "c$$d"));
	option = option->next;
	CHECK(equal(option->name, "K") && equal(option->value, "Plain"));
	CHECK(option->next->value == NULL && option->next->next == NULL);
}

static void
test_replace(void)
{
	const KsTableName *table;

	if (!CHECK(parses(full_replace)))
		return;
	table = statement->tables->next;
	CHECK(statement->or_replace && table->is_only && equal(table->topic, "x"));
	CHECK(equal(table->options->value, "a-b,c") && equal(table->options->next->value, "h:1, h:2"));
	CHECK(table->next->options == NULL && table->next->topic == NULL);
	CHECK(equal(statement->excluded->table, "v") && equal(statement->excluded->next->table, "w"));
	CHECK(equal(statement->declined->name, "format"));
	CHECK(statement->next->kind == KS_STATEMENT_SHOW_CREATE && equal(statement->next->name, "a"));
	CHECK(parses("create sink a from null") && statement->tables == NULL);
	CHECK(fails_before("create sink a from s.* (k = v)", "(k = v)"));
	CHECK(fails_before("create sink a from t except s.*", "*"));
}

/* Is "value" what the first option gets, when "rest" follows it in the list? */
static bool
is_bare_value(const char *value, const char *rest)
{
	char text[128];

	snprintf(text, sizeof(text), "alter sink a set (topic = %s%s)", value, rest);
	return parses(text) && equal(statement->options->value, value);
}

static void
test_bare_values(void)
{
	static const char *const values[] = {
		"exactly-once",
		"Shop.Orders",
		"a:9092,b:9092",
		"10.0.0.1:1, [::1]:2",
		"https://r.example/x",
		"{table}-v2",
		"shop.*,*-dlq",
		"id,region",
		"null-island",
		"7 days",
		"-1",
		"/etc/ca.pem",
		"1st.topic",
	};
	static const char *const rests[] = {
		"",			",",	   ",l=1",		", l.m = 1", ",l . m = 1",	   ",l. m = 1",
		",'l' = 1", " -- l\n", ",l/**/= 1", "\nmin.l=1", "\r\n# it's\r\n",
	};

	for (size_t i = 0; i < sizeof(values) / sizeof(values[0]); i++)
	{
		for (size_t j = 0; j < sizeof(rests) / sizeof(rests[0]); j++)
			CHECK(is_bare_value(values[i], rests[j]));
	}
	CHECK(is_bare_value("word", "-- a comment\n") && is_bare_value("5", "/* another */"));
	CHECK(fails_before("alter sink a set (k = a-b--c\n)", "a-b--c\n)") && error.hint[0] != '\0');
	CHECK(fails_before("alter sink a set (k = id, region)", ")") && error.hint[0] != '\0');
	CHECK(fails_before("alter sink a set (k = abc==)", "==)") && error.hint[0] != '\0');
	CHECK(fails_before("alter sink a set (k = E'a')", "E'a')"));
	CHECK(fails_before("alter sink a set (k = a-b) c", "c") && error.hint[0] == '\0');
}

/* Does this list of options fail before "rest", with a hint that has these words? */
static bool
is_refused(const char *options, const char *rest, const char *hint)
{
	char text[128];

	snprintf(text, sizeof(text), "alter sink a set (%s", options);
	return fails_before(text, rest) && strstr(error.hint, hint) != NULL;
}

static void
test_bare_values_are_not_misread(void)
{
	CHECK(is_refused("client.id = x, envelope:upsert)", ":upsert)", "quotes"));
	CHECK(is_refused("client.id = x, host:1)", ":1)", "quotes"));
	CHECK(is_refused("k = a:1, other:pw)", ":pw)", "quotes"));
	CHECK(is_refused("k = a:1, Linger.ms:5)", ":5)", "quotes"));
	CHECK(is_refused("client.id = bob,sasl.password:pw)", ":pw)", "quotes"));
	CHECK(is_refused("topic = a--b\n)", "a--b\n)", "quotes"));
	CHECK(is_refused("sasl.password = a--\n)", "a--\n)", "quotes"));
	CHECK(is_refused("sasl.password = 1/*2*/)", "1/*2*/)", "quotes"));
	CHECK(is_refused("basic.auth.user.info = a-- b\n)", "a-- b\n)", "quotes"));
	CHECK(is_refused("sasl.password = a#b\n)", "#b\n)", "quotes"));
	CHECK(is_refused("sasl.password = a #b\n)", "#b\n)", "quotes"));
	CHECK(is_refused("client.id=\nacks=all)", "=all)", "quotes"));
}

static void
test_pasted_properties(void)
{
	const KsAssignment *option;

	CHECK(is_refused("a = b c.d-e = f)", "c.d-e = f)", "comma"));
	CHECK(is_refused("a = 'b' 'c' = d)", "'c' = d)", "comma"));
	CHECK(is_refused("a = b c d = e)", "c d = e)", "quotes"));
	CHECK(parses("create sink table t (a int default 1\n# 2)"));
	if (!CHECK(parses("alter sink a set (\n# Kafka's (own\nSpring.bootstrap-Servers=a:1\r\n\n"
					  "  # one\n  # two\n  b=c+/d\n, e='f'\n#)\n)")))
		return;
	option = statement->options;
	CHECK(equal(option->name, "spring.bootstrap-servers") && equal(option->value, "a:1"));
	option = option->next;
	CHECK(equal(option->name, "b") && equal(option->value, "c+/d"));
	CHECK(equal(option->next->value, "f") && option->next->next == NULL);
}

static void
test_columns_are_taken_whole(void)
{
	CHECK(
		parses(sink_table) &&
		equal(statement->columns, "(a numeric(3, 1), b text DEFAULT E'\\')' /* ) */, \")\" int)"));
}

static void
test_other_statements(void)
{
	CHECK(parse(nothing, strlen(nothing)) && statement == NULL);
	CHECK(parses("alter sink a pause; alter sink a resume") &&
		  statement->kind == KS_STATEMENT_PAUSE && statement->next->kind == KS_STATEMENT_RESUME);
	CHECK(parses("alter sink a reset (x)") && statement->options->value == NULL);
	CHECK(parses("drop sink if") && equal(statement->name, "if") && !statement->conditional);
	CHECK(parses("drop sink if exists if") && statement->conditional && !statement->with_table);
	CHECK(parses("describe sink 'A b'") && equal(statement->name, "A b"));
	CHECK(parses("create sink a from s.*") && statement->tables->table == NULL);
}

static bool
is_part(KsNamePattern part, const char *text, bool is_wild)
{
	return equal(part.text, text) && part.is_wild == is_wild;
}

static void
test_patterns(void)
{
	CHECK(parses("alter sink a add \"A\"\"b\"_X*1 . Select") && statement->tables->table == NULL &&
		  is_part(statement->tables->pattern.schema, "A\"b_x*1", true) &&
		  is_part(statement->tables->pattern.table, "select", false));
	CHECK(parses("alter sink a drop table \"a*b\".*_2") &&
		  is_part(statement->tables->pattern.schema, "a*b", false) &&
		  is_part(statement->tables->pattern.table, "*_2", true));
	CHECK(parses("create sink a from s.\"t*\"") && equal(statement->tables->table, "t*"));
	CHECK(parses("create sink a from t*, s.u *") && equal(statement->tables->table, "t") &&
		  equal(statement->tables->next->table, "u"));
	CHECK(fails_before("create sink a from only s.t*", "*"));
}

static void
test_errors_point_at_their_token(void)
{
	CHECK(fails_before("select 1", "select 1"));
	CHECK(fails_before("create sink from t", "from t"));
	CHECK(fails_before("create sink a (id int)", "(id int)"));
	CHECK(fails_before("create sink a from a.b.c.d", ".d"));
	CHECK(fails_before("create sink table a (id int; drop table b)", "; drop table b)"));
	CHECK(fails_before("alter sink a set (b = 'c", "'c"));
	CHECK(fails_before("alter sink a set (b = 1 c = 2)", "c = 2)"));
	CHECK(fails_before("show sinks /* open", "/* open"));
	CHECK(fails_before("drop sink \"\"", "\"\"") && fails_before("drop sink", ""));
}

static void
damage(const char *original, uint64_t seed)
{
	static const char alphabet[] = "'\"$()/*-\\;,.=e1 \n\xEF\xC2\xA0";
	size_t length = strlen(original);
	char text[256];

	for (int round = 0; round < 50000; round++)
	{
		memcpy(text, original, length + 1);
		for (uint64_t i = tap_random(&seed) % 4; i > 0; i--)
			text[tap_random(&seed) % length] = alphabet[tap_random(&seed) % (sizeof(alphabet) - 1)];
		if (!parse(text, length - tap_random(&seed) % length))
		{
			KsToken token = ks_lexer_read(error.input + error.input_offset_bytes);

			CHECK(error.message[0] != '\0' && token.length <= strlen(token.start));
			CHECK(token.start == error.input + error.input_offset_bytes);
		}
	}
}

static void
test_damaged_text_is_safe(void)
{
	damage(full_create, 1);
	damage(sink_table, 2);
	damage(full_replace, 3);
}

int
main(void)
{
	RUN(test_create);
	RUN(test_replace);
	RUN(test_bare_values);
	RUN(test_bare_values_are_not_misread);
	RUN(test_pasted_properties);
	RUN(test_columns_are_taken_whole);
	RUN(test_other_statements);
	RUN(test_patterns);
	RUN(test_errors_point_at_their_token);
	RUN(test_damaged_text_is_safe);
	return tap_exit_status();
}
