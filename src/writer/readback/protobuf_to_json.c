/*
 * protobuf_to_json.c
 *		Decodes Protobuf's wire format, and prints it with the fields in the schema's order.
 *
 * The schema is the one that the message was written with.  So a field that it
 * lacks means that the message is something else, and is not passed over.
 */
#include "writer/readback/protobuf_to_json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/unicode.h"
#include "common/base/varint.h"
#include "writer/format/protobuf_wire.h"
#include "writer/readback/json_output.h"

#define MAX_DEPTH 100

/* One value on the wire. */
typedef struct Entry
{
	int64_t number;
	WireType type;
	uint64_t bits;
	KsBytes bytes; /* the contents if it is counted; else empty, where the value ends */
} Entry;

/* Where a value belongs: in this field, or among its items if it is repeated. */
typedef struct Slot
{
	const KsProtoField *field;
	const KsNode *node; /* the column that we encode into this field, or NULL */
	int depth;
} Slot;

static bool print_message(KsJsonOutput *json, const KsProtoType *type, Slot slot, KsBytes in);

static WireType
wire_type_of(KsProtoKind kind)
{
	if (kind <= KS_PROTO_SINT64 || kind == KS_PROTO_ENUM)
		return WIRE_VARINT;
	return kind <= KS_PROTO_FLOAT	 ? WIRE_32_BITS
		   : kind <= KS_PROTO_DOUBLE ? WIRE_64_BITS
									 : WIRE_COUNTED;
}

/* Take one value of this wire type from the front of "in".  Groups are refused. */
static bool
take_value(KsBytes *in, WireType type, Entry *entry)
{
	KsBytes fixed;

	entry->type = type;
	entry->bits = 0;
	if (type == WIRE_VARINT || type == WIRE_COUNTED)
		return ks_take_varint(in, &entry->bits) &&
			   ks_take_bytes(in, type == WIRE_COUNTED ? entry->bits : 0, &entry->bytes);
	if ((type != WIRE_32_BITS && type != WIRE_64_BITS) ||
		!ks_take_bytes(in, type == WIRE_32_BITS ? 4 : 8, &fixed))
		return false;
	for (size_t i = fixed.length; i-- > 0;)
		entry->bits = entry->bits << 8 | (uint8_t) fixed.data[i];
	entry->bytes = (KsBytes){in->data, 0};
	return true;
}

/* Take a tag, and the value that follows it. */
static bool
take_entry(KsBytes *in, Entry *entry)
{
	uint64_t tag;
	bool taken = ks_take_varint(in, &tag);

	entry->number = (int64_t) (tag >> 3);
	return taken && take_value(in, (WireType) (tag & 7), entry);
}

static bool
is_column_of_kind(Slot slot, KsKind kind)
{
	return slot.node != NULL && slot.node->field.kind == kind;
}

/* Print a google.protobuf.Timestamp, to the microsecond. */
static bool
print_timestamp(KsBuffer *out, Slot slot, KsBytes in)
{
	int64_t parts[2] = {0, 0};
	Entry entry;
	int64_t us;

	while (in.length > 0)
	{
		if (!take_entry(&in, &entry) || entry.type != WIRE_VARINT || entry.number < 1 ||
			entry.number > 2)
			return false;
		parts[entry.number - 1] = (int64_t) entry.bits;
	}
	if (parts[0] < FIRST_SECOND || parts[0] > LAST_SECOND || parts[1] < 0 || parts[1] > LAST_NANOS)
		return false;
	us = parts[0] * SECOND_US + parts[1] / 1000;
	if (parts[0] == FIRST_SECOND && parts[1] == 0)
		us = INT64_MIN;
	if (parts[0] == LAST_SECOND && parts[1] == LAST_NANOS)
		us = INT64_MAX;
	ks_json_output_timestamp(out, us, 1, !is_column_of_kind(slot, KS_KIND_TIMESTAMP));
	return true;
}

