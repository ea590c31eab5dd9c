/*
 * wal_request.h
 *		Sends a backend's request to a sink's worker through the WAL, and reads it there.
 */
#ifndef KS_CATALOG_WAL_REQUEST_H
#define KS_CATALOG_WAL_REQUEST_H

#include "access/htup.h"
#include "utils/relcache.h"
#include "utils/uuid.h"

#include "common/ipc/wal_request.h"

/* Where one version of a row is.  This is part of the stored format of a WAL request. */
typedef struct KsRowAddress
{
	Oid leaf;
	Oid filenode;
	BlockNumber block;
	uint32 offset;
} KsRowAddress;

/* Is it the application's own, which no repair could make again? */
static inline bool
ks_wal_request_is_emitted(const KsWalRequest *request)
{
	return request->kind == KS_WAL_REQUEST_MESSAGE || request->kind == KS_WAL_REQUEST_OFFSET;
}

/* The request commits or rolls back with the caller's transaction.  Checks no privileges. */
extern void ks_wal_request_post(const pg_uuid_t *sink_id, const KsWalRequest *request);

/* Wait for ks_wal_request_lock_out().  Call this before checking that the sink has a slot. */
extern void ks_wal_request_lock(void);

/* Wait for the transactions that have made requests, and hold off others until this one ends. */
extern void ks_wal_request_lock_out(void);

/*
 * Is this decoded insert, into any stored relation, a request for this sink?  If so, sets
 * *contents to its encoded form, into which *request points.
 */
extern bool ks_wal_request_from_tuple(const pg_uuid_t *sink_id, Relation relation, HeapTuple tuple,
									  KsWalRequest *request, KsBytes *contents);

#endif
