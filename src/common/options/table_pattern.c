/*
 * table_pattern.c
 *		Reads and matches patterns for tables.  It works in any server encoding.
 */
#include "common/options/table_pattern.h"

#include "common/base/alloc.h"
#include "common/base/pattern.h"
#include "common/options/option_list.h"

/* It ends a word in a statement, and so ends one here. */
#define NO_BREAK_SPACE "\xC2\xA0"

static bool
needs_no_quotes(const char *text)
{
	char c = *text;

	if (c & 0x80)
		return strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) != 0;
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
		   c == '$' || c == '*';
}

const char *
ks_name_pattern_read(const char *text, KsNamePattern *pattern)
{
	bool is_quoted = false;
	bool has_quoted_star = false;
	KsBuffer name;

	ks_buffer_init(&name);
	pattern->is_wild = false;
	for (; *text != '\0'; text++)
	{
		char c = *text;

		if (c == '"' && !(is_quoted && text[1] == '"'))
			is_quoted = !is_quoted;
		else if (is_quoted)
		{
			text += c == '"';
			has_quoted_star |= c == '*';
			ks_buffer_append_char(&name, c);
		}
		else if (needs_no_quotes(text))
		{
			pattern->is_wild |= c == '*';
			ks_buffer_append_char(&name, (char) (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c));
		}
		else
			break;
	}
	ks_buffer_append_char(&name, '\0');
	pattern->text = name.data;
	return is_quoted || name.length == 1 || (has_quoted_star && pattern->is_wild) ? NULL : text;
}

bool
ks_name_pattern_matches(KsNamePattern pattern, const char *name)
{
	return pattern.is_wild ? ks_pattern_matches(pattern.text, name, false)
						   : strcmp(pattern.text, name) == 0;
}

static const char *
read_spaced_part(const char *text, KsNamePattern *pattern)
{
	text = ks_name_pattern_read(text + strspn(text, KS_LIST_SPACES), pattern);
	return text != NULL ? text + strspn(text, KS_LIST_SPACES) : NULL;
}

const char *
ks_table_pattern_read(const char *text, KsTablePattern *pattern)
{
	text = read_spaced_part(text, &pattern->schema);
	if (text != NULL && *text == '.')
		return read_spaced_part(text + 1, &pattern->table);
	pattern->table = pattern->schema;
	pattern->schema = (KsNamePattern){ks_strdup("*"), true};
	return text;
}

bool
ks_table_pattern_matches(const KsTablePattern *pattern, const char *schema, const char *table)
{
	return ks_name_pattern_matches(pattern->schema, schema) &&
		   ks_name_pattern_matches(pattern->table, table);
}

/* Go through a list, and set *matches if a pattern does.  False if the list is malformed. */
static bool
search_list(const char *list, const char *schema, const char *table, bool *matches)
{
	*matches = false;
	do
	{
		KsTablePattern pattern;

		list = ks_table_pattern_read(list, &pattern);
		*matches |= list != NULL && ks_table_pattern_matches(&pattern, schema, table);
		ks_free(pattern.schema.text);
		ks_free(pattern.table.text);
	} while (list != NULL && *list++ == ',');
	return list != NULL && list[-1] == '\0';
}

bool
ks_table_pattern_list_is_valid(const char *list)
{
	bool matches;

	return search_list(list, "", "", &matches);
}

bool
ks_table_pattern_list_matches(const char *list, const char *schema, const char *table)
{
	bool matches;

	return search_list(list, schema, table, &matches) && matches;
}
