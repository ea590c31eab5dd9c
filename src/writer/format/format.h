/*
 * format.h
 *		Turns rows into the bytes of a key or a value.  Does no I/O and keeps no globals.
 *
 * The first half is for those who encode, and the second for those who write a format.  A format
 * is one file that defines a KsFormat, and a row in common/options/format_list.h.  If it finds its
 * values with ks_read_member(), it works under every envelope that its traits allow.
 */
#ifndef KS_FORMAT_FORMAT_H
#define KS_FORMAT_FORMAT_H

#include "writer/format/tree.h"

/* What a consumer needs from a registry in order to read a key or a value. */
typedef struct KsWireSchema
{
	const char *name; /* of the outermost record, with its namespace */
	const char *text; /* the same bytes for the same table and options */
	const char *type; /* as a registry's "schemaType" has it: "AVRO" or "PROTOBUF" */
} KsWireSchema;

/* What a registry demands of a subject's next schema. */
typedef enum KsCompatibility
{
	KS_COMPATIBILITY_BACKWARD,
	KS_COMPATIBILITY_FORWARD,
	KS_COMPATIBILITY_FULL,
	KS_COMPATIBILITY_NONE,
} KsCompatibility;

/* As the registry spells them.  Ends with a NULL. */
extern const char *const ks_compatibility_names[];

/* Where a step finds what it writes. */
typedef enum KsStepKind
{
	KS_STEP_COLUMN,
	KS_STEP_CONVERSION,
	KS_STEP_RECORD,
	KS_STEP_PREPARED, /* see ks_encoder_prepare() */
} KsStepKind;

/* An encoder's copy of one node, with all that can be worked out before the first message. */
typedef struct KsStep
{
	KsNode node;
	KsStepKind kind;
	int choice;				   /* for the format to use as it likes */
	const struct KsStep *end;  /* its members are the steps from the next one up to this */
	const struct KsStep *next; /* the same, unless "prepared" holds its siblings too */
	size_t input_offset_bytes; /* these two save a multiplication for each value */
	size_t column_offset_bytes;
	KsBuffer lead; /* for the format to fill: what comes before each value, such as its name */
	KsBuffer prepared;
} KsStep;

/* Each format's own state begins with this. */
typedef struct KsEncoder
{
	const struct KsFormat *format;
	const KsTree *tree;
	KsStep *steps;			  /* one for each node */
	KsWireSchema wire_schema; /* name and text are from ks_alloc(); zeroed if the format has none */
	uint32_t registry_id;	  /* of that schema; the encoder's owner sets it */
	const KsNode *culprit;	  /* the column of a fault, until that is explained */
	KsConverted converted;	  /* the value in hand, if it needed converting */
} KsEncoder;

/* A wire format.  One that finds a fault may leave anything at the end of "out". */
typedef struct KsFormat
{
	size_t encoder_bytes;

	/* Make all per-column decisions once.  The encoder starts zeroed, but for its base. */
	bool (*open)(KsEncoder *encoder, KsError *err);

	/* Append one message.  "rows" is indexed by the nodes' "input". */
	const KsFault *(*encode)(KsEncoder *encoder, const KsInputRow *rows, KsBuffer *out);

	/*
	 * Append the siblings from "step" up to "end", in bytes that do not depend on what is around
	 * them.  May be NULL; the format then never meets KS_FOUND_PREPARED.
	 */
	const KsFault *(*append_members)(KsEncoder *encoder, const KsStep *step, const KsStep *end,
									 const KsInputRow *rows, KsBuffer *out);

	/* Free what open() made, even if that failed.  May be NULL. */
	void (*close)(KsEncoder *encoder);
} KsFormat;

#define KS_FORMAT(id, name, uses, format, ...) extern const KsFormat format;
#include "common/options/format_list.h"
#undef KS_FORMAT

/* Indexed by KsFormatId. */
extern const KsFormat *const ks_formats[];

/* Make an encoder for a finished tree, which it borrows until the close.  NULL on failure. */
extern KsEncoder *ks_encoder_open(const KsFormat *format, const KsTree *tree, KsError *err);

/* Accepts NULL. */
extern void ks_encoder_close(KsEncoder *encoder);

/*
 * Encode the nodes from "first" up to "end" now, and copy their bytes into each later message.
 * They must be siblings in a record that is no map, and may contain a run that was prepared before
 * if that begins at another node.  Call this again whenever their values change, and keep the
 * values in "rows" meanwhile: a format may ignore the call, and all do if a value has a fault.
 */
extern void ks_encoder_prepare(KsEncoder *encoder, uint32_t first, uint32_t end,
							   const KsInputRow *rows);

/* Go back to encoding each time the nodes that were prepared from "first" on, if any were. */
extern void ks_encoder_unprepare(KsEncoder *encoder, uint32_t first);

/* The part of ks_encode() that turns a fault into an error.  Returns false. */
extern bool ks_encoder_explain(KsEncoder *encoder, const KsFault *fault, KsError *err);

