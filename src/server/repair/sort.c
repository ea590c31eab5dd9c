/*
 * sort.c
 *		Passes records through the server's sort, each as a bytea.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "common/base/fields.h"
#include "server/base/compat.h"
#include "server/base/text.h"
#include "server/repair/sort.h"

struct KsSort
{
	Tuplesortstate *state;
	KsBuffer added;
	bytea *taken; /* NULL until it is sorted */
};

KsSort *
ks_sort_begin(int memory_kb)
{
	KsSort *sort = palloc0(sizeof(KsSort));

	PrepareTempTablespaces();
	sort->state =
		tuplesort_begin_datum(BYTEAOID, lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr,
							  InvalidOid, false, memory_kb, NULL, TUPLESORT_NONE);
	ks_buffer_init(&sort->added);
	return sort;
}

void
ks_sort_add(KsSort *sort, KsBytes record)
{
	KsBuffer *added = &sort->added;

	added->length = 0;
	ks_put_u32(added, 0); /* room for the header of the bytea */
	ks_buffer_append(added, record.data, record.length);
	SET_VARSIZE(added->data, added->length);
	tuplesort_putdatum(sort->state, PointerGetDatum(added->data), false);
}

bool
ks_sort_next(KsSort *sort, KsBytes *record)
{
	Datum datum;
	bool is_null;

	CHECK_FOR_INTERRUPTS();
	if (sort->taken == NULL)
		tuplesort_performsort(sort->state);
	else
		pfree(sort->taken);
	if (!ks_tuplesort_next_datum(sort->state, &datum, &is_null))
	{
		tuplesort_end(sort->state);
		return false;
	}
	sort->taken = (bytea *) DatumGetPointer(datum);
	*record = ks_bytea_bytes(sort->taken);
	return true;
}
