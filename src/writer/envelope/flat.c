/*
 * flat.c
 *		The "flat" envelope: the row's columns, and after them what happened to the row.
 */
#include "common/base/json_scan.h"
#include "writer/envelope/cdc_key_headers.h"

/* The inputs of the value. */
enum
{
	ROW,
	OWN,
};

/* The columns of its own row. */
enum
{
	OP,
	SOURCE_TS_MS,
	DELETED,
	SEQUENCE, /* the last, since it is there only with "flat.sequence" */
	OWN_COLUMNS,
};

/* Their Protobuf numbers follow this one, which is above any column's and has a 3-byte tag. */
#define LAST_COLUMN_NUMBER 200000

#define OPERATION_TYPE "OperationType"

static const char *const labels[] = {"__op", "__source_ts_ms", "__deleted", "__sequence"};
static const char *const operations[] = {"c", "u", "d", "r", NULL};

static bool
check_labels(const KsSchema *schema, const KsProjection *columns, const KsNameList *taken,
			 KsError *err)
{
	for (uint32_t i = 0; i < columns->count; i++)
	{
		const char *label = schema->fields[columns->fields[i]].label;

		if (!ks_name_list_has(taken, label))
			continue;
		ks_fail(
			err, KS_ERROR_PERMANENT,
			"column \"%s\" of table \"%s.%s\" has the name of a field that envelope \"flat\" adds",
			label, schema->namespace_name, schema->table);
		return ks_hint(err, "Leave it out with option \"columns.exclude\", or use another "
							"envelope, and resume the sink.");
	}
	return true;
}

static bool
flat_open(KsEnvelope *envelope, KsError *err)
{
	KsPart *value = &envelope->value;
	KsTree *tree = &value->tree;
	int count = envelope->options->sends_sequence ? OWN_COLUMNS : SEQUENCE;
	const KsNameList added = {(char **) labels, count};

	value->columns = ks_value_columns(envelope->schema);
	ks_part_begin_for_table(value, envelope->schema, "");
	ks_add_value_columns(tree, envelope->schema, &value->columns, ROW, envelope->options);
	for (KsNode *node = tree->nodes; node < tree->nodes + tree->count; node++)
	{
		if (node->field.kind == KS_KIND_TIMESTAMP || node->field.kind == KS_KIND_TIMESTAMPTZ)
			node->encoding = KS_AS_EPOCH_MILLIS;
	}

	/* Avro has one namespace for the record and the enum, so they must not have one name. */
	ks_tree_add_enum(tree, OWN, OP, labels[OP],
					 strcmp(tree->nodes->field.type_name, OPERATION_TYPE) == 0 ? OPERATION_TYPE "_"
																			   : OPERATION_TYPE,
					 operations);
	ks_tree_add_scalar(tree, OWN, SOURCE_TS_MS, labels[SOURCE_TS_MS], KS_KIND_INT64, true);
	ks_tree_add_scalar(tree, OWN, DELETED, labels[DELETED], KS_KIND_BOOL, false);

	/* Optional, so that a registry takes the schema as compatible with one that lacks it. */
	if (envelope->options->sends_sequence)
		ks_tree_add_scalar(tree, OWN, SEQUENCE, labels[SEQUENCE], KS_KIND_TEXT, false);
	for (int i = 0; i < count; i++)
		tree->nodes[tree->count - count + i].field.number = LAST_COLUMN_NUMBER + 1 + i;
	return check_labels(envelope->schema, &value->columns, &added, err) &&
		   ks_part_open(value, envelope->options->format, err) && ks_cdc_open_key(envelope, err);
}

static bool
flat_encode(KsEnvelope *envelope, const KsEvent *event, KsBuffer *out, KsSpan *value, KsError *err)
{
	KsOwnRow *own = &((KsCdcEnvelope *) envelope)->own;
	bool is_delete = event->operation == KS_OP_DELETE;
	KsInputRow rows[] = {
		[ROW] = is_delete ? event->before : event->after, [OWN] = {.columns = own->columns}};
	char sequence[KS_EVENT_ID_BYTES];

	if (event->operation == KS_OP_TRUNCATE)
		return ks_fail(err, KS_ERROR_INVALID, "envelope \"flat\" has no message for it");

	/* A delete has the same fields as any other message, in JSON too. */
	rows[ROW].is_partial = false;
	ks_own_set_bytes(own, OP, ks_operation_letter(event->operation));
	ks_own_set_int64(own, SOURCE_TS_MS, event->transaction->commit_time_us / 1000);
	ks_own_set_bool(own, DELETED, is_delete);
	if (envelope->options->sends_sequence)
		ks_own_set_bytes(
			own, SEQUENCE,
			ks_event_sequence(sequence, event->transaction, event->change, event->number));
	return ks_part_encode(&envelope->value, rows, out, value, err);
}

/* By leaving the column out.  Only JSON can, and only if it does not leave nulls out too. */
static bool
flat_can_mark_unavailable(const KsEnvelope *envelope, uint32_t column)
{
	return ks_format_of(envelope->options)->is_json && envelope->options->json_include_nulls;
}

static KsValueHolds
flat_find_row(const KsEnvelope *envelope, KsBytes *json)
{
	KsBytes operation = ks_json_member(*json, "\"__op\"");

	if (operation.data == NULL)
		return KS_HOLDS_OTHER;
	return ks_json_is(operation, "\"d\"") ? KS_HOLDS_DELETION : KS_HOLDS_ROW;
}

const KsEnvelopeType ks_envelope_flat = {
	.envelope_bytes = sizeof(KsCdcEnvelope),
	.open = flat_open,
	.encode_key = ks_cdc_encode_key,
	.encode_value = flat_encode,
	.add_headers = ks_cdc_add_headers,
	.can_mark_unavailable = flat_can_mark_unavailable,
	.find_row = flat_find_row,
	.close = ks_cdc_close,
};
