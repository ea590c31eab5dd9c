/*
 * format.c
 *		The table of formats, and what all their encoders have in common.
 */
#include "writer/format/format.h"

#include "common/base/alloc.h"

const KsFormat *const ks_formats[] = {
#define KS_FORMAT(id, name, uses, format, ...) [id] = &(format),
#include "common/options/format_list.h"
#undef KS_FORMAT
};

const char *const ks_compatibility_names[] = {"BACKWARD", "FORWARD", "FULL", "NONE", NULL};

/* Make the step read its own node, and nothing that was prepared. */
static inline void
reset_step(KsStep *step)
{
	step->kind = step->node.encoding == KS_AS_RECORD ? KS_STEP_RECORD
				 : step->node.convert != NULL		 ? KS_STEP_CONVERSION
													 : KS_STEP_COLUMN;
	step->next = step->end;
}

KsEncoder *
ks_encoder_open(const KsFormat *format, const KsTree *tree, KsError *err)
{
	KsEncoder *encoder = ks_alloc(format->encoder_bytes);

	KS_ASSERT(tree->count > 0 && tree->nodes->field.span == tree->count);
	encoder->format = format;
	encoder->tree = tree;
	encoder->steps = ks_alloc(tree->count * sizeof(KsStep));
	ks_buffer_init(&encoder->converted.bytes);
	for (uint32_t i = 0; i < tree->count; i++)
	{
		KsStep *step = &encoder->steps[i];

		step->node = tree->nodes[i];
		step->end = step + step->node.field.span;
		step->input_offset_bytes = step->node.input * sizeof(KsInputRow);
		step->column_offset_bytes = step->node.column * sizeof(KsColumn);
		ks_buffer_init(&step->lead);
		reset_step(step);
	}
	if (!format->open(encoder, err))
	{
		ks_encoder_close(encoder);
		return NULL;
	}
	for (uint32_t i = 0; i < tree->count; i++)
		ks_buffer_reserve(&encoder->steps[i].lead, KS_PADDING_BYTES);
	return encoder;
}

void
ks_encoder_close(KsEncoder *encoder)
{
	if (encoder == NULL)
		return;
	if (encoder->format->close != NULL)
		encoder->format->close(encoder);
	for (uint32_t i = 0; i < encoder->tree->count; i++)
	{
		ks_buffer_free(&encoder->steps[i].lead);
		ks_buffer_free(&encoder->steps[i].prepared);
	}
	ks_buffer_free(&encoder->converted.bytes);
	ks_free(encoder->steps);
	ks_free((void *) encoder->wire_schema.name);
	ks_free((void *) encoder->wire_schema.text);
	ks_free(encoder);
}

void
ks_encoder_prepare(KsEncoder *encoder, uint32_t first, uint32_t end, const KsInputRow *rows)
{
	KsStep *step = &encoder->steps[first];

	KS_ASSERT(first > 0 && first < end && end <= encoder->tree->count);
	if (encoder->format->append_members == NULL)
		return;
	if (step->prepared.data == NULL)
		ks_buffer_init(&step->prepared);
	step->prepared.length = 0;
	reset_step(step);
	if (encoder->format->append_members(encoder, step, &encoder->steps[end], rows,
										&step->prepared) != NULL)
	{
		/* The next message meets the same fault, and reports it. */
		encoder->culprit = NULL;
		return;
	}
	ks_buffer_reserve(&step->prepared, KS_PADDING_BYTES);
	step->kind = KS_STEP_PREPARED;
	step->next = &encoder->steps[end];
}

void
ks_encoder_unprepare(KsEncoder *encoder, uint32_t first)
{
	KS_ASSERT(first < encoder->tree->count);
	reset_step(&encoder->steps[first]);
}

bool
ks_encoder_explain(KsEncoder *encoder, const KsFault *fault, KsError *err)
{
	KS_ASSERT(encoder->culprit != NULL);
	ks_fail(err, KS_ERROR_BAD_RECORD, "column \"%s\" holds %s", encoder->culprit->field.label,
			fault->what);
	encoder->culprit = NULL;
	if (fault->text_would_do)
		ks_hint(err, "Add the column to option \"columns.as.text\" with kafka_sink.alter_sink(), "
					 "and resume the sink.");
	return ks_detail(err, "%s", fault->why);
}
