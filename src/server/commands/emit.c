/*
 * emit.c
 *		emit() and commit_offsets(), which applications call in their own transactions.
 *
 * Each writes a WAL request, which the worker carries out in commit order.  They may be called for
 * every row, so a backend keeps the definitions that it has used, until an invalidation says that
 * one has changed.  Privileges and the slot are checked at every call.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "common/options/topic_name.h"
#include "server/base/text.h"
#include "server/catalog/state.h"
#include "server/commands/emit.h"
#include "server/control/copy_check.h"
#include "server/slot/give_up.h"
#include "server/slot/identity.h"
#include "server/slot/slot.h"

/* The most that Kafka's batch header and record framing add to a message. */
#define FRAMING_BYTES 100
#define MAX_GROUP_BYTES 32767

/* A sink to write through. */
typedef struct Target
{
	KsSinkDef *sink;
	KsState *state;
} Target;

static struct
{
	MemoryContext context;
	Oid definitions; /* the table whose invalidation empties this */
	bool is_outdated;
	List *targets;
} cache;

static void
invalidate(Datum arg, Oid relid)
{
	cache.is_outdated |= !OidIsValid(relid) || relid == cache.definitions;
}

/*
 * Load a sink, and cache it if it has started.  No invalidation announces a start, so one that has
 * not is loaded again at each call.
 */
static Target
load_target(const char *name)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink definition", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Target *target = palloc(sizeof(Target));

	if ((target->sink = ks_definition_load_part_by_name(name, NIL)) == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("sink \"%s\" does not exist", name)));
	target->state = ks_state_load(&target->sink->id);
	if (target->state != NULL && target->state->start_snapshot != NULL)
	{
		target->sink->options.progress_topic = target->state->progress_topic;
		MemoryContextSetParent(context, cache.context);
		MemoryContextSwitchTo(cache.context);
		cache.targets = lappend(cache.targets, target);
	}
	MemoryContextSwitchTo(caller);
	return *target;
}

/* From the cache, which is emptied first if any definition has changed. */
static Target
find_target(const char *name)
{
	ListCell *cell;

	if (cache.context == NULL)
	{
		cache.context =
			AllocSetContextCreate(TopMemoryContext, "kafka_sink emit", ALLOCSET_SMALL_SIZES);
		cache.is_outdated = true;
		CacheRegisterRelcacheCallback(invalidate, (Datum) 0);
	}
	ks_wal_request_lock();
	AcceptInvalidationMessages();
	if (cache.is_outdated)
	{
		cache.targets = NIL;
		MemoryContextReset(cache.context);
		cache.definitions = ks_definition_table();
		cache.is_outdated = false;
	}

	foreach(cell, cache.targets)
	{
		if (strcmp(((Target *) lfirst(cell))->sink->name, name) == 0)
			return *(Target *) lfirst(cell);
	}
	return load_target(name);
}

const KsSinkDef *
ks_emit_find_sink(const char *name)
{
	Target target = find_target(name);
	const KsSinkDef *sink = target.sink;
	const KsState *state = target.state;
	const KsNameList *roles = &sink->options.emit_roles;
	bool is_allowed = has_privs_of_role(GetUserId(), sink->owner);
	KsSlotInfo slot;

	for (int i = 0; i < roles->count && !is_allowed; i++)
	{
		Oid role = get_role_oid(ks_string_from_utf8(roles->names[i]), true);

		is_allowed = OidIsValid(role) && has_privs_of_role(GetUserId(), role);
	}
	if (!is_allowed)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied to write through sink \"%s\"", sink->name),
						errhint("The sink's owner can add the role to option \"emit.roles\".")));

	/* With no slot to keep the WAL, the message would be lost. */
	ks_state_refuse_if_suspended(state);
	if (state != NULL && state->start_snapshot == NULL && state->sent_limit != InvalidXLogRecPtr)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("sink \"%s\" has given up its replication slot, and has not started again yet",
					sink->name),
			 errdetail("It starts once the transactions that have written so far have ended."),
			 errhint("Roll back, and try again.")));
	if (state != NULL && state->start_snapshot == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("sink \"%s\" has not started yet", sink->name),
			 errdetail(
				 "A sink that is created in a transaction that has written starts after its commit."),
			 errhint("Commit, and wait with SELECT kafka_sink.flush(%s);",
					 quote_literal_cstr(sink->name))));
	if (state == NULL || state->database_oid != MyDatabaseId ||
		state->system_identifier != GetSystemIdentifier() ||
		!ks_slot_inspect(state->slot_name, &slot) || ks_give_up_is_slot_lost(state, &slot))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("sink \"%s\" has no replication slot to keep the message", sink->name),
				 errhint("%s", ks_copy_check_hint(sink, state, ks_identity_resync_hint(sink)))));
	return sink;
}

void
ks_emit_require_within_limit(const KsSinkDef *sink, int64 bytes)
{
	if (bytes > sink->options.table_defaults.row_max_bytes)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("message is too large for sink \"%s\"", sink->name),
						errdetail("It takes at least %lld bytes, and the limit is %d.",
								  (long long) bytes, sink->options.table_defaults.row_max_bytes),
						errhint("Raise the sink's option \"row.max.bytes\".")));
}

void
ks_emit_message(const KsSinkDef *sink, const KsWalRequest *request)
{
	const char *refusal = ks_options_refuse_topic(&sink->options, request->topic);
	int64 bytes = (int64) (request->key.length + request->value.length + request->headers.length) +
				  FRAMING_BYTES;
	int64 limit = ks_options_emit_limit_bytes(&sink->options);

	if (refusal != NULL)
		ereport(ERROR,
				(errcode(ks_topic_fault(request->topic, false) ? ERRCODE_INVALID_PARAMETER_VALUE
															   : ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("sink \"%s\" cannot write to topic \"%s\"", sink->name, request->topic),
				 errdetail_internal("%s", refusal)));
	ks_emit_require_within_limit(sink, bytes - FRAMING_BYTES);
	if (bytes > limit)
		ereport(
			ERROR,
			(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			 errmsg("message is too large for sink \"%s\"", sink->name),
			 errdetail("It takes up to %lld bytes, and the limit is %lld.", (long long) bytes,
					   (long long) limit),
			 errhint(
				 "If the topic takes larger messages, raise the sink's option \"message.max.bytes\".")));
	ks_wal_request_post(&sink->id, request);
}

void
ks_emit_offset(const KsSinkDef *sink, const KsWalRequest *request)
{
	const char *fault = ks_topic_fault(request->topic, false);

	if (sink->options.guarantee != KS_EXACTLY_ONCE)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("sink \"%s\" has no Kafka transactions to commit offsets in", sink->name),
				 errhint("Set its option \"delivery.guarantee\" to exactly-once.")));
	if (request->key.length == 0 || request->key.length > MAX_GROUP_BYTES)
		fault = "A group's id has between 1 and " CppAsString2(MAX_GROUP_BYTES) " bytes.";
	if (request->partition < 0 || (int64) request->number < 0)
		fault = "Neither a partition nor an offset can be negative.";
	if (fault != NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid offset to commit"), errdetail_internal("%s", fault)));
	ks_wal_request_post(&sink->id, request);
}
