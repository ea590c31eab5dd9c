/*
 * ddl_reach.h
 *		Finds the tables whose outlines the DDL of the running event trigger may have changed.
 */
#ifndef KS_DDL_REACH_H
#define KS_DDL_REACH_H

#include "nodes/pg_list.h"

/* Lists of relations' OIDs: for ddl_command_end, and for sql_drop. */
extern List *ks_ddl_reach_of_command(void);
extern List *ks_ddl_reach_of_drop(void);

#endif
