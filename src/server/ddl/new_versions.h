/*
 * new_versions.h
 *		Follows DDL with new versions of the tables that it reaches.
 */
#ifndef KS_DDL_NEW_VERSIONS_H
#define KS_DDL_NEW_VERSIONS_H

#include "nodes/pg_list.h"

/*
 * In every sink, record a version of those of these tables that have changed.  Warns of changes
 * that may break consumers, and notes those that need repair.
 */
extern void ks_new_versions_record(const List *relids);

#endif
