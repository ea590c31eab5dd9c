/*
 * changes.c
 *		Reads options as a user wrote them, in JSON or in a statement, and applies them.
 *
 * No message here quotes the value of a secret.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "common/options/client_settings.h"
#include "common/options/option_table.h"
#include "common/options/parse.h"
#include "server/base/server_error.h"
#include "server/base/text.h"
#include "server/options/changes.h"

#define MAX_OPTIONS 500
#define MAX_NAME_BYTES 255

/* Room for a bundle of certificates. */
#define MAX_VALUE_BYTES (512 * 1024)

static void
require_at_most(size_t count, int limit, const char *what)
{
	if (count > (size_t) limit)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many %s", what),
						errdetail("The limit is %d.", limit)));
}

void
ks_changes_require_within_limit(const KsOptionList *options)
{
	require_at_most(options->count, MAX_OPTIONS, "sink options");
}

const char *
ks_changes_canonical_name(const char *name)
{
	const char *canonical;
	KsError err;

	require_at_most(strlen(name), MAX_NAME_BYTES, "bytes in the name of a sink option");
	canonical = ks_option_canonical_name(ks_to_utf8(name), &err);
	if (canonical == NULL)
		ks_error_raise(&err);
	return canonical;
}

/* What a user's option stands for, in UTF-8.  The names are canonical, but not yet the values. */
static KsTranslation
translate_option(const char *name, const char *value)
{
	KsTranslation translation;
	KsError err;

	if (value != NULL)
	{
		require_at_most(strlen(value), MAX_VALUE_BYTES, "bytes in the value of a sink option");
		value = ks_to_utf8(value);
	}
	if (!ks_client_setting_translate(name, value, &translation, &err))
		ks_error_raise(&err);
	for (int i = 0; i < translation.count; i++)
		translation.options[i].name = ks_changes_canonical_name(translation.options[i].name);
	return translation;
}

const char *
ks_changes_option_set_by(const char *name, const char *value)
{
	KsTranslation translation = translate_option(name, value);

	return translation.passed_over == NULL ? translation.options[0].name : NULL;
}

/* Of a translated option.  Raises an error if the value is not one that the option takes. */
static const char *
canonical_value(const char *name, const char *value)
{
	KsError err;
	const char *canonical = ks_option_canonical_value(name, value, &err);

	if (canonical == NULL)
		ks_error_raise(&err);

	if (strcmp(name, "max.in.flight.requests") == 0 && pg_strtoint32(canonical) > KS_MAX_IN_FLIGHT)
	{
		ereport(
			NOTICE,
			(errmsg("sink option \"%s\" lowered from %s to %d", name, canonical, KS_MAX_IN_FLIGHT),
			 errdetail("With more requests in flight, Kafka cannot keep messages in order.")));
		return CppAsString2(KS_MAX_IN_FLIGHT);
	}
	return canonical;
}

bool
ks_changes_include(const KsOptionList *changes, const char *name)
{
	for (int i = 0; i < changes->count; i++)
	{
		if (strcmp(changes->items[i].name, name) == 0)
			return true;
	}
	return false;
}

void
ks_changes_add(KsOptionList *changes, const char *name, const char *value)
{
	KsTranslation translation = translate_option(name, value);

	for (int i = 0; i < translation.count; i++)
	{
		const KsOption *option = &translation.options[i];
		const char *shown = ks_string_from_utf8(option->name);

		if (ks_changes_include(changes, option->name))
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("sink option \"%s\" is given twice", shown),
							strcmp(name, shown) != 0 ? errdetail("\"%s\" sets it too.", name) : 0,
							errhint("Give each option once.")));
		ks_option_list_set(changes, option->name,
						   option->value ? canonical_value(option->name, option->value) : NULL);
	}
	if (translation.passed_over != NULL)
		ereport(NOTICE, (errmsg("option \"%s\" has no effect on a sink, skipping", name),
						 errdetail("%s", translation.passed_over)));
	ks_changes_require_within_limit(changes);
}

