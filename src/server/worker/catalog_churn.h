/*
 * catalog_churn.h
 *		Has the slots let go of dead catalog rows soon, while DDL makes many.
 */
#ifndef KS_WORKER_CATALOG_CHURN_H
#define KS_WORKER_CATALOG_CHURN_H

#include "datatype/timestamp.h"

/* For the launcher of a primary, without the lock.  Returns when to call again, or DT_NOEND. */
extern TimestampTz ks_catalog_churn_tend(TimestampTz now);

#endif
