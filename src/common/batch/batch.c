/*
 * batch.c
 *		Checks a batch, and points a view into it.
 *
 * Any bytes at all may come in.  The first pass finds each part and makes sure
 * that it lies within the batch; the second checks what the parts say of each other.
 */
#include "common/batch/batch.h"

#include <stdlib.h>

#include "common/base/numeric.h"
#include "common/batch/batch_layout.h"

#define KEEP_VIEW_BYTES ((size_t) 1 << 20)

/* The next part of the batch, or NULL if it is not all there. */
static const void *
take(KsReader *in, uint64_t bytes)
{
	const char *start = in->rest.data;

	if (in->failed || bytes > in->rest.length || ks_batch_padded(bytes) > in->rest.length)
	{
		in->failed = true;
		return NULL;
	}
	in->rest.data += ks_batch_padded(bytes);
	in->rest.length -= ks_batch_padded(bytes);
	return start;
}

static bool
take_column(KsReader *in, const KsField *field, KsColumn *column)
{
	const KsColumnHeader *header = take(in, sizeof(KsColumnHeader));

	if (header == NULL || header->kind != field->kind ||
		(!header->has_validity && ks_validity_required(field->kind, field->span)))
		return false;

	*column = (KsColumn){.nrows = header->nrows, .values_bytes = header->values_bytes};
	if (header->has_validity)
		column->validity = take(in, ks_validity_bytes(column->nrows));
	if (ks_kind_has_offsets(field->kind))
		column->offsets = take(in, ((uint64_t) column->nrows + 1) * sizeof(uint32_t));
	column->values = take(in, header->values_bytes);
	return !in->failed;
}

/* Do the offsets rise from zero to "total", without ever falling? */
static bool
offsets_cover(const KsColumn *column, uint64_t total)
{
	bool descends = false;

	for (uint32_t row = 0; row < column->nrows; row++)
		descends |= column->offsets[row + 1] < column->offsets[row];
	return !descends && column->offsets[0] == 0 && column->offsets[column->nrows] == total;
}

static bool
dimensions_fit(const KsDimensions *dimensions, const KsColumn *column)
{
	uint64_t product = 1;

	if (dimensions->row >= column->nrows || dimensions->count < 2 ||
		dimensions->count > KS_MAX_DIMENSIONS)
		return false;
	for (uint32_t i = 0; i < dimensions->count; i++)
	{
		product *= dimensions->lengths[i];
		if (product == 0 || product > UINT32_MAX)
			return false;
	}
	return product == column->offsets[dimensions->row + 1] - column->offsets[dimensions->row];
}

/* Do the offsets fit the elements' column, and the dimensions the offsets? */
static bool
array_is_valid(const KsColumn *column)
{
	const KsDimensions *dimensions = (const void *) column->values;

	if (!offsets_cover(column, column[1].nrows) || column->values_bytes % sizeof(KsDimensions) != 0)
		return false;
	for (size_t i = 0; i < column->values_bytes / sizeof(KsDimensions); i++)
	{
		if (!dimensions_fit(&dimensions[i], column) ||
			(i > 0 && dimensions[i].row <= dimensions[i - 1].row))
			return false;
	}
	return true;
}

/* Do these siblings, which take up "count" fields, have "nrows" values each? */
static bool
siblings_have_rows(const KsField *fields, const KsColumn *columns, uint32_t count, uint32_t nrows)
{
	for (uint32_t i = 0; i < count; i += fields[i].span)
	{
		if (columns[i].nrows != nrows)
			return false;
	}
	return true;
}

static bool
times_are_valid(const KsColumn *column)
{
	for (uint32_t row = 0; row < column->nrows; row++)
	{
		if (KS_COLUMN_VALUE(column, uint64_t, row) > KS_DAY_US)
			return false;
	}
	return true;
}

/* A numeric must be well formed, and a float must have its text after it. */
static bool
numbers_are_valid(KsKind kind, const KsColumn *column)
{
	size_t float_bytes = kind == KS_KIND_FLOAT32 ? sizeof(float) : sizeof(double);

	for (uint32_t row = 0; row < column->nrows; row++)
	{
		KsBytes value = ks_column_bytes(column, row);

		if (ks_column_is_null(column, row))
			continue;
		if (kind == KS_KIND_NUMERIC ? !ks_numeric_is_valid(value) : value.length <= float_bytes)
			return false;
	}
	return true;
}

