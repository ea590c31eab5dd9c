/*
 * option_list.c
 *		Lists of options and of names.  They are short, so each is searched from its start.
 */
#include "common/options/option_list.h"

#include "common/base/alloc.h"

/* Far more than there are options.  It bounds the work that a malformed message can cause. */
#define MAX_OPTIONS 4096

static KsOption *
find(const KsOptionList *list, const char *name)
{
	for (int i = 0; i < list->count; i++)
	{
		if (strcmp(list->items[i].name, name) == 0)
			return &list->items[i];
	}
	return NULL;
}

void
ks_option_list_set(KsOptionList *list, const char *name, const char *value)
{
	KsOption *option = find(list, name);

	if (option == NULL)
	{
		size_t bytes = ((size_t) list->count + 1) * sizeof(KsOption);

		list->items = list->items ? ks_realloc(list->items, bytes) : ks_alloc(bytes);
		option = &list->items[list->count++];
	}
	*option = (KsOption){name, value};
}

const char *
ks_option_list_get(const KsOptionList *list, const char *name)
{
	const KsOption *option = find(list, name);

	return option ? option->value : NULL;
}

bool
ks_option_list_differs(const KsOptionList *a, const KsOptionList *b, const char *name)
{
	const char *of_a = ks_option_list_get(a, name);
	const char *of_b = ks_option_list_get(b, name);

	return of_a == NULL || of_b == NULL ? of_a != of_b : strcmp(of_a, of_b) != 0;
}

void
ks_option_list_remove(KsOptionList *list, const char *name)
{
	KsOption *option = find(list, name);

	if (option == NULL)
		return;
	list->count--;
	memmove(option, option + 1, (list->items + list->count - option) * sizeof(KsOption));
}

KsOptionList
ks_option_list_override(const KsOptionList *list, const KsOptionList *overrides)
{
	KsOptionList result = {0};

	for (int i = 0; i < list->count; i++)
		ks_option_list_set(&result, list->items[i].name, list->items[i].value);
	for (int i = 0; i < overrides->count; i++)
		ks_option_list_set(&result, overrides->items[i].name, overrides->items[i].value);
	return result;
}

void
ks_option_list_free(KsOptionList *list)
{
	ks_free(list->items);
	*list = (KsOptionList){0};
}

void
ks_put_option_list(KsBuffer *out, const KsOptionList *list)
{
	ks_put_u32(out, list->count);
	for (int i = 0; i < list->count; i++)
	{
		ks_put_string(out, list->items[i].name);
		ks_put_string(out, list->items[i].value);
	}
}

KsOptionList
ks_get_option_list(KsReader *in)
{
	KsOptionList list = {0};
	uint32_t count = ks_get_bounded(in, MAX_OPTIONS);

	for (uint32_t i = 0; i < count && !in->failed; i++)
	{
		const char *name = ks_get_string(in);
		const char *value = ks_get_string(in);

		ks_option_list_set(&list, name, value);
	}
	if (in->failed)
		ks_option_list_free(&list);
	return list;
}

bool
ks_name_list_has(const KsNameList *list, const char *name)
{
	for (int i = 0; i < list->count; i++)
	{
		if (strcmp(list->names[i], name) == 0)
			return true;
	}
	return false;
}

bool
ks_name_list_equal(const KsNameList *a, const KsNameList *b)
{
	for (int i = 0; i < a->count && i < b->count; i++)
	{
		if (strcmp(a->names[i], b->names[i]) != 0)
			return false;
	}
	return a->count == b->count;
}

void
ks_name_list_add(KsNameList *list, const char *name)
{
	size_t bytes = ((size_t) list->count + 1) * sizeof(char *);

	list->names = list->names ? ks_realloc(list->names, bytes) : ks_alloc(bytes);
	list->names[list->count++] = (char *) name;
}

KsNameList
ks_name_list_union(const KsNameList *a, const KsNameList *b)
{
	KsNameList result = {0};

	for (int i = 0; i < a->count; i++)
		ks_name_list_add(&result, a->names[i]);
	for (int i = 0; i < b->count; i++)
	{
		if (!ks_name_list_has(&result, b->names[i]))
			ks_name_list_add(&result, b->names[i]);
	}
	return result;
}

void
ks_name_list_append(KsBuffer *text, const char *name)
{
	bool quote = name[0] == '\0' || strpbrk(name, KS_LIST_SPACES ",\"") != NULL;

	if (text->length > 0)
		ks_buffer_append_char(text, ',');
	if (quote)
		ks_buffer_append_char(text, '"');
	for (; *name != '\0'; name++)
	{
		if (*name == '"')
			ks_buffer_append_char(text, '"');
		ks_buffer_append_char(text, *name);
	}
	if (quote)
		ks_buffer_append_char(text, '"');
}

char *
ks_name_list_text(const KsNameList *names)
{
	KsBuffer text;

	ks_buffer_init(&text);
	for (int i = 0; i < names->count; i++)
		ks_name_list_append(&text, names->names[i]);
	ks_buffer_append_char(&text, '\0');
	return text.data;
}