/*
 * Append one message to "out".  On failure "out" is left as it was, and the error names the
 * column, so that the caller need only add which row it was.
 */
static inline bool
ks_encode(KsEncoder *encoder, const KsInputRow *rows, KsBuffer *out, KsError *err)
{
	size_t start = out->length;
	const KsFault *fault = encoder->format->encode(encoder, rows, out);

	if (fault == NULL)
		return true;
	out->length = start;
	return ks_encoder_explain(encoder, fault, err);
}

/* Runs over the steps of some siblings.  For all members of a step, pass "step + 1, step->end". */
#define KS_FOR_STEPS(step, first, end) \
	for (const KsStep *(step) = (first); (step) < (end); (step) = (step)->next)

/* What a format is to write for a step. */
typedef enum KsFound
{
	KS_FOUND_VALUE,	   /* of the node's kind, and not null */
	KS_FOUND_RECORD,   /* its members, from the same inputs */
	KS_FOUND_NULL,	   /* a null */
	KS_FOUND_NOTHING,  /* nothing at all if the format can leave a member out, and else a null */
	KS_FOUND_PREPARED, /* the step's "prepared" bytes */
	KS_FOUND_FAULT,
} KsFound;

typedef struct KsValue
{
	const KsColumn *column; /* these two with KS_FOUND_VALUE */
	uint32_t row;
	const KsFault *fault; /* with KS_FOUND_FAULT */
} KsValue;

/* The part of ks_read_member() for a null, which may stand for a value that is not known. */
static KS_ALWAYS_INLINE KsFound
ks_read_null(const KsStep *step, const KsInputRow *input, KsValue *value)
{
	bool is_unavailable = ks_is_unavailable(input, step->node.column);
	bool is_unknown = is_unavailable || input->is_partial;

	*value = (KsValue){is_unavailable ? step->node.if_unavailable : step->node.if_partial, 0,
					   &ks_fault_null};
	if (is_unknown && value->column != NULL)
		return ks_column_is_null(value->column, 0) ? KS_FOUND_NULL : KS_FOUND_VALUE;
	if (step->node.required)
		return KS_FOUND_FAULT;
	return is_unknown || step->node.omit_null ? KS_FOUND_NOTHING : KS_FOUND_NULL;
}

/*
 * Find what to write for a member of a record, and convert it if need be.  A value is valid until
 * the next member that is not nested in it is read.
 *
 * To read the members of a STRUCT, pass one input: the struct's own column and row.  To read an
 * item of an ARRAY, pass the array's column and the item's row.
 */
static KS_ALWAYS_INLINE KsFound
ks_read_member(KsEncoder *encoder, const KsStep *step, const KsInputRow *rows, KsValue *value)
{
	const KsInputRow *input = (const void *) ((const char *) rows + step->input_offset_bytes);
	bool is_plain = __builtin_expect(step->kind == KS_STEP_COLUMN, 1);

	if (!is_plain && step->kind == KS_STEP_PREPARED)
		return KS_FOUND_PREPARED;
	if (!is_plain && step->kind == KS_STEP_RECORD)
		return input->columns != NULL ? KS_FOUND_RECORD : ks_read_null(step, input, value);

	value->column = (const void *) ((const char *) input->columns + step->column_offset_bytes);
	value->row = input->row;
	if (__builtin_expect(ks_column_is_null(value->column, value->row), 0))
		return ks_read_null(step, input, value);

	/* The second case is the items of an array that is itself a stand-in. */
	if (is_plain || value->column == step->node.if_unavailable)
		return KS_FOUND_VALUE;
	value->fault = step->node.convert(&step->node, value->column, value->row, &encoder->converted);
	value->column = encoder->converted.row.columns;
	value->row = 0;
	return value->fault == NULL ? KS_FOUND_VALUE : KS_FOUND_FAULT;
}

/* Pass on a fault in a member.  The error names the outermost column that was blamed. */
static inline const KsFault *
ks_blame(KsEncoder *encoder, const KsStep *member, const KsFault *fault)
{
	if (encoder->culprit == NULL || member->node.encoding != KS_AS_RECORD)
		encoder->culprit = &member->node;
	return fault;
}

/* A step's "lead" and "prepared" have this much room to spare. */
#define KS_PADDING_BYTES 64

/* Append either of those in whole blocks, which is much faster than an exact memcpy(). */
static KS_ALWAYS_INLINE void
ks_append_padded(KsBuffer *out, const KsBuffer *padded)
{
	KsBytes bytes = ks_buffer_bytes(padded);
	char *at = ks_buffer_reserve(out, bytes.length + KS_PADDING_BYTES);

	out->length += bytes.length;
	memcpy(at, bytes.data, KS_PADDING_BYTES / 2); /* nearly always enough for a lead */
	for (size_t i = KS_PADDING_BYTES / 2; i < bytes.length; i += KS_PADDING_BYTES)
		memcpy(at + i, bytes.data + i, KS_PADDING_BYTES);
}

#endif
