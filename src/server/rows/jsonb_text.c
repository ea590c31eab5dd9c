/*
 * jsonb_text.c
 *		Walks the stored form of a jsonb value, and prints it as jsonb_out() does.
 *
 * jsonb_out() allocates for each container, string and number, and escapes a byte at a time.  That
 * would be most of the cost of a row with a document in it.  utils/jsonb.h describes the stored
 * form; pg_upgrade depends on it, so it is the same in every version.
 *
 * Like jsonb_out(), this does not recurse.  The session that stored a value may have had a larger
 * max_stack_depth than ours, and an error here would stop the sink at that row for good.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/base/plain_text.h"
#include "common/base/print.h"
#include "common/base/unicode.h"
#include "server/base/compat.h"
#include "server/rows/jsonb_text.h"

/* Escapes can make a string six times as long, so a long one is measured as it is printed. */
#define STRING_STEP_BYTES 65536

#define KEEP_STACK_BYTES 4096

/* A place among a container's children, whose entries and data are in the same order. */
typedef struct Cursor
{
	const JEntry *entry;
	uint32 offset; /* of that entry's data */
} Cursor;

/* An array or an object that is being printed.  An object has all its keys before its values. */
typedef struct Container
{
	const char *data;
	Cursor key;			 /* "entry" is NULL in an array */
	Cursor value;		 /* or element */
	const JEntry *first; /* the entries of the values */
	const JEntry *end;
} Container;

/* Return the data of the child at the cursor, and move on to the next. */
static inline KsBytes
take_child(const Container *container, Cursor *cursor)
{
	JEntry entry = *cursor->entry++;
	uint32 start = cursor->offset;

	JBE_ADVANCE_OFFSET(cursor->offset, entry);
	return (KsBytes){container->data + start, cursor->offset - start};
}

/* Numerics and containers begin after some padding. */
static inline const void *
skip_padding(KsBytes child)
{
	return child.data + (INTALIGN(child.data) - (uintptr_t) child.data);
}

/* Begin at a container's first child.  Prints nothing. */
static pg_attribute_always_inline Container
enter(const JsonbContainer *stored)
{
	uint32 count = JsonContainerSize(stored);
	Container container = {.first = stored->children};

	if (JsonContainerIsObject(stored))
	{
		container.key.entry = stored->children;
		container.first += count;
		container.value.offset = getJsonbOffset(stored, (int) count);
	}
	container.value.entry = container.first;
	container.end = container.first + count;
	container.data = (const char *) container.end;
	return container;
}

/* Leaves the string unfinished once "out" is longer than "limit". */
static pg_noinline void
append_any_string(KsBuffer *out, KsBytes text, size_t limit)
{
	KsBytes piece;

	ks_buffer_append_char(out, '"');
	while (ks_take_bytes(&text, STRING_STEP_BYTES, &piece))
	{
		ks_append_escaped(out, piece, KS_JSON_AS_POSTGRES);
		if (out->length > limit)
			return;
		CHECK_FOR_INTERRUPTS();
	}
	ks_append_escaped(out, text, KS_JSON_AS_POSTGRES);
	ks_buffer_append_char(out, '"');
}

static pg_attribute_always_inline void
append_string(KsBuffer *out, KsBytes text, size_t limit)
{
	if (!ks_append_plain_string(out, text))
		append_any_string(out, text, limit);
}

static pg_attribute_always_inline void
append_scalar(KsBuffer *out, JEntry entry, KsBytes child, size_t limit)
{
	if (JBE_ISSTRING(entry))
		append_string(out, child, limit);
	else if (JBE_ISNUMERIC(entry))
	{
		const struct varlena *stored = skip_padding(child);
		KsNumeric numeric =
			ks_numeric_unpack((KsBytes){VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)});

		ks_append_numeric(out, &numeric);
	}
	else if (JBE_ISBOOL_TRUE(entry))
		ks_buffer_append_string(out, "true");
	else if (JBE_ISBOOL_FALSE(entry))
		ks_buffer_append_string(out, "false");
	else if (JBE_ISNULL(entry))
		ks_buffer_append_string(out, "null");
	else
		elog(ERROR, "unrecognized type of jsonb entry: %u", entry & JENTRY_TYPEMASK);
}

/*
 * Append an array or an object, until "out" is longer than "limit".  "stack" is empty, and is for
 * the containers around the current one.
 */
static void
append_container(KsBuffer *out, const JsonbContainer *root, size_t limit, KsBuffer *stack)
{
	Container current = enter(root);

	ks_buffer_append_char(out, current.key.entry != NULL ? '{' : '[');
	while (out->length <= limit)
	{
		JEntry entry;
		KsBytes child;

		CHECK_FOR_INTERRUPTS();
		if (current.value.entry == current.end)
		{
			ks_buffer_append_char(out, current.key.entry != NULL ? '}' : ']');
			if (stack->length == 0)
				return;
			stack->length -= sizeof(Container);
			current = *(Container *) (void *) (stack->data + stack->length);
			continue;
		}

		if (current.value.entry != current.first)
			ks_buffer_append_string(out, ", ");
		if (current.key.entry != NULL)
		{
			append_string(out, take_child(&current, &current.key), limit);
			ks_buffer_append_string(out, ": ");
		}
		entry = *current.value.entry;
		child = take_child(&current, &current.value);
		if (!JBE_ISCONTAINER(entry))
		{
			append_scalar(out, entry, child, limit);
			continue;
		}
		*(Container *) (void *) ks_buffer_reserve(stack, sizeof(Container)) = current;
		stack->length += sizeof(Container);
		current = enter(skip_padding(child));
		ks_buffer_append_char(out, current.key.entry != NULL ? '{' : '[');
	}
}

bool
ks_jsonb_append_text(KsBuffer *out, const Jsonb *jsonb, int64 most_bytes)
{
	static KsBuffer stack;
	size_t limit = out->length + most_bytes;

	KS_ASSERT(most_bytes >= 0 && (uintptr_t) jsonb == INTALIGN(jsonb));
	if (stack.data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		ks_buffer_init(&stack);
		MemoryContextSwitchTo(caller);
	}
	ks_buffer_reset(&stack, KEEP_STACK_BYTES);

	/* A lone scalar is stored as an array of one. */
	if (JsonContainerIsScalar(&jsonb->root))
	{
		Container array = enter(&jsonb->root);

		append_scalar(out, *array.first, take_child(&array, &array.value), limit);
	}
	else
		append_container(out, &jsonb->root, limit, &stack);
	return out->length <= limit;
}
