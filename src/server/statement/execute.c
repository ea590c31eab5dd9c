/*
 * execute.c
 *		Parses the statements of execute() with the server's errors, and carries them out.
 *
 * A syntax error always gives its line and column.  It quotes the text only if that seems to hold
 * no secret, since a statement that does not parse cannot be redacted.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "parser/scansup.h"

#include "server/base/server_error.h"
#include "server/catalog/definition.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/commands/create_sink.h"
#include "server/commands/manage_schemas.h"
#include "server/commands/manage_sink.h"
#include "server/commands/manage_tables.h"
#include "server/commands/name_and_owner.h"
#include "server/control/health.h"
#include "server/control/privileges.h"
#include "server/options/changes.h"
#include "server/options/secrecy.h"
#include "server/shmem/status.h"
#include "server/statement/deparse.h"
#include "server/statement/execute.h"
#include "server/statement/lexer.h"

#define MAX_TEXT_BYTES (1024 * 1024)
#define MAX_QUOTED_BYTES 64

static void
require_bounded(const char *text)
{
	if (strlen(text) > (size_t) MAX_TEXT_BYTES)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("statement text is too long"),
				 errdetail("The limit is %d bytes.", MAX_TEXT_BYTES)));
}

static const char *
syntax_message(KsToken token, bool quote)
{
	if (token.kind == KS_TOKEN_END)
		return "syntax error at end of input";
	if (token.kind == KS_TOKEN_UNTERMINATED)
		return token.start[0] == '/' ? "unterminated comment" : "unterminated quoted string";
	if (!quote)
		return "syntax error";
	return psprintf("syntax error at or near \"%.*s\"",
					pg_mbcliplen(token.start, (int) token.length, MAX_QUOTED_BYTES), token.start);
}

/* Raise the parser's error in the words of the server's own parser. */
static void
raise_syntax_error(const KsError *cause)
{
	const char *at = cause->input + cause->input_offset_bytes;
	const char *line_start = cause->input;
	bool quote = !ks_secrecy_guard(cause->input);
	int line = 1;
	KsError *err;

	for (const char *c = cause->input; c < at; c++)
	{
		if (*c == '\n' || (*c == '\r' && c[1] != '\n'))
		{
			line++;
			line_start = c + 1;
		}
	}
	err = ks_error_make(ERRCODE_SYNTAX_ERROR, NULL, syntax_message(ks_lexer_read(at), quote),
						psprintf("Expected %s at line %d, column %d.", cause->message, line,
								 pg_mbstrlen_with_len(line_start, (int) (at - line_start)) + 1),
						ks_error_hint(cause));
	err->input = quote ? cause->input : NULL;
	err->input_offset_bytes = cause->input_offset_bytes;
	ks_error_raise(err);
}

/* Cut a name in place, with a notice, as the server's own parser would. */
static char *
truncated(char *name)
{
	if (name != NULL)
		truncate_identifier(name, (int) strlen(name), true);
	return name;
}

static RangeVar *
range_var_of(const KsTableName *table)
{
	RangeVar *name = makeRangeVar(truncated(table->schema), truncated(table->table), -1);

	name->catalogname = truncated(table->database);
	name->inh = !table->is_only;
	return name;
}

static List *
range_vars_of(const KsTableName *tables)
{
	List *names = NIL;

	for (const KsTableName *table = tables; table != NULL; table = table->next)
	{
		if (table->table != NULL)
			names = lappend(names, range_var_of(table));
	}
	return names;
}

static KsTablePattern *
pattern_of(const KsTableName *item)
{
	KsTablePattern *pattern = palloc(sizeof(KsTablePattern));

	*pattern = item->pattern;
	if (!pattern->schema.is_wild)
		(void) truncated(pattern->schema.text);
	if (!pattern->table.is_wild)
		(void) truncated(pattern->table.text);
	return pattern;
}

static List *
patterns_of(const KsTableName *items)
{
	List *patterns = NIL;

	for (const KsTableName *item = items; item != NULL; item = item->next)
	{
		if (item->table == NULL)
			patterns = lappend(patterns, pattern_of(item));
	}
	return patterns;
}

