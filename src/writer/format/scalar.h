/*
 * scalar.h
 *		Reads and prints single values of a column, for all formats.  No function takes a null.
 */
#ifndef KS_FORMAT_SCALAR_H
#define KS_FORMAT_SCALAR_H

#include "common/base/unicode.h"
#include "common/batch/batch.h"
#include "writer/format/fault.h"

/* Append the text that JSON has for any kind but ARRAY and STRUCT, without quotes or escapes. */
extern const KsFault *ks_append_plain(KsBuffer *out, const KsField *field, const KsColumn *column,
									  uint32_t row);

/* Put all of "out" from "start" on in double quotes, with "escape" before each quote and escape. */
extern void ks_quote_from(KsBuffer *out, size_t start, char escape);

/* Append a BYTES, TEXT or JSON value, byte for byte. */
static inline const KsFault *
ks_append_stored(KsBuffer *out, KsKind kind, const KsColumn *column, uint32_t row)
{
	KsBytes bytes = ks_column_bytes(column, row);

	if (kind != KS_KIND_BYTES)
		return ks_append_utf8(out, bytes) ? NULL : &ks_fault_not_utf8;
	ks_buffer_append(out, bytes.data, bytes.length);
	return NULL;
}

/* The value of an INT16, INT32, INT64 or OID. */
static inline int64_t
ks_integer_value(KsKind kind, const KsColumn *column, uint32_t row)
{
	if (kind == KS_KIND_INT64)
		return KS_COLUMN_VALUE(column, int64_t, row);
	if (kind == KS_KIND_OID)
		return KS_COLUMN_VALUE(column, uint32_t, row);
	return kind == KS_KIND_INT32 ? KS_COLUMN_VALUE(column, int32_t, row)
								 : KS_COLUMN_VALUE(column, int16_t, row);
}

/*
 * Count a date or a timestamp from 1970 instead of 2000.  The type's extremes, -most - 1 and
 * "most", stand for the infinities, so they stay as they are and no finite value may become one.
 */
static inline bool
ks_count_from_1970(int64_t *value, int64_t offset, int64_t most)
{
	if (__builtin_expect(*value >= most - offset || *value == -most - 1, 0))
		return *value == most || *value == -most - 1;
	*value += offset;
	return true;
}

/* A DATE in days since 1970.  False if those do not fit in 32 bits. */
static inline bool
ks_epoch_days(const KsColumn *column, uint32_t row, int64_t *days)
{
	*days = KS_COLUMN_VALUE(column, int32_t, row);
	return ks_count_from_1970(days, KS_1970_TO_2000_DAYS, INT32_MAX);
}

/* A timestamp in microseconds since 1970.  False if those do not fit in 64 bits. */
static inline bool
ks_epoch_us(const KsColumn *column, uint32_t row, int64_t *us)
{
	*us = KS_COLUMN_VALUE(column, int64_t, row);
	return ks_count_from_1970(us, KS_1970_TO_2000_US, INT64_MAX);
}

/* A timestamp in milliseconds since 1970, rounded down.  The infinities stay the extremes. */
static inline int64_t
ks_epoch_ms(const KsColumn *column, uint32_t row)
{
	int64_t us = KS_COLUMN_VALUE(column, int64_t, row);

	if (us == INT64_MIN || us == INT64_MAX)
		return us;
	return ks_to_unix_ms(us);
}

/* The value of a FLOAT32 or a FLOAT64. */
static inline double
ks_float_value(KsKind kind, const KsColumn *column, uint32_t row)
{
	const char *bits = ks_column_bytes(column, row).data;
	float narrow;
	double wide;

	if (kind == KS_KIND_FLOAT32)
	{
		memcpy(&narrow, bits, sizeof(narrow));
		return narrow;
	}
	memcpy(&wide, bits, sizeof(wide));
	return wide;
}

/* Its shortest text, which follows its bits.  Only a conversion's result may have none. */
static inline KsBytes
ks_float_text(KsKind kind, const KsColumn *column, uint32_t row)
{
	KsBytes value = ks_column_bytes(column, row);
	size_t width = kind == KS_KIND_FLOAT32 ? sizeof(float) : sizeof(double);

	return (KsBytes){value.data + width, value.length - width};
}

#endif
