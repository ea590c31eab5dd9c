/*
 * timescale.h
 *		Allows for TimescaleDB, whose hypertables keep their rows in child tables called chunks.
 *
 * Compression moves a chunk's rows out of its heap, to where only a query finds them.  That must be
 * taken neither for a delete nor for an empty table.
 */
#ifndef KS_DECODE_TIMESCALE_H
#define KS_DECODE_TIMESCALE_H

#include "access/htup.h"
#include "catalog/pg_class.h"
#include "utils/relcache.h"

/* Is TimescaleDB installed, and this a child table?  Works while decoding too. */
extern bool ks_timescale_may_be_chunk(Oid relid);

/* Is it a chunk with compressed rows?  Not while decoding. */
extern bool ks_timescale_is_compressed(Oid relid);

/* Raise an error if so, for a caller that is about to send all its rows from its heap. */
extern void ks_timescale_require_uncompressed(Oid relid);

/*
 * Call "visit" for each row of a compressed chunk, as the active snapshot and the current user see
 * it.  The tuples are laid out as the chunk's own, and have no address.
 */
extern void ks_timescale_read(Relation chunk, void (*visit)(HeapTuple tuple, void *context),
							  void *context);

/* Is this a relation in which TimescaleDB keeps compressed rows?  Works while decoding too. */
extern bool ks_timescale_holds_compressed(const FormData_pg_class *form);

/*
 * Could the compressed rows in "relid" be this table's?  Only the names of the columns can tell,
 * while decoding and in any version of TimescaleDB.
 */
extern bool ks_timescale_has_columns_of(Oid relid, Oid table);

/*
 * TimescaleDB writes logical messages before and after it moves rows to compress or decompress
 * them.  Given a message's prefix, returns 1 if a move starts there, -1 if one ends, and else 0.
 */
extern int ks_timescale_move_step(const char *prefix);

#endif