static bool
column_is_valid(const KsField *field, const KsColumn *column)
{
	switch (field->kind)
	{
		case KS_KIND_ARRAY:
			return array_is_valid(column);
		case KS_KIND_STRUCT:
			return column->values_bytes == 0 &&
				   siblings_have_rows(field + 1, column + 1, field->span - 1, column->nrows);
		case KS_KIND_FLOAT32:
		case KS_KIND_FLOAT64:
		case KS_KIND_NUMERIC:
			return offsets_cover(column, column->values_bytes) &&
				   numbers_are_valid(field->kind, column);
		case KS_KIND_BYTES:
		case KS_KIND_TEXT:
		case KS_KIND_JSON:
			return offsets_cover(column, column->values_bytes);
		default:
			return column->values_bytes == (uint64_t) column->nrows * ks_kind_width(field->kind) &&
				   (field->kind != KS_KIND_TIME || times_are_valid(column));
	}
}

/* Find all of a chunk's columns before checking any, since nested ones are checked together. */
static bool
take_columns(KsReader *in, const KsSchema *schema, KsColumn *columns, uint32_t nrows)
{
	for (uint32_t i = 0; i < schema->nfields; i++)
	{
		if (!take_column(in, &schema->fields[i], &columns[i]))
			return false;
	}
	for (uint32_t i = 0; i < schema->nfields; i++)
	{
		if (!column_is_valid(&schema->fields[i], &columns[i]))
			return false;
	}
	return siblings_have_rows(schema->fields, columns, schema->nfields, nrows);
}

/* Room for part of the view, in memory that is kept from batch to batch. */
static void *
view_memory(KsBuffer *memory, size_t bytes)
{
	if (memory->data == NULL)
		ks_buffer_init(memory);
	ks_buffer_reset(memory, KEEP_VIEW_BYTES);
	return ks_buffer_reserve(memory, bytes);
}

/* Point the view at each chunk.  Returns what is wrong, or NULL. */
static const char *
take_chunks(KsBatch *batch, KsReader *in, uint32_t ncolumns, KsSchema *const *schemas,
			uint32_t nschemas)
{
	KsChunk *chunks = view_memory(&batch->chunk_memory, batch->nchunks * sizeof(KsChunk));
	KsColumn *columns = view_memory(&batch->column_memory, ncolumns * sizeof(KsColumn));

	batch->chunks = chunks;
	for (uint32_t i = 0; i < batch->nchunks; i++)
	{
		const KsChunkHeader *header = take(in, sizeof(KsChunkHeader));
		const KsSchema *schema;

		if (header == NULL)
			return "a chunk is missing";
		schema = header->schema_id < nschemas ? schemas[header->schema_id] : NULL;
		if (schema == NULL)
			return "a chunk has an unknown schema";
		if (schema->nfields > ncolumns || !take_columns(in, schema, columns, header->nrows))
			return "a chunk does not match its schema";
		chunks[i] = (KsChunk){header->schema_id, header->nrows, columns};
		columns += schema->nfields;
		ncolumns -= schema->nfields;
	}
	return ncolumns == 0 && ks_reader_done(in) ? NULL : "it does not end with its last chunk";
}

/* The first pass.  Returns what is wrong, or NULL. */
static const char *
take_batch(KsBatch *batch, KsBytes bytes, KsSchema *const *schemas, uint32_t nschemas)
{
	KsReader in = ks_reader(bytes);
	const KsBatchHeader *header;

	if ((uintptr_t) bytes.data % KS_BATCH_ALIGNMENT != 0)
		return "it is not aligned";
	header = take(&in, sizeof(KsBatchHeader));
	if (header == NULL)
		return "it has no header";

	batch->ntransactions = header->ntransactions;
	batch->nchanges = header->nchanges;
	batch->nchunks = header->nchunks;
	batch->position = header->position;
	batch->transactions = take(&in, (uint64_t) batch->ntransactions * sizeof(KsTransaction));
	batch->changes = take(&in, (uint64_t) batch->nchanges * sizeof(KsChange));
	batch->nunavailable = header->nunavailable;
	batch->unavailable = take(&in, batch->nunavailable * sizeof(uint32_t));
	batch->nbad_records = header->nbad_records;
	batch->bad_records = take(&in, batch->nbad_records * sizeof(KsBadRecord));
	batch->origins = (KsBytes){take(&in, header->origins_bytes), header->origins_bytes};
	if (in.failed || batch->nunavailable > UINT32_MAX || batch->nbad_records > batch->nchanges ||
		batch->nchunks > in.rest.length / sizeof(KsChunkHeader) ||
		header->ncolumns > in.rest.length / sizeof(KsColumnHeader))
		return "it is shorter than its header says";
	return take_chunks(batch, &in, header->ncolumns, schemas, nschemas);
}

