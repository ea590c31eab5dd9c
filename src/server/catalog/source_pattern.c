/*
 * source_pattern.c
 *		Spells the patterns of a source, and has them follow the names of schemas.
 *
 * A pattern stands for names, whether or not a schema has them.  When a schema is renamed, a
 * pattern that names it goes along until the name is taken again.  A wildcard cannot go along,
 * since it stands for other schemas too, so the schema then gets a pattern of its own.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "server/catalog/source_pattern.h"

KsSourcePattern *
ks_source_pattern_make(KsTablePattern pattern)
{
	KsSourcePattern *made = palloc(sizeof(KsSourcePattern));

	made->named = made->current = pattern;
	return made;
}

static void
append_part(StringInfo out, KsNamePattern part)
{
	for (const char *rest = part.text; *rest != '\0';)
	{
		size_t length = part.is_wild ? strcspn(rest, "*") : strlen(rest);

		appendStringInfoString(out, length > 0 ? quote_identifier(pnstrdup(rest, length)) : "*");
		rest += Max(length, 1);
	}
}

char *
ks_source_pattern_text(const KsTablePattern *pattern)
{
	StringInfoData text;

	initStringInfo(&text);
	append_part(&text, pattern->schema);
	appendStringInfoChar(&text, '.');
	append_part(&text, pattern->table);
	return text.data;
}

KsTablePattern
ks_source_pattern_parse(const char *text)
{
	KsTablePattern pattern;
	const char *end = ks_table_pattern_read(text, &pattern);

	if (end == NULL || *end != '\0')
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid pattern for tables: \"%s\"", text)));
	return pattern;
}

static bool
is_same_part(KsNamePattern a, KsNamePattern b)
{
	return a.is_wild == b.is_wild && strcmp(a.text, b.text) == 0;
}

static bool
is_same(const KsTablePattern *a, const KsTablePattern *b)
{
	return is_same_part(a->schema, b->schema) && is_same_part(a->table, b->table);
}

/* Is "single" what "wild" is for one of the schemas that it matches? */
static bool
is_instance(const KsTablePattern *single, const KsTablePattern *wild)
{
	return wild->schema.is_wild && ks_name_pattern_matches(wild->schema, single->schema.text) &&
		   is_same_part(single->table, wild->table);
}

bool
ks_source_pattern_is_renamed(const KsSourcePattern *pattern)
{
	return !is_same_part(pattern->named.schema, pattern->current.schema);
}

bool
ks_source_pattern_is_plain(const KsSourcePattern *pattern)
{
	return !pattern->named.schema.is_wild && !ks_source_pattern_is_renamed(pattern) &&
		   pattern->named.table.is_wild && strcmp(pattern->named.table.text, "*") == 0;
}

List *
ks_source_pattern_find(const List *patterns, const KsTablePattern *given)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, patterns)
	{
		KsSourcePattern *pattern = lfirst(cell);

		if (is_same(&pattern->named, given) || is_same(&pattern->current, given) ||
			(ks_source_pattern_is_renamed(pattern) && is_instance(&pattern->named, given)))
			found = lappend(found, pattern);
	}
	return found;
}

bool
ks_source_pattern_has(const List *patterns, const KsTablePattern *given)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		const KsSourcePattern *pattern = lfirst(cell);

		if (is_same(&pattern->named, given) || is_same(&pattern->current, given))
			return true;
	}
	return false;
}

List *
ks_source_pattern_adopt(const List *patterns, const List *given)
{
	List *adopted = NIL;
	ListCell *cell;

	foreach(cell, given)
	{
		const KsTablePattern *pattern = lfirst(cell);

		adopted = list_concat_unique_ptr(adopted, ks_source_pattern_find(patterns, pattern));
		if (!ks_source_pattern_has(adopted, pattern))
			adopted = lappend(adopted, ks_source_pattern_make(*pattern));
	}
	return adopted;
}

/* Does any of the patterns relate to "single" in this way, by the name that it was given? */
static bool
any_is_named(const List *patterns, const KsTablePattern *single,
			 bool (*relates)(const KsTablePattern *single, const KsTablePattern *named))
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		if (relates(single, &((KsSourcePattern *) lfirst(cell))->named))
			return true;
	}
	return false;
}

List *
ks_source_pattern_follow_rename(List *patterns, const char *from, const char *to, bool by_wildcards)
{
	List *followed = NIL;
	bool differs = false;
	ListCell *cell;

	foreach(cell, patterns)
	{
		KsSourcePattern *pattern = lfirst(cell);
		KsNamePattern schema = pattern->current.schema;
		KsSourcePattern *renamed;

		followed = lappend(followed, pattern);
		if (!ks_name_pattern_matches(schema, from) || ks_name_pattern_matches(schema, to))
			continue;
		renamed = ks_source_pattern_make(pattern->named);
		renamed->current.schema = (KsNamePattern){pstrdup(to), false};
		if (schema.is_wild)
		{
			renamed->named.schema = (KsNamePattern){pstrdup(from), false};
			if (!by_wildcards || any_is_named(patterns, &renamed->named, is_same) ||
				any_is_named(followed, &renamed->named, is_same))
				continue;
			followed = lappend(followed, renamed);
		}
		else if (!ks_source_pattern_is_renamed(renamed) &&
				 any_is_named(patterns, &renamed->named, is_instance))
			followed = list_delete_last(followed);
		else
			llast(followed) = renamed;
		differs = true;
	}
	return differs ? followed : patterns;
}

static bool
exists(KsNamePattern schema)
{
	return OidIsValid(get_namespace_oid(schema.text, true));
}

List *
ks_source_pattern_return_to_names(List *patterns)
{
	List *returned = NIL;
	bool differs = false;
	ListCell *cell;

	foreach(cell, patterns)
	{
		KsSourcePattern *pattern = lfirst(cell);
		bool is_renamed = ks_source_pattern_is_renamed(pattern);
		bool is_taken = is_renamed && exists(pattern->named.schema);

		/* One that a wildcard left behind has no use without its schema. */
		if (is_renamed && any_is_named(patterns, &pattern->named, is_instance) &&
			(is_taken || !exists(pattern->current.schema)))
			differs = true;
		else
		{
			returned =
				lappend(returned, is_taken ? ks_source_pattern_make(pattern->named) : pattern);
			differs |= is_taken;
		}
	}
	return differs ? returned : patterns;
}
