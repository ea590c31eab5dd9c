/*
 * csv.c
 *		One record as COPY ... CSV writes it, without the line's end.
 *
 * Where COPY's text of a type is not ours, the server sends the column as text.
 */
#include "writer/format/scalar.h"

static bool
needs_quotes(KsBytes text, bool is_alone)
{
	/* Alone on a line, COPY takes this for the end of the data. */
	if (text.length == 0 || (is_alone && ks_bytes_equal(text, (KsBytes){"\\.", 2})))
		return true;
	for (size_t i = 0; i < text.length; i++)
	{
		char c = text.data[i];

		if (c == ',' || c == '"' || c == '\n' || c == '\r')
			return true;
	}
	return false;
}

/* Put all from "start" on in quotes, working backwards so that it can be done in place. */
static void
quote(KsBuffer *out, size_t start)
{
	size_t added = 2;
	const char *from;
	char *to;

	for (size_t i = start; i < out->length; i++)
		added += out->data[i] == '"';
	from = ks_buffer_reserve(out, added);
	out->length += added;
	to = out->data + out->length;

	*--to = '"';
	while (from > out->data + start)
	{
		*--to = *--from;
		if (*from == '"')
			*--to = '"';
	}
	*--to = '"';
}

static KsValueFault
csv_encode(KsEncoder *encoder, const KsRecord *rows, KsBuffer *out)
{
	const KsNode *record = encoder->tree->nodes;

	KS_FOR_MEMBERS(member, record)
	{
		const KsRecord *source = &rows[member->source];
		KsValueFault fault;
		size_t start;

		if (member > record + 1)
			ks_buffer_append_char(out, ',');
		if (ks_member_is_null(member, rows))
			continue;

		start = out->length;
		fault = ks_append_plain(out, &member->field, &source->columns[member->column], source->row);
		if (fault != KS_VALUE_OK)
			return ks_blame(encoder, member, fault);
		if (ks_kind_has_offsets(member->field.kind) &&
			needs_quotes((KsBytes){out->data + start, out->length - start},
						 record->field.span == 2))
			quote(out, start);
	}
	return KS_VALUE_OK;
}

static bool
csv_open(KsEncoder *encoder, KsError *err)
{
	KS_FOR_MEMBERS(member, encoder->tree->nodes)
	{
		if (!ks_kind_prints_as_copy(member->field.kind))
			return ks_fail(
				err, KS_ERROR_INVALID,
				"malformed table schema: column \"%s\" is not in the form that CSV needs",
				member->field.label);
	}
	return true;
}

const KsFormat ks_format_csv = {sizeof(KsEncoder), csv_open, csv_encode, NULL};
