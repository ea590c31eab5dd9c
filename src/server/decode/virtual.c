/*
 * virtual.c
 *		Evaluates generation expressions, as a query on the source table would.
 *
 * Such a query uses the source's expression for all of its partitions.  The
 * server allows only immutable built-in functions there, and no reference to
 * another generated column, so the result depends on the stored row alone.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/snapmgr.h"

#include "server/compat.h"
#include "server/decode/virtual.h"

struct KsVirtualColumns
{
	ExprContext *context;
	ExprState **expressions; /* by attribute number less one */
};

/* Some built-in functions are written in SQL, and need a snapshot though they read no table. */
static void
push_snapshot(void)
{
	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
}

static KsVirtualColumns *
create_columns(TupleDesc attributes)
{
	KsVirtualColumns *columns = palloc(sizeof(KsVirtualColumns));

	columns->expressions = palloc0(attributes->natts * sizeof(ExprState *));
	columns->context = CreateStandaloneExprContext();
	columns->context->ecxt_scantuple =
		MakeSingleTupleTableSlot(CreateTupleDescCopy(attributes), &TTSOpsVirtual);
	return columns;
}

KsVirtualColumns *
ks_virtual_columns_prepare(Relation source)
{
	TupleDesc attributes = RelationGetDescr(source);
	KsVirtualColumns *columns = NULL;

	for (int i = 0; i < attributes->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(attributes, i);
		Expr *expression;

		if (attribute->attisdropped || attribute->attgenerated != ATTRIBUTE_GENERATED_VIRTUAL)
			continue;
		if (columns == NULL)
			columns = create_columns(attributes);

		push_snapshot();
		expression = expression_planner((Expr *) build_generation_expression(source, i + 1));
		columns->expressions[i] = ExecInitExpr(expression, NULL);
		PopActiveSnapshot();
	}
	return columns;
}

void
ks_virtual_columns_set_row(KsVirtualColumns *columns, Oid leaf, const Datum *values,
						   const bool *nulls)
{
	TupleTableSlot *slot = columns->context->ecxt_scantuple;
	int natts = slot->tts_tupleDescriptor->natts;

	ResetExprContext(columns->context);
	ExecClearTuple(slot);
	memcpy(slot->tts_values, values, natts * sizeof(Datum));
	memcpy(slot->tts_isnull, nulls, natts * sizeof(bool));
	slot->tts_tableOid = leaf;
	ExecStoreVirtualTuple(slot);
}

Datum
ks_virtual_column_compute(KsVirtualColumns *columns, AttrNumber attnum, bool *isnull)
{
	Datum result;

	push_snapshot();
	result = ExecEvalExprSwitchContext(columns->expressions[attnum - 1], columns->context, isnull);
	PopActiveSnapshot();
	return result;
}