static bool
unavailable_are_valid(const KsBatch *batch, const KsChange *change, const KsSchema *schema)
{
	if ((uint64_t) change->first_unavailable + change->nunavailable > batch->nunavailable)
		return false;
	for (uint32_t i = 0; i < change->nunavailable; i++)
	{
		if (batch->unavailable[change->first_unavailable + i] >= schema->nfields)
			return false;
	}
	return true;
}

static bool
changes_are_valid(const KsBatch *batch, KsSchema *const *schemas)
{
	for (uint32_t i = 0; i < batch->nchanges; i++)
	{
		const KsChange *change = &batch->changes[i];
		const KsChunk *chunk;

		if (change->transaction >= batch->ntransactions || change->chunk >= batch->nchunks ||
			change->operation > KS_OP_MAX)
			return false;
		chunk = &batch->chunks[change->chunk];
		if (change->row >= chunk->nrows ||
			(change->old_row >= chunk->nrows && change->old_row != KS_NO_ROW) ||
			!unavailable_are_valid(batch, change, schemas[chunk->schema_id]))
			return false;
	}
	return true;
}

static bool
is_terminated(const char *text)
{
	return memchr(text, '\0', KS_ERROR_TEXT_BYTES) != NULL;
}

static bool
bad_records_are_valid(const KsBatch *batch)
{
	for (uint64_t i = 0; i < batch->nbad_records; i++)
	{
		const KsBadRecord *bad = &batch->bad_records[i];

		if (bad->change >= batch->nchanges || (i > 0 && bad->change <= bad[-1].change) ||
			!ks_error_is_bad_record(&bad->reason) || !is_terminated(bad->reason.message) ||
			!is_terminated(bad->reason.detail) || !is_terminated(bad->reason.hint))
			return false;
	}
	return true;
}

static bool
origins_are_valid(const KsBatch *batch)
{
	for (uint32_t i = 0; i < batch->ntransactions; i++)
	{
		if (batch->transactions[i].origin > batch->origins.length)
			return false;
	}
	return batch->origins.length == 0 || batch->origins.data[batch->origins.length - 1] == '\0';
}

bool
ks_batch_open(KsBatch *batch, KsBytes bytes, KsSchema *const *schemas, uint32_t nschemas,
			  KsError *err)
{
	const char *problem = take_batch(batch, bytes, schemas, nschemas);

	if (problem == NULL && !changes_are_valid(batch, schemas))
		problem = "a change refers to something that is not there";
	if (problem == NULL && !bad_records_are_valid(batch))
		problem = "a bad record has no change or no reason";
	if (problem == NULL && !origins_are_valid(batch))
		problem = "a transaction's origin has no name";
	if (problem == NULL)
		return true;

	batch->ntransactions = batch->nchanges = batch->nchunks = 0;
	return ks_fail(err, KS_ERROR_INVALID, "malformed batch: %s", problem);
}

void
ks_batch_free(KsBatch *batch)
{
	ks_buffer_free(&batch->chunk_memory);
	ks_buffer_free(&batch->column_memory);
	*batch = (KsBatch){0};
}

/* For bsearch() among structs that begin with the index by which they are sorted. */
static int
compare_index(const void *index, const void *member)
{
	uint32_t wanted = *(const uint32_t *) index;
	uint32_t found = *(const uint32_t *) member;

	return (wanted > found) - (wanted < found);
}

const KsBadRecord *
ks_batch_bad_record(const KsBatch *batch, const KsChange *change)
{
	uint32_t index = (uint32_t) (change - batch->changes);

	return bsearch(&index, batch->bad_records, batch->nbad_records, sizeof(KsBadRecord),
				   compare_index);
}

const KsDimensions *
ks_column_dimensions(const KsColumn *column, uint32_t row)
{
	return bsearch(&row, column->values, column->values_bytes / sizeof(KsDimensions),
				   sizeof(KsDimensions), compare_index);
}
