/*
 * registered.c
 *		Holds the writer's reports of registered schemas, which arrive while we decode.
 *
 * They only feed kafka_sink.schemas.  So one that a crash or the limit on memory loses costs
 * no row, and is made again if more rows of its version follow.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "server/catalog/version.h"
#include "server/worker/registered.h"
#include "server/worker/worker.h"

#define MAX_PENDING_BYTES ((size_t) 64 << 20)

static List *pending; /* of KsRegistered, each followed by the payload that it points into */
static size_t pending_bytes;

bool
ks_registered_take(KsBytes payload)
{
	size_t bytes = sizeof(KsRegistered) + payload.length;
	KsRegistered *kept;
	MemoryContext caller;

	if (!ks_decode_registered(payload, &(KsRegistered){0}))
		return false;
	if (bytes > MAX_PENDING_BYTES - pending_bytes)
		return true;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	kept = palloc(bytes);
	payload.data = memcpy(kept + 1, payload.data, payload.length);
	(void) ks_decode_registered(payload, kept);
	pending = lappend(pending, kept);
	pending_bytes += bytes;
	MemoryContextSwitchTo(caller);
	return true;
}

bool
ks_registered_are_pending(void)
{
	return pending != NIL;
}

void
ks_registered_write(void)
{
	ListCell *cell;

	foreach(cell, pending)
		ks_version_set_registered(&ks_worker.state->sink_id, lfirst(cell));
}

void
ks_registered_forget(void)
{
	list_free_deep(pending);
	pending = NIL;
	pending_bytes = 0;
}