static char *
scalar_text(const char *name, const JsonbValue *value)
{
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value->type == jbvNumeric)
		return DatumGetCString(
			DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
	if (value->type != jbvBool)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("invalid value for sink option \"%s\"", name),
			 errdetail(
				 "A value is a string, a number or a boolean; a list may be an array of those."),
			 errhint("Write names in full, as in {\"topic.config.retention.ms\": 60000}.")));
	return pstrdup(value->val.boolean ? "true" : "false");
}

/* The text of an option's JSON value; NULL for a null.  Only a list may be given as an array. */
static char *
value_text(const char *name, const JsonbValue *value)
{
	const KsOptionSpec *spec = ks_option_find(name);
	KsBuffer text;

	if (value->type == jbvNull)
		return NULL;
	if (value->type != jbvBinary || !JsonContainerIsArray(value->val.binary.data) || spec == NULL ||
		strcmp(spec->type->name, "list") != 0)
		return scalar_text(name, value);

	ks_buffer_init(&text);
	for (uint32 i = 0; i < JsonContainerSize(value->val.binary.data); i++)
	{
		char *item = scalar_text(name, getIthJsonbValueFromContainer(value->val.binary.data, i));

		CHECK_FOR_INTERRUPTS();
		if (spec->type == &ks_table_patterns_option)
			ks_buffer_append_string(&text, psprintf("%s%s", i > 0 ? "," : "", item));
		else
			ks_name_list_append(&text, item);
	}
	ks_buffer_append_char(&text, '\0');
	return text.data;
}

KsOptionList
ks_changes_from_jsonb(Jsonb *object)
{
	JsonbIterator *iterator = JsonbIteratorInit(&object->root);
	KsOptionList changes = {0};
	JsonbValue item;

	if (JsonbIteratorNext(&iterator, &item, true) != WJB_BEGIN_OBJECT)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("sink options must be a JSON object"),
						errhint("For example, '{\"bootstrap.servers\": \"localhost:9092\"}'.")));
	while (JsonbIteratorNext(&iterator, &item, true) == WJB_KEY)
	{
		char *name = pnstrdup(item.val.string.val, item.val.string.len);

		/* A wrong name explains more than the wrong value that may come with it. */
		(void) translate_option(name, NULL);
		(void) JsonbIteratorNext(&iterator, &item, true);
		ks_changes_add(&changes, name, value_text(name, &item));
	}
	return changes;
}

static void
apply(KsOptionList *options, const KsOptionList *changes)
{
	for (int i = 0; i < changes->count; i++)
	{
		const KsOption *change = &changes->items[i];

		if (change->value != NULL)
			ks_option_list_set(options, change->name, change->value);
		else
			ks_option_list_remove(options, change->name);
	}
}

KsOptionList
ks_changes_apply(const KsOptionList *options, const KsOptionList *changes)
{
	KsOptionList result = {0};

	apply(&result, options);
	apply(&result, changes);
	return result;
}

KsOptionList
ks_changes_between(const KsOptionList *before, const KsOptionList *after)
{
	KsOptionList changes = {0};

	for (int i = 0; i < after->count; i++)
	{
		const KsOption *option = &after->items[i];

		if (!ks_option_is(ks_option_list_get(before, option->name), option->value))
			ks_option_list_set(&changes, option->name, option->value);
	}
	for (int i = 0; i < before->count; i++)
	{
		if (ks_option_list_get(after, before->items[i].name) == NULL)
			ks_option_list_set(&changes, before->items[i].name, NULL);
	}
	return changes;
}

char *
ks_changes_describe(const KsOptionList *changes)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < changes->count; i++)
	{
		const KsOption *change = &changes->items[i];

		appendStringInfo(&text, "%s%s", i > 0 ? ", " : "", ks_string_from_utf8(change->name));
		if (change->value == NULL)
			appendStringInfoString(&text, " reset");
		else if (ks_option_is_secret(change->name))
			appendStringInfoString(&text, " = " KS_HIDDEN_SECRET);
		else
			appendStringInfo(&text, " = %s",
							 quote_literal_cstr(ks_string_from_utf8(change->value)));
	}
	return text.data;
}
