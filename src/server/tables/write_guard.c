/*
 * write_guard.c
 *		The triggers that stand on a sink's leaves between prepare_upgrade() and finish_upgrade().
 *
 * A hook would not do.  The new cluster may well be started without the library preloaded, whereas
 * pg_upgrade takes triggers along.  And only a row trigger fires for a subscription's changes, and
 * for a row that comes by way of a parent.  At any other time there is no trigger, and so no cost.
 *
 * A dump or a copy of the database has the triggers but no suspended sink, so there they let all
 * through.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_trigger.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "server/catalog/access.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/search.h"
#include "server/catalog/state.h"
#include "server/tables/write_guard.h"

#define FUNCTION_NAME "guard_upgrade"

#define GUARDS \
	"SELECT oid FROM pg_trigger WHERE tgfoid = (SELECT to_regproc('kafka_sink." FUNCTION_NAME "'))"

/* Partitioned tables have no rows, and only DDL changes a materialized view. */
static List *
leaves_to_guard(const KsTableDef *table)
{
	List *leaves = table->dropped ? NIL : ks_inheritance_leaves(table);
	ListCell *cell;

	foreach(cell, leaves)
	{
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_RELATION)
			leaves = foreach_delete_current(leaves, cell);
	}
	return leaves;
}

static bool
is_guarded(Oid leaf)
{
	return ks_catalog_execute(GUARDS " AND tgrelid = $1 AND tgenabled = 'A'",
							  KS_PARAMS(ks_oid_param(leaf))) >= 2;
}

/* It fires whatever session_replication_role is, and replaces any that a dump has brought. */
static void
create_trigger(Oid leaf, const char *name, int16 events)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);

	statement->replace = true;
	statement->trigname = pstrdup(name);
	statement->relation =
		makeRangeVar(get_namespace_name(get_rel_namespace(leaf)), get_rel_name(leaf), -1);
	statement->funcname =
		list_make2(makeString(pstrdup("kafka_sink")), makeString(pstrdup(FUNCTION_NAME)));
	statement->row = events != TRIGGER_TYPE_TRUNCATE;
	statement->timing = TRIGGER_TYPE_BEFORE;
	statement->events = events;
	(void) CreateTriggerFiringOn(statement, NULL, leaf, InvalidOid, InvalidOid, InvalidOid,
								 InvalidOid, InvalidOid, NULL, false, false, TRIGGER_FIRES_ALWAYS);
	CommandCounterIncrement();
}

void
ks_write_guard_add(const KsTableDef *table)
{
	ListCell *cell;

	foreach(cell, leaves_to_guard(table))
	{
		create_trigger(lfirst_oid(cell), "kafka_sink_upgrade",
					   TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE);
		create_trigger(lfirst_oid(cell), "kafka_sink_upgrade_truncate", TRIGGER_TYPE_TRUNCATE);
	}
}

bool
ks_write_guard_is_intact(const KsTableDef *table)
{
	ListCell *cell;

	foreach(cell, leaves_to_guard(table))
	{
		if (!is_guarded(lfirst_oid(cell)))
			return false;
	}
	return true;
}

void
ks_write_guard_lift(void)
{
	ListCell *cell;

	foreach(cell,
			ks_state_any_is_suspended() ? NIL : ks_catalog_oids(GUARDS " ORDER BY tgrelid", NULL))
		performDeletion(&(ObjectAddress){TriggerRelationId, lfirst_oid(cell), 0}, DROP_RESTRICT,
						PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}

HeapTuple
ks_write_guard_fire(const TriggerData *trigger)
{
	if (ks_state_any_is_suspended())
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot change table \"%s\" while sinks are suspended for pg_upgrade",
						RelationGetRelationName(trigger->tg_relation)),
				 errdetail("No replication slot would keep the change for Kafka."),
				 errhint(KS_SUSPENDED_HINT)));
	return TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple
													  : trigger->tg_trigtuple;
}

void
ks_write_guard_refuse_ddl(const List *relids)
{
	List *tables = ks_inheritance_with_ancestors(relids);
	ListCell *cell;

	if (!ks_search_any_definition(tables) || !ks_state_any_is_suspended())
		return;
	foreach(cell, ks_search_by_tables(tables))
		ks_state_refuse_if_suspended(ks_state_load(&((KsSinkDef *) lfirst(cell))->id));
}
