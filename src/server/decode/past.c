/*
 * past.c
 *		Opens and closes the transaction, which writes nothing and always aborts.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/catalog.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/base/macros.h"
#include "server/decode/past.h"

static bool is_open;

void
ks_past_visit(Snapshot snapshot, void (*visit)(void *argument), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;

	KS_ASSERT(IsTransactionOrTransactionBlock() == is_open);
	SetupHistoricSnapshot(snapshot, NULL);
	PG_TRY();
	{
		if (!is_open)
			StartTransactionCommand();
		is_open = true;
		MemoryContextSwitchTo(TopTransactionContext);
		visit(argument);
	}
	PG_FINALLY();
	{
		TeardownHistoricSnapshot(false);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
		elog(ERROR, "a function has written to the database while a change was being decoded");
}

void
ks_past_leave(void)
{
	MemoryContext caller = CurrentMemoryContext;

	if (!is_open)
		return;
	KS_ASSERT(caller != TopTransactionContext);
	is_open = false;
	AbortCurrentTransaction();
	MemoryContextSwitchTo(caller);
}

bool
ks_past_is_decoded(const FormData_pg_class *form)
{
	return form->relpersistence == RELPERSISTENCE_PERMANENT && !IsCatalogRelationOid(form->oid) &&
		   !OidIsValid(form->relrewrite) && form->relkind != RELKIND_SEQUENCE &&
		   form->relkind != RELKIND_TOASTVALUE;
}