/* Print a value that came as a varint, or in 32 or 64 bits. */
static void
print_number(KsBuffer *out, Slot slot, uint64_t bits)
{
	KsProtoKind kind = slot.field->kind;
	char digits[sizeof("18446744073709551615")];
	float single;
	double real;

	memcpy(&single, &(uint32_t){(uint32_t) bits}, sizeof(single));
	memcpy(&real, &bits, sizeof(real));
	if (kind == KS_PROTO_BOOL)
		ks_buffer_append_string(out, bits != 0 ? "true" : "false");
	else if (kind == KS_PROTO_FLOAT || kind == KS_PROTO_DOUBLE)
		ks_json_output_float(out, kind == KS_PROTO_FLOAT ? single : real, kind == KS_PROTO_FLOAT);
	else if (kind == KS_PROTO_INT32 && is_column_of_kind(slot, KS_KIND_DATE))
		ks_json_output_date(out, (int32_t) bits);
	else if (kind == KS_PROTO_INT64 && is_column_of_kind(slot, KS_KIND_TIME))
		ks_json_output_time(out, (int64_t) bits, 1);
	else if (kind == KS_PROTO_SINT32 || kind == KS_PROTO_SINT64)
		ks_json_output_integer(out, ks_unzigzag(bits));
	else if (kind == KS_PROTO_INT32 || kind == KS_PROTO_SFIXED32 || kind == KS_PROTO_ENUM)
		ks_json_output_integer(out, (int32_t) bits);
	else if (kind == KS_PROTO_UINT64 || kind == KS_PROTO_FIXED64)
		ks_buffer_append(out, digits, snprintf(digits, sizeof(digits), "%" PRIu64, bits));
	else
		ks_json_output_integer(out, (int64_t) bits);
}

/* Print one value.  One of an imported type is printed by its wire type, for lack of its own. */
static bool
print_value(KsJsonOutput *json, Slot slot, const Entry *entry)
{
	const KsProtoField *field = slot.field;
	size_t nsymbols = field->kind == KS_PROTO_ENUM ? field->type->nfields : 0;

	/* The search among an enum's symbols is charged too. */
	if ((field->kind != KS_PROTO_IMPORTED && entry->type != wire_type_of(field->kind)) ||
		!ks_json_output_spend(json, nsymbols / 8))
		return false;
	if (field->kind == KS_PROTO_MESSAGE)
		return print_message(json, field->type, slot, entry->bytes);
	if (field->kind == KS_PROTO_TIMESTAMP)
		return print_timestamp(json->out, slot, entry->bytes);
	if (field->kind == KS_PROTO_STRING)
		return ks_append_json_string(json->out, entry->bytes);

	for (size_t i = 0; i < nsymbols; i++)
	{
		if (field->type->fields[i].number == (int32_t) entry->bits)
		{
			ks_json_output_quoted(json->out, field->type->fields[i].name);
			return true;
		}
	}
	if (entry->type == WIRE_COUNTED)
		ks_json_output_base64(json->out, entry->bytes);
	else
		print_number(json->out, slot, entry->bits);
	return true;
}

/* Print the items in one entry of a repeated field.  Numbers may come one by one, or packed. */
static bool
print_items(KsJsonOutput *json, Slot slot, const Entry *entry)
{
	WireType type = wire_type_of(slot.field->kind);
	KsBytes packed = entry->bytes;
	Entry item;

	if (type == WIRE_COUNTED || entry->type != WIRE_COUNTED)
	{
		ks_json_output_next(json->out, NULL);
		return print_value(json, slot, entry);
	}
	while (packed.length > 0)
	{
		ks_json_output_next(json->out, NULL);
		if (!take_value(&packed, type, &item) || !print_value(json, slot, &item))
			return false;
	}
	return true;
}

/*
 * Print a field from all its entries.  Unless it is repeated, the last one counts, and if there is
 * none, it is null or its type's zero.
 */
static bool
print_field(KsJsonOutput *json, Slot slot, const Entry *first, const Entry *end)
{
	const KsProtoField *field = slot.field;

	if (field->repeated)
	{
		ks_buffer_append_char(json->out, '[');
		while (first < end && print_items(json, slot, first))
			first++;
		ks_buffer_append_char(json->out, ']');
		return first == end;
	}
	if (first < end)
		return print_value(json, slot, end - 1);
	if (field->implicit && (field->kind < KS_PROTO_TIMESTAMP || field->kind == KS_PROTO_ENUM))
		return print_value(json, slot,
						   &(Entry){.type = wire_type_of(field->kind), .bytes = {"", 0}});
	ks_buffer_append_string(json->out, "null");
	return true;
}

/*
 * The column within "parent" that has this field number, or the element of an array.  May be NULL.
 */