static KsOptionList
changes_of(const KsAssignment *options)
{
	KsOptionList changes = {0};

	for (const KsAssignment *option = options; option != NULL; option = option->next)
		ks_changes_add(&changes, option->name, option->value);
	return changes;
}

KsStatement *
ks_execute_parse(const char *text)
{
	KsStatement *statements;
	KsError err;

	require_bounded(text);
	if (!ks_parser_read_statements(text, &statements, &err))
		raise_syntax_error(&err);
	return statements;
}

List *
ks_execute_parse_tables(const char *text, List **patterns)
{
	KsTableName *tables;
	KsError err;

	require_bounded(text);
	if (!ks_parser_read_tables(text, &tables, &err))
		raise_syntax_error(&err);
	*patterns = patterns_of(tables);
	return range_vars_of(tables);
}

List *
ks_execute_parse_settings(Jsonb *object)
{
	JsonbIterator *iterator = JsonbIteratorInit(&object->root);
	const char *example =
		"For example, '{\"shop.users\": {\"columns.exclude\": \"ssn\"}, \"shop.sessions\": null}'.";
	List *settings = NIL;
	JsonbValue item;

	if (JsonbIteratorNext(&iterator, &item, true) != WJB_BEGIN_OBJECT)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("argument \"tables\" must be a JSON object"), errhint("%s", example)));
	while (JsonbIteratorNext(&iterator, &item, true) == WJB_KEY)
	{
		const char *key = pnstrdup(item.val.string.val, item.val.string.len);
		List *patterns;
		List *names = ks_execute_parse_tables(key, &patterns);
		KsTableSetting *setting = palloc0(sizeof(KsTableSetting));

		if (list_length(names) != 1 || patterns != NIL || !linitial_node(RangeVar, names)->inh)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("\"%s\" in argument \"tables\" is not the name of one table", key),
					 errhint("Lists, schemas and ONLY belong in argument \"source\".")));
		setting->name = linitial(names);
		(void) JsonbIteratorNext(&iterator, &item, true);
		if (item.type == jbvNull)
			setting->is_excluded = true;
		else if (item.type == jbvBinary && JsonContainerIsObject(item.val.binary.data))
			setting->changes = ks_changes_from_jsonb(JsonbValueToJsonb(&item));
		else
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("the value for \"%s\" in argument \"tables\" must be an object or null",
							key),
					 errhint("%s", example)));
		settings = lappend(settings, setting);
	}
	return settings;
}

/* What CREATE SINK says about single tables, as a list of KsTableSetting. */
static List *
settings_of(const KsStatement *statement)
{
	List *settings = NIL;
	KsTableSetting *setting;

	for (const KsTableName *table = statement->tables; table != NULL; table = table->next)
	{
		if (table->options == NULL && table->topic == NULL)
			continue;
		setting = palloc(sizeof(KsTableSetting));
		*setting = (KsTableSetting){.name = range_var_of(table),
									.changes = changes_of(table->options),
									.topic = table->topic};
		settings = lappend(settings, setting);
	}
	for (const KsTableName *table = statement->excluded; table != NULL; table = table->next)
	{
		setting = palloc(sizeof(KsTableSetting));
		*setting = (KsTableSetting){.name = range_var_of(table), .is_excluded = true};
		settings = lappend(settings, setting);
	}
	return settings;
}

/* Tables come first, so that one which a pattern would bring too gets its own options. */
static void
add_items(const KsStatement *statement)
{
	ListCell *cell;

	for (const KsTableName *item = statement->tables; item != NULL; item = item->next)
	{
		KsOptionList changes = changes_of(item->options);

		if (item->table == NULL)
			continue;
		if (item->is_only)
			ks_changes_add(&changes, "source.only", "true");
		if (item->topic != NULL)
			ks_changes_add(&changes, "topic", item->topic);
		ks_manage_tables_add(statement->name, RangeVarGetRelid(range_var_of(item), NoLock, false),
							 &changes);
	}
	foreach(cell, patterns_of(statement->tables))
		ks_manage_schemas_add(statement->name, lfirst(cell), &(KsOptionList){0});
}

