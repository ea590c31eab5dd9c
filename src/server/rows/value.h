/*
 * value.h
 *		Appends one datum to a column of a batch, and tells how large it is before memory is spent.
 */
#ifndef KS_ROWS_VALUE_H
#define KS_ROWS_VALUE_H

#include "access/detoast.h"
#include "utils/uuid.h"

#include "common/batch/chunk_builder.h"
#include "server/base/compat.h"
#include "server/rows/field.h"

#define KS_APPEND_FIXED(column, type, value) \
	ks_column_append_fixed(column, &(type){value}, sizeof(type))

/* The part of ks_value_append() for the kinds that have no fixed size. */
extern bool ks_value_append_variable(const KsFieldReader *reader, KsColumnBuilder *column,
									 Datum value, int64 *room_bytes);

/*
 * Append the value, and all that is nested in it.  The size of a value of variable length is taken
 * from *room_bytes, and the result is false as soon as that is known not to suffice.  That, or an
 * error, leaves the column half written.  May leak into the current memory context.
 */
static pg_attribute_always_inline bool
ks_value_append(const KsFieldReader *reader, KsColumnBuilder *column, Datum value, bool isnull,
				int64 *room_bytes)
{
	if (isnull)
	{
		ks_column_append_null(column);
		return true;
	}
	switch (reader->kind)
	{
		case KS_KIND_BOOL:
			KS_APPEND_FIXED(column, uint8, DatumGetBool(value));
			break;
		case KS_KIND_INT16:
			KS_APPEND_FIXED(column, int16, DatumGetInt16(value));
			break;
		case KS_KIND_INT32:
		case KS_KIND_OID:
		case KS_KIND_DATE:
			KS_APPEND_FIXED(column, int32, DatumGetInt32(value));
			break;
		case KS_KIND_INT64:
		case KS_KIND_MONEY:
		case KS_KIND_TIME:
		case KS_KIND_TIMESTAMP:
		case KS_KIND_TIMESTAMPTZ:
			KS_APPEND_FIXED(column, int64, DatumGetInt64(value));
			break;
		case KS_KIND_UUID:
			ks_column_append_fixed(column, DatumGetUUIDP(value)->data, UUID_LEN);
			break;
		default:
			return ks_value_append_variable(reader, column, value, room_bytes);
	}
	return true;
}

/* The length of a varlena's data once it is detoasted.  Reads nothing that is out of line. */
static inline int64
ks_value_detoasted_bytes(Datum value)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);

	if (VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored))
		return (int64) toast_raw_datum_size(value) - VARHDRSZ;
	return VARSIZE_ANY_EXHDR(stored);
}

/*
 * A length that the value's text is sure to reach; 0 for most types.  It is close for those whose
 * text can be many times their stored form.  May leak into the current memory context.
 */
extern int64 ks_value_least_text_bytes(Oid type, Datum value);

#endif
