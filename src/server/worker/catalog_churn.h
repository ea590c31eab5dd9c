/*
 * catalog_churn.h
 *		Has the slots let go of dead catalog rows soon, while DDL makes many.
 */
#ifndef KS_WORKER_CATALOG_CHURN_H
#define KS_WORKER_CATALOG_CHURN_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/*
 * For the launcher of a primary, without the lock; "slots" is from ks_slot_list().  Returns when to
 * call again, or DT_NOEND.
 */
extern TimestampTz ks_catalog_churn_tend(const List *slots, TimestampTz now);

#endif
