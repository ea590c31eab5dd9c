/*
 * ddl_objects.h
 *		Lists the objects of the DDL for which an event trigger is running.
 */
#ifndef KS_CATALOG_DDL_OBJECTS_H
#define KS_CATALOG_DDL_OBJECTS_H

#include "catalog/objectaddress.h"
#include "nodes/pg_list.h"

/* A relation, a column or a schema that was dropped. */
typedef struct KsDroppedObject
{
	ObjectAddress address;
	const char *type;	  /* as pg_identify_object() has it, such as "table column" */
	const char *relation; /* qualified and quoted; NULL for a schema */
	const char *column;	  /* NULL unless it is one */
} KsDroppedObject;

/* At ddl_command_end: the ObjectAddresses of what the statement has created or altered. */
extern List *ks_ddl_objects_of_command(void);

/* At sql_drop: the KsDroppedObjects that were not temporary, in the order of their addresses. */
extern List *ks_ddl_objects_dropped(void);

/* The OIDs of the tables that the indexes among those were on.  They may be gone too. */
extern List *ks_ddl_objects_indexed_tables(const List *dropped);

#endif
