/*
 * judgement.h
 *		Finds out what a transaction has made of a sink's tables, and acts on that.
 *
 * A table that cannot be sent is marked as stopped, with a warning.  One that can be sent again
 * goes on, and joins the sink if it never has.  One that has another key needs repair.
 */
#ifndef KS_TABLES_JUDGEMENT_H
#define KS_TABLES_JUDGEMENT_H

#include "server/catalog/definition.h"

/*
 * Just before the commit, judge the tables that these relations are or belong to, in every sink.
 * So the states that a migration passes through raise no alarm.
 */
extern void ks_judgement_ask(const List *relids);

/* The same for the stopped tables of a sink, which something other than DDL may have mended. */
extern void ks_judgement_ask_for_stopped(const KsSinkDef *sink);

/* The same for those that may be waiting for the topic which this table is about to give up. */
extern void ks_judgement_ask_for_topic(const KsTableDef *table);

/* Mark a table as stopped at once, and warn of its problem. */
extern void ks_judgement_stop(const KsSinkDef *sink, const KsTableDef *table,
							  const KsError *problem);

#endif