/* Tables come first here too, since a pattern may take one of them along. */
static void
drop_items(const KsStatement *statement)
{
	ListCell *cell;

	foreach(cell, range_vars_of(statement->tables))
		ks_manage_tables_remove(statement->name, RangeVarGetRelid(lfirst(cell), NoLock, false));
	foreach(cell, patterns_of(statement->tables))
		ks_manage_schemas_remove(statement->name, lfirst(cell));
}

/* The lines of DESCRIBE SINK. */
static List *
describe_sink(const KsSinkDef *sink)
{
	const char *owner = GetUserNameFromId(sink->owner, true);
	KsHealth health;
	List *lines;
	ListCell *cell;

	ks_health_assess(sink, &health);
	lines = list_make3(psprintf("name: %s", sink->name),
					   psprintf("owner: %s", owner ? owner : "(none)"),
					   psprintf("state: %s", ks_status_state_name(health.state)));
	if (health.problem != NULL)
		lines = lappend(lines, psprintf("problem: %s", health.problem));
	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (!table->dropped)
			lines =
				lappend(lines, psprintf("table: %s, to topic %s%s%s", ks_table_name(table->relid),
										table->topic, table->own_list.count > 0 ? ", with " : "",
										ks_changes_describe(&table->own_list)));
	}
	for (int i = 0; i < sink->own_list.count; i++)
	{
		KsOptionList option = {&sink->own_list.items[i], 1};

		lines = lappend(lines, psprintf("option: %s", ks_changes_describe(&option)));
	}
	return lines;
}

List *
ks_execute_statement(const KsStatement *statement)
{
	KsOptionList changes = changes_of(statement->options);
	List *names = NIL;
	ListCell *cell;

	switch (statement->kind)
	{
		case KS_STATEMENT_CREATE:
			ks_create_sink(&(KsCreateSink){.name = statement->name,
										   .tables = range_vars_of(statement->tables),
										   .patterns = patterns_of(statement->tables),
										   .settings = settings_of(statement),
										   .columns = statement->columns,
										   .changes = changes,
										   .declined = changes_of(statement->declined),
										   .if_not_exists = statement->conditional,
										   .or_replace = statement->or_replace});
			return list_make1(pstrdup("CREATE SINK"));
		case KS_STATEMENT_ALTER:
			ks_manage_sink_alter(statement->name, &changes);
			break;
		case KS_STATEMENT_ADD_TABLES:
			add_items(statement);
			break;
		case KS_STATEMENT_DROP_TABLES:
			drop_items(statement);
			break;
		case KS_STATEMENT_PAUSE:
			ks_manage_sink_pause(statement->name);
			break;
		case KS_STATEMENT_RESUME:
			ks_manage_sink_resume(statement->name);
			break;
		case KS_STATEMENT_RENAME:
			ks_name_and_owner_rename(statement->name, statement->target);
			break;
		case KS_STATEMENT_SET_OWNER:
			ks_name_and_owner_give(
				statement->name, statement->target != NULL ? get_role_oid(statement->target, false)
								 : statement->to_session_user ? GetSessionUserId()
															  : GetUserId());
			break;
		case KS_STATEMENT_DROP:
			ks_manage_sink_drop(statement->name, statement->conditional, statement->with_table);
			return list_make1(pstrdup("DROP SINK"));
		case KS_STATEMENT_SHOW:
			foreach(cell, ks_search_all())
			{
				if (ks_privileges_can_see(lfirst(cell)))
					names = lappend(names, pstrdup(((KsSinkDef *) lfirst(cell))->name));
			}
			return names;
		case KS_STATEMENT_SHOW_CREATE:
			return list_make1(ks_deparse_sink(ks_privileges_sink_to_see(statement->name)));
		case KS_STATEMENT_DESCRIBE:
			return describe_sink(ks_privileges_sink_to_see(statement->name));
	}
	return list_make1(pstrdup("ALTER SINK"));
}
