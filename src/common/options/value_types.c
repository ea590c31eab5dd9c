/*
 * value_types.c
 *		Parses the values of options, and spells them canonically.
 *
 * Parsing a canonical spelling gives the value that it was made from, and nothing here depends
 * on the locale.  An error quotes a value only if no secret can be in it.
 */
#include "common/options/value_types.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/alloc.h"
#include "common/options/table_pattern.h"
#include "common/options/topic_name.h"

#define DIGITS "0123456789"

/* As many as a table can have. */
#define MAX_COLUMNS 1600

#define MAX_URLS 16

static bool
fail_value(const KsOptionSpec *spec, const char *value, KsError *err)
{
	ks_fail(err, KS_ERROR_INVALID, "invalid value for sink option \"%s\": \"%s\"", spec->name,
			value);
	if (spec->default_value != NULL)
		ks_hint(err, "Omit the option to use the default, %s.", spec->default_value);
	return false;
}

static bool
fail_because(const KsOptionSpec *spec, const char *value, const char *reason, KsError *err)
{
	fail_value(spec, value, err);
	return ks_detail(err, "%s", reason);
}

static bool
fail_unquoted(const KsOptionSpec *spec, const char *reason, KsError *err)
{
	ks_fail(err, KS_ERROR_INVALID, "invalid value for sink option \"%s\"", spec->name);
	return ks_detail(err, "%s", reason);
}

static bool
parse_text(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	if (value[0] == '\0')
		return fail_because(spec, value, "The value must not be empty.", err);
	*(const char **) field = value;
	return true;
}

const KsOptionType ks_text_option = {"text", parse_text, NULL};
const KsOptionType ks_column_option = {"text", parse_text, NULL};

/* Compare with a word in lower case, ignoring letter case and taking "_" for "-". */
static bool
is_word(const char *value, const char *word)
{
	for (; *word != '\0'; value++, word++)
	{
		int c = *value >= 'A' && *value <= 'Z' ? *value - 'A' + 'a' : *value;

		if ((c == '_' ? '-' : c) != (*word == '_' ? '-' : *word))
			return false;
	}
	return *value == '\0';
}

static const KsChoice *
find_choice(const KsChoice *choices, const char *value)
{
	while (choices->name != NULL && (choices->name[0] == '\0' || !is_word(value, choices->name)))
		choices++;
	return choices->name != NULL ? choices : NULL;
}

static bool
parse_boolean(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	static const KsChoice words[] = {{"true", 1}, {"on", 1}, {"yes", 1}, {"1", 1}, {"false", 0},
									 {"off", 0},  {"no", 0}, {"0", 0},	 {0}};
	const KsChoice *word = find_choice(words, value);

	if (word == NULL)
		return fail_because(spec, value, "Valid values are true and false.", err);
	*(bool *) field = word->value;
	return true;
}

static void
spell_boolean(const KsOptionSpec *spec, const void *field, KsBuffer *out)
{
	ks_buffer_append_string(out, *(const bool *) field ? "true" : "false");
}

const KsOptionType ks_boolean_option = {"boolean", parse_boolean, spell_boolean};

/* The default is valid even where it lies outside the range, as a -1 for "unset" does. */
static bool
parse_integer(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	int64_t number;

	if (strcmp(value, spec->default_value) == 0)
		number = strtol(value, NULL, 10);
	else if (!ks_quantity_parse(&spec->quantity, spec->name, value, &number, err))
	{
		if (err->hint[0] == '\0')
			ks_hint(err, "Omit the option to use the default, %s.", spec->default_value);
		return false;
	}
	*(int *) field = (int) number;
	return true;
}

static void
spell_integer(const KsOptionSpec *spec, const void *field, KsBuffer *out)
{
	char digits[16];

	snprintf(digits, sizeof(digits), "%d", *(const int *) field);
	ks_buffer_append_string(out, digits);
}

const KsOptionType ks_integer_option = {"integer", parse_integer, spell_integer};

static const KsChoice *
canonical_choice(const KsOptionSpec *spec, int value)
{
	const KsChoice *choice = spec->choices;

	while (choice->value != value)
		choice++;
	return choice;
}

void
ks_option_spell_choices(const KsOptionSpec *spec, KsBuffer *out)
{
	size_t start = out->length;

	for (const KsChoice *choice = spec->choices; choice->name != NULL; choice++)
	{
		if (choice->name[0] == '\0' || choice != canonical_choice(spec, choice->value))
			continue;
		if (out->length > start)
			ks_buffer_append_string(out, ", ");
		ks_buffer_append_string(out, choice->name);
	}
}

static const KsChoice *
parse_choice(const KsOptionSpec *spec, const char *value, KsError *err)
{
	const KsChoice *choice = find_choice(spec->choices, value);
	KsBuffer valid;

	if (choice != NULL)
		return choice;

	fail_value(spec, value, err);
	ks_buffer_init(&valid);
	ks_option_spell_choices(spec, &valid);
	ks_detail(err, "Valid values are: %.*s.", (int) valid.length, valid.data);
	ks_buffer_free(&valid);
	return NULL;
}

