/*
 * rows.c
 *		Fills a function's tuple store.
 *
 * The library may be newer than the declarations in a database, so each column's type is
 * checked: a mismatch is an error, not a crash.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "server/api/rows.h"

struct KsRows
{
	ReturnSetInfo *result;
	Datum *values;
	bool *nulls;
	int filled;
};

KsRows *
ks_rows_begin(FunctionCallInfo fcinfo)
{
	KsRows *rows = palloc0(sizeof(KsRows));
	bool is_scalar = get_call_result_type(fcinfo, NULL, NULL) == TYPEFUNC_SCALAR;

	InitMaterializedSRF(fcinfo, is_scalar ? MAT_SRF_USE_EXPECTED_DESC : MAT_SRF_BLESS);
	rows->result = (ReturnSetInfo *) fcinfo->resultinfo;
	rows->values = palloc(rows->result->setDesc->natts * sizeof(Datum));
	rows->nulls = palloc(rows->result->setDesc->natts * sizeof(bool));
	return rows;
}

void
ks_rows_put(KsRows *rows, Oid type, Datum value, bool is_null)
{
	TupleDesc desc = rows->result->setDesc;

	if (TupleDescAttr(desc, rows->filled)->atttypid != type)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("the declaration of a kafka_sink function does not match its library"),
				 errhint("ALTER EXTENSION kafka_sink UPDATE;")));
	rows->values[rows->filled] = value;
	rows->nulls[rows->filled] = is_null;
	if (++rows->filled == desc->natts)
	{
		tuplestore_putvalues(rows->result->setResult, desc, rows->values, rows->nulls);
		rows->filled = 0;
	}
}

void
ks_rows_bool(KsRows *rows, bool value)
{
	ks_rows_put(rows, BOOLOID, BoolGetDatum(value), false);
}

void
ks_rows_int4(KsRows *rows, int32 value)
{
	ks_rows_put(rows, INT4OID, Int32GetDatum(value), false);
}

void
ks_rows_int8(KsRows *rows, uint64 value)
{
	ks_rows_put(rows, INT8OID, Int64GetDatum((int64) value), false);
}

void
ks_rows_float8(KsRows *rows, double value)
{
	ks_rows_put(rows, FLOAT8OID, Float8GetDatum(value), false);
}

void
ks_rows_text(KsRows *rows, const char *text)
{
	ks_rows_put(rows, TEXTOID, text ? CStringGetTextDatum(text) : (Datum) 0, text == NULL);
}

void
ks_rows_time(KsRows *rows, TimestampTz time)
{
	ks_rows_put(rows, TIMESTAMPTZOID, TimestampTzGetDatum(time), time == 0);
}
