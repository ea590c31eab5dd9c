/*
 * activity.c
 *		Asks the server's views about open transactions.
 */
#include "postgres.h"

#include "pgstat.h"

#include "server/catalog/access.h"
#include "server/catalog/activity.h"

bool
ks_find_long_transaction(const char **description, const char **command)
{
	KsCatalog catalog;
	bool found;

	pgstat_clear_snapshot();
	ks_catalog_open(&catalog);
	found = ks_catalog_run(
				"SELECT description, command FROM"
				" (SELECT backend_xid, xact_start,"
				"    format('transaction %s of process %s', backend_xid, pid),"
				"    format('SELECT pg_terminate_backend(%s);', pid)"
				"   FROM pg_stat_activity WHERE backend_xid IS NOT NULL"
				"  UNION ALL"
				"  SELECT transaction, prepared,"
				"    format('prepared transaction %L in database %I', gid, database),"
				"    format('COMMIT PREPARED %L;', gid)"
				"   FROM pg_prepared_xacts) t (xid, began, description, command)"
				" WHERE began < clock_timestamp() - interval '2 s' ORDER BY age(xid) DESC LIMIT 1",
				NULL) > 0;
	if (found)
	{
		*description = ks_catalog_text(0, "description");
		*command = ks_catalog_text(0, "command");
	}
	ks_catalog_close(&catalog);
	return found;
}