static const KsNode *
node_numbered(const KsNode *parent, int64_t number)
{
	if (parent == NULL)
		return NULL;
	if (parent->field.kind == KS_KIND_ARRAY)
		return parent + 1;
	KS_FOR_MEMBERS(member, parent)
	{
		if (member->field.number == number)
			return member;
	}
	return NULL;
}

/* By field number, and then in the order of the message. */
static int
compare_entries(const void *a, const void *b)
{
	const Entry *left = a;
	const Entry *right = b;

	if (left->number != right->number)
		return left->number < right->number ? -1 : 1;
	return (left->bytes.data > right->bytes.data) - (left->bytes.data < right->bytes.data);
}

/* The first of the sorted entries whose number is no less than this. */
static const Entry *
find_entry(const Entry *first, const Entry *end, int64_t number)
{
	while (first < end)
	{
		const Entry *middle = first + (end - first) / 2;

		if (middle->number < number)
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

/* Print a message.  Its entries may come in any order, so they are sorted first. */
static bool
print_message(KsJsonOutput *json, const KsProtoType *type, Slot outer, KsBytes in)
{
	/* We wrap an array in a message of just "repeated items = 1".  Print only the array. */
	bool is_list = outer.depth > 0 && type->nfields == 1 && type->fields->repeated &&
				   type->fields->number == 1 && strcmp(type->fields->name, "items") == 0;
	bool valid = outer.depth < MAX_DEPTH;
	KsBuffer buffer;
	Entry *entries;
	size_t count;
	size_t used = 0;

	ks_buffer_init(&buffer);
	while (valid && in.length > 0)
	{
		Entry entry;

		valid = take_entry(&in, &entry) && ks_json_output_spend(json, sizeof(Entry));
		if (valid)
			ks_buffer_append(&buffer, &entry, sizeof(Entry));
	}
	entries = (Entry *) buffer.data;
	count = valid ? buffer.length / sizeof(Entry) : 0;
	qsort(entries, count, sizeof(Entry), compare_entries);

	ks_buffer_append(json->out, "{", !is_list);
	for (size_t i = 0; valid && i < type->nfields; i++)
	{
		const KsProtoField *field = &type->fields[i];
		Slot slot = {field, node_numbered(outer.node, field->number), outer.depth + 1};
		const Entry *first = find_entry(entries, entries + count, field->number);
		const Entry *end = first;

		while (end < entries + count && end->number == field->number)
			end++;
		used += end - first;
		if (!is_list)
			ks_json_output_next(json->out, field->name);

		/* A schema that repeats a number would have us print the same entries over and over. */
		valid =
			used <= count && ks_json_output_spend(json, 0) && print_field(json, slot, first, end);
	}
	ks_buffer_append(json->out, "}", !is_list);
	ks_buffer_free(&buffer);
	return valid && used == count;
}

/*
 * A file can define many messages, so the payload begins with a list of indexes that leads to its
 * own.  An empty list means the first.  NULL if the file has no such message.
 */
static const KsProtoType *
take_message_indexes(const KsProtoFile *file, KsBytes *in)
{
	const KsProtoType *type = NULL;
	uint64_t count;
	uint64_t index;

	if (!ks_take_varint(in, &count))
		return NULL;
	if (count == 0)
		return ks_proto_message_at(file, NULL, 0);
	for (int64_t left = ks_unzigzag(count); left > 0; left--)
	{
		if (!ks_take_varint(in, &index) ||
			(type = ks_proto_message_at(file, type, ks_unzigzag(index))) == NULL)
			return NULL;
	}
	return type;
}

bool
ks_protobuf_to_json(const KsProtoFile *file, const KsTree *const *trees, size_t ntrees,
					KsBytes payload, KsBuffer *out)
{
	const KsProtoType *type = take_message_indexes(file, &payload);
	KsJsonOutput json = ks_json_output_begin(payload, out);
	Slot slot = {0};

	for (size_t i = 0; i < ntrees && type != NULL && file->package != NULL; i++)
	{
		if (strcmp(trees[i]->namespace_name, file->package) == 0 &&
			strcmp(trees[i]->nodes->field.type_name, type->name) == 0)
			slot.node = trees[i]->nodes;
	}
	return type != NULL && print_message(&json, type, slot, payload);
}