static bool
parse_enum(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	const KsChoice *choice = parse_choice(spec, value, err);

	if (choice != NULL)
		*(int *) field = choice->value;
	return choice != NULL;
}

static void
spell_enum(const KsOptionSpec *spec, const void *field, KsBuffer *out)
{
	ks_buffer_append_string(out, canonical_choice(spec, *(const int *) field)->name);
}

const KsOptionType ks_enum_option = {"enum", parse_enum, spell_enum};

static bool
parse_keyword(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	const KsChoice *choice = parse_choice(spec, value, err);

	if (choice != NULL)
		*(const char **) field = choice->name;
	return choice != NULL;
}

static void
spell_keyword(const KsOptionSpec *spec, const void *field, KsBuffer *out)
{
	ks_buffer_append_string(out, *(const char *const *) field);
}

const KsOptionType ks_keyword_option = {"enum", parse_keyword, spell_keyword};

/*
 * Copy the item of a list that starts at "text" to "out", less its quotes or the space around
 * it.  Returns the comma or terminator that follows, or NULL if the item is empty or malformed.
 */
static const char *
read_item(const char *text, char *out)
{
	size_t length = 0;

	text += strspn(text, KS_LIST_SPACES);
	if (*text == '"')
	{
		for (text++; text[0] != '"' || text[1] == '"'; text++)
		{
			if (*text == '\0')
				return NULL;
			text += *text == '"';
			out[length++] = *text;
		}
		text += 1 + strspn(text + 1, KS_LIST_SPACES);
	}
	else
	{
		while (*text != ',' && *text != '\0')
			out[length++] = *text++;
		while (length > 0 && strchr(KS_LIST_SPACES, out[length - 1]) != NULL)
			length--;
	}
	out[length] = '\0';
	return length > 0 && (*text == ',' || *text == '\0') ? text : NULL;
}

/* Returns the room for the items of "value", which follows the array in one allocation. */
static char *
allocate_list(KsNameList *list, const char *value)
{
	size_t length = strlen(value);
	size_t most = length / 2 + 1;

	list->names = ks_alloc(most * sizeof(char *) + length + 1);
	return (char *) (list->names + most);
}

static bool
parse_names(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	KsNameList *list = field;
	const char *rest = value;
	char *name = allocate_list(list, value);
	bool is_columns = spec->type == &ks_columns_option;

	if (spec->may_be_empty && value[0] == '\0')
		return true;
	do
	{
		rest = read_item(rest, name);
		if (rest == NULL)
			return fail_because(spec, value,
								is_columns ? "Expected column names separated by commas."
										   : "Expected names separated by commas.",
								err);
		if (ks_name_list_has(list, name))
			return fail_because(spec, value,
								is_columns ? "A column is named twice." : "A name is there twice.",
								err);
		list->names[list->count++] = name;
		if (list->count > MAX_COLUMNS)
			return fail_because(
				spec, value, is_columns ? "No table has so many columns." : "The list is too long.",
				err);
		name += strlen(name) + 1;
	} while (*rest++ == ',');
	return true;
}

static void
spell_list(const KsOptionSpec *spec, const void *field, KsBuffer *out)
{
	const KsNameList *list = field;

	for (int i = 0; i < list->count; i++)
		ks_name_list_append(out, list->names[i]);
}

const KsOptionType ks_columns_option = {"list", parse_names, spell_list};
const KsOptionType ks_names_option = {"list", parse_names, spell_list};

static bool
parse_topic_globs(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	const KsNameList *list = field;

	if (!parse_names(spec, value, field, err))
		return false;
	for (int i = 0; i < list->count; i++)
	{
		if (!ks_topic_is_glob(list->names[i]))
			return fail_because(spec, value,
								"A pattern is a topic's name, in which \"*\" stands for any text.",
								err);
	}
	return true;
}

const KsOptionType ks_topic_globs_option = {"list", parse_topic_globs, spell_list};

static bool
parse_table_patterns(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	*(const char **) field = value;
	return ks_table_pattern_list_is_valid(value) ||
		   fail_because(
			   spec, value,
			   "Expected names or patterns such as shop.sessions, audit.* or *_old, separated by commas.",
			   err);
}

const KsOptionType ks_table_patterns_option = {"list", parse_table_patterns, NULL};

static bool
parse_flags(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	char *word = ks_alloc(strlen(value) + 1);
	const char *rest = value;
	const KsChoice *choice;

	*(int *) field = 0;
	do
	{
		rest = read_item(rest, word);
		choice = parse_choice(spec, rest != NULL ? word : "", err);
		if (choice != NULL)
			*(int *) field |= choice->value;
	} while (choice != NULL && rest != NULL && *rest++ == ',');
	ks_free(word);
	return choice != NULL;
}

