/*
 * tables.h
 *		Keeps a running worker's list of tables up to date.
 */
#ifndef KS_TABLES_H
#define KS_TABLES_H

#include "datatype/timestamp.h"

/* Needs a transaction and an empty batch. */
extern void ks_tables_load(void);

/* Between source transactions: follow DDL. */
extern void ks_tables_refresh(void);

/* Likewise: check privileges now and then, and forget dropped tables. */
extern void ks_tables_tend(TimestampTz now);

#endif
