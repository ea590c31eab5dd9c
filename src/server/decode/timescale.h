/*
 * timescale.h
 *		Allows for TimescaleDB, whose hypertables keep their rows in heirs that it calls chunks.
 *
 * Compression moves a chunk's rows out of its heap, to where only a query finds them.  That must
 * be taken neither for a delete nor for an empty table.
 */
#ifndef KS_TIMESCALE_H
#define KS_TIMESCALE_H

#include "access/htup.h"
#include "utils/relcache.h"

/* Is TimescaleDB installed, and this an heir?  Works with historic catalogs too. */
extern bool ks_timescale_may_be_chunk(Oid relid);

/* Is it a chunk with compressed rows? */
extern bool ks_timescale_is_compressed(Oid relid);

/* Raise an error if so, for one who is about to send all its rows from its heap. */
extern void ks_timescale_require_uncompressed(Oid relid);

/*
 * Call "visit" for each row of a compressed chunk, as the active snapshot and the current user see
 * it.  The tuples are laid out as the chunk's own, and have no address.
 */
extern void ks_timescale_read(Relation chunk, void (*visit)(HeapTuple tuple, void *context),
							  void *context);

/*
 * Does the relation hold a chunk's compressed rows, and could they be this table's?  Only its
 * columns can tell, with historic catalogs and in any version of TimescaleDB.
 */
extern bool ks_timescale_holds_batches(Relation relation);
extern bool ks_timescale_batches_fit(Oid relid, Oid table);

/*
 * Logical messages mark where in a transaction TimescaleDB moves rows.  Given a message's prefix,
 * returns the new count of moves that are under way.
 */
extern int ks_timescale_count_moves(int moves, const char *prefix);

#endif