static void
spell_flags(const KsOptionSpec *spec, const void *field, KsBuffer *out)
{
	int flags = *(const int *) field;

	for (const KsChoice *choice = spec->choices; choice->name != NULL; choice++)
	{
		if (choice->value == 0 ? flags == 0 : (flags & choice->value) != 0)
			ks_name_list_append(out, choice->name);
	}
}

const KsOptionType ks_flags_option = {"list", parse_flags, spell_flags};

/* [protocol://]host[:port], with an IPv6 address in brackets. */
static bool
is_broker_address(const char *address)
{
	const char *protocol_end = strstr(address, "://");
	const char *host = protocol_end ? protocol_end + strlen("://") : address;
	const char *port = host + strcspn(host, host[0] == '[' ? "]" : ":");
	long number;

	if (port == host || strpbrk(address, KS_LIST_SPACES ",\"@") != NULL ||
		strchr(host, '/') != NULL)
		return false;
	if (host[0] == '[' && *port++ != ']')
		return false;
	if (*port == '\0')
		return true;
	if (*port++ != ':' || port[strspn(port, DIGITS)] != '\0')
		return false;
	number = strtol(port, NULL, 10);
	return number >= 1 && number <= UINT16_MAX;
}

static bool
parse_brokers(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	char *address = ks_alloc(strlen(value) + 1);
	const char *rest = value;
	bool valid;

	do
	{
		rest = read_item(rest, address);
		valid = rest != NULL && is_broker_address(address);
	} while (valid && *rest++ == ',');
	ks_free(address);

	*(const char **) field = value;
	if (valid)
		return true;

	/* Someone may have written user:password@host, so the value is not quoted. */
	fail_unquoted(spec, "Expected addresses of the form host:port, separated by commas.", err);
	return ks_hint(err, "For example, \"kafka1:9092,kafka2:9092\".");
}

static void
spell_brokers(const KsOptionSpec *spec, const void *field, KsBuffer *out)
{
	for (const char *c = *(const char *const *) field; *c != '\0'; c++)
	{
		if (strchr(KS_LIST_SPACES "\"", *c) == NULL)
			ks_buffer_append_char(out, *c);
	}
}

const KsOptionType ks_brokers_option = {"list", parse_brokers, spell_brokers};

static bool
is_visible_ascii(const char *text)
{
	while (*text > ' ' && *text < 0x7F)
		text++;
	return *text == '\0';
}

static bool
is_base_url(char *url)
{
	size_t scheme_bytes = strcspn(url, ":") + strlen("://");
	char *path;
	char first;
	bool valid;

	if ((strncasecmp(url, "http://", scheme_bytes) != 0 &&
		 strncasecmp(url, "https://", scheme_bytes) != 0) ||
		!is_visible_ascii(url) || strpbrk(url, "@?#\\") != NULL)
		return false;
	path = url + scheme_bytes + strcspn(url + scheme_bytes, "/");
	first = *path;
	*path = '\0';
	valid = is_broker_address(url);
	*path = first;
	return valid;
}

static bool
parse_urls(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	KsNameList *list = field;
	const char *rest = value;
	char *url = allocate_list(list, value);

	do
	{
		rest = read_item(rest, url);
		if (rest == NULL || !is_base_url(url))
		{
			fail_unquoted(
				spec,
				"Expected URLs of the form http[s]://host[:port][/path], separated by commas.",
				err);
			return ks_hint(
				err, "%s",
				strchr(value, '@') != NULL
					? "Give credentials in \"schema.registry.basic.auth.user.info\", which is never shown."
					: "For example, \"http://registry:8081\".");
		}
		if (list->count == MAX_URLS)
			return fail_unquoted(spec, "There are more than 16 URLs.", err);
		for (char *last = url + strlen(url) - 1; *last == '/'; last--)
			*last = '\0';
		list->names[list->count++] = url;
		url += strlen(url) + 1;
	} while (*rest++ == ',');
	return true;
}

const KsOptionType ks_urls_option = {"list", parse_urls, spell_list};

static bool
parse_user_info(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	*(const char **) field = value;
	return strchr(value, ':') != NULL || fail_unquoted(spec, "Expected user:password.", err);
}

const KsOptionType ks_user_info_option = {"text", parse_user_info, NULL};

/* It goes into a header as it is. */
static bool
parse_token(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	*(const char **) field = value;
	return (value[0] != '\0' && is_visible_ascii(value)) ||
		   fail_unquoted(spec, "Expected the token alone, in ASCII, with no spaces or line ends.",
						 err);
}

const KsOptionType ks_token_option = {"text", parse_token, NULL};

static bool
parse_topic(const KsOptionSpec *spec, const char *value, void *field, KsError *err)
{
	const char *fault = ks_topic_fault(value, spec->type == &ks_topic_pattern_option);

	*(const char **) field = value;
	return fault == NULL || fail_because(spec, value, fault, err);
}

const KsOptionType ks_topic_option = {"text", parse_topic, NULL};
const KsOptionType ks_topic_pattern_option = {"text", parse_topic, NULL};
