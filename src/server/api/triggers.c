/*
 * triggers.c
 *		The functions that the server calls: triggers, event triggers, and our wrappers' validators.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "commands/event_trigger.h"

#include "server/base/compat.h"
#include "server/ddl/definition_ddl.h"
#include "server/ddl/event_triggers.h"
#include "server/ddl/foreign_server.h"
#include "server/ddl/storage_guard.h"
#include "server/options/accept.h"
#include "server/tables/write_guard.h"

KS_SQL_FUNCTION(ks_sql_after_alter);
KS_SQL_FUNCTION(ks_sql_after_reshape);
KS_SQL_FUNCTION(ks_sql_after_publication);
KS_SQL_FUNCTION(ks_sql_after_drop);
KS_SQL_FUNCTION(ks_sql_before_server_change);
KS_SQL_FUNCTION(ks_sql_after_server_change);
KS_SQL_FUNCTION(ks_sql_after_server_drop);
KS_SQL_FUNCTION(ks_sql_guard_upgrade);
KS_SQL_FUNCTION(ks_sql_wrapper_validator);
KS_SQL_FUNCTION(ks_sql_definition_validator);

static const Node *
statement_of(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not fired by event trigger manager");
	return ((EventTriggerData *) fcinfo->context)->parsetree;
}

Datum
ks_sql_after_alter(PG_FUNCTION_ARGS)
{
	ks_storage_guard_after_alter(statement_of(fcinfo));
	ks_event_triggers_after_alter(statement_of(fcinfo));
	PG_RETURN_VOID();
}

Datum
ks_sql_after_reshape(PG_FUNCTION_ARGS)
{
	ks_event_triggers_after_reshape(statement_of(fcinfo));
	PG_RETURN_VOID();
}

Datum
ks_sql_after_publication(PG_FUNCTION_ARGS)
{
	(void) statement_of(fcinfo);
	ks_event_triggers_after_publication();
	PG_RETURN_VOID();
}

Datum
ks_sql_after_drop(PG_FUNCTION_ARGS)
{
	ks_event_triggers_after_drop(statement_of(fcinfo));
	PG_RETURN_VOID();
}

Datum
ks_sql_before_server_change(PG_FUNCTION_ARGS)
{
	ks_foreign_server_before_change(statement_of(fcinfo));
	PG_RETURN_VOID();
}

Datum
ks_sql_after_server_change(PG_FUNCTION_ARGS)
{
	ks_definition_ddl_after_change(statement_of(fcinfo));
	ks_foreign_server_after_change(statement_of(fcinfo));
	PG_RETURN_VOID();
}

Datum
ks_sql_after_server_drop(PG_FUNCTION_ARGS)
{
	(void) statement_of(fcinfo);
	ks_definition_ddl_after_drop();
	ks_foreign_server_after_drop();
	PG_RETURN_VOID();
}

Datum
ks_sql_wrapper_validator(PG_FUNCTION_ARGS)
{
	ks_accept_wrapper_options(untransformRelOptions(PG_GETARG_DATUM(0)), PG_GETARG_OID(1));
	PG_RETURN_VOID();
}

Datum
ks_sql_definition_validator(PG_FUNCTION_ARGS)
{
	ks_definition_ddl_validate(untransformRelOptions(PG_GETARG_DATUM(0)), PG_GETARG_OID(1));
	PG_RETURN_VOID();
}

Datum
ks_sql_guard_upgrade(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not fired by trigger manager");
	return PointerGetDatum(ks_write_guard_fire((const TriggerData *) fcinfo->context));
}
