/*
 * timescale.c
 *		Recognizes the chunks of TimescaleDB, and reads compressed ones.
 *
 * This uses a public view, plain queries, names and markers in the WAL, and none of TimescaleDB's
 * own catalog.
 */
#include "postgres.h"

#include "access/tupconvert.h"
#include "catalog/pg_inherits.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "server/catalog/access.h"
#include "server/catalog/inheritance.h"
#include "server/decode/timescale.h"

#define ROWS_PER_FETCH 100

static char *
qualified_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

static bool
is_installed(void)
{
	return OidIsValid(get_extension_oid("timescaledb", true));
}

bool
ks_timescale_may_be_chunk(Oid relid)
{
	return ks_inheritance_is_child(relid) && is_installed();
}

bool
ks_timescale_is_compressed(Oid relid)
{
	return ks_timescale_may_be_chunk(relid) &&
		   ks_catalog_execute("SELECT FROM timescaledb_information.chunks"
							  " WHERE chunk_schema = $1::name AND chunk_name = $2::name"
							  "   AND is_compressed",
							  KS_PARAMS(ks_text_param(get_namespace_name(get_rel_namespace(relid))),
										ks_text_param(get_rel_name(relid)))) > 0;
}

void
ks_timescale_require_uncompressed(Oid relid)
{
	if (ks_timescale_is_compressed(relid))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot send the existing rows of compressed chunk %s", qualified_name(relid)),
			 errhint("Run SELECT decompress_chunk(%s); and leave it so until they are sent.  "
					 "Or start the table with option \"snapshot\" set to never.",
					 quote_literal_cstr(qualified_name(relid)))));
}

void
ks_timescale_read(Relation chunk, void (*visit)(HeapTuple tuple, void *context), void *context)
{
	MemoryContext caller = CurrentMemoryContext;
	TupleConversionMap *map;
	Portal cursor;

	/* With ONLY, the query would see just the heap. */
	SPI_connect();
	cursor = SPI_cursor_open_with_args(
		NULL, psprintf("SELECT * FROM %s", qualified_name(RelationGetRelid(chunk))), 0, NULL, NULL,
		NULL, true, 0);
	map = convert_tuples_by_name(cursor->tupDesc, RelationGetDescr(chunk));
	for (SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH); SPI_processed > 0;
		 SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH))
	{
		SPITupleTable *rows = SPI_tuptable;

		for (uint64 i = 0; i < rows->numvals; i++)
		{
			MemoryContext spi = MemoryContextSwitchTo(rows->tuptabcxt);
			HeapTuple tuple = map ? execute_attr_map_tuple(rows->vals[i], map) : rows->vals[i];

			ItemPointerSetInvalid(&tuple->t_self);
			MemoryContextSwitchTo(caller);
			visit(tuple, context);
			MemoryContextSwitchTo(spi);
		}
		SPI_freetuptable(rows);
	}
	SPI_cursor_close(cursor);
	SPI_finish();
}

/* This may be asked of each change of another table, so the name goes first. */
bool
ks_timescale_holds_compressed(const FormData_pg_class *form)
{
	const char *name = NameStr(form->relname);

	return (strncmp(name, "compress_hyper_", strlen("compress_hyper_")) == 0 ||
			strncmp(name, "_hyper_", strlen("_hyper_")) == 0) &&
		   get_attnum(form->oid, "_ts_meta_count") != InvalidAttrNumber && is_installed();
}

bool
ks_timescale_has_columns_of(Oid relid, Oid table)
{
	const char *name;

	if (get_rel_relkind(table) != RELKIND_RELATION || !has_subclass(table))
		return false;
	for (AttrNumber number = 1; (name = get_attname(table, number, true)) != NULL; number++)
	{
		if (OidIsValid(get_atttype(table, number)) && get_attnum(relid, name) == InvalidAttrNumber)
			return false;
	}
	return true;
}

int
ks_timescale_move_step(const char *prefix)
{
	if (strcmp(prefix, "::timescaledb-compression-start") == 0 ||
		strcmp(prefix, "::timescaledb-decompression-start") == 0)
		return 1;
	if (strcmp(prefix, "::timescaledb-compression-end") == 0 ||
		strcmp(prefix, "::timescaledb-decompression-end") == 0)
		return -1;
	return 0;
}
