/*
 * table_version.h
 *		Keeps the versions of a sink's tables.  Nothing here checks privileges.
 */
#ifndef KS_CATALOG_TABLE_VERSION_H
#define KS_CATALOG_TABLE_VERSION_H

#include "access/htup.h"
#include "datatype/timestamp.h"
#include "utils/relcache.h"

#include "common/ipc/protocol.h"
#include "server/catalog/definition.h"
#include "server/catalog/version_diff.h"

/* A version that is being decoded.  Text is in the database's encoding. */
typedef struct KsDecodedVersion
{
	Oid relid;
	int32 number;
	TimestampTz effective_from;
	const char *namespace_name;
	const char *table;
	const char *changes_json; /* see ks_version_diff_json() */
} KsDecodedVersion;

/*
 * Store a new version if the table has none, differs from its latest, or is gone.  Returns the
 * changes, a list of KsTableChange.  Waits for a transaction that has done the same.  If there are
 * any, the caller has a running worker read the table's definition again.
 */
extern List *ks_table_version_record(const KsTableDef *table);

/*
 * For a table restored from a dump: the numbering under which its fields have the numbers that
 * their names had in the latest version, and new ones get numbers that no version has used.
 */
extern KsFieldNumbers ks_table_version_recover_numbers(const KsTableDef *table);

/* The same for a table that takes the place of one that had these versions; see KsVacancy. */
extern KsFieldNumbers ks_table_version_take_numbers(Oid relid, KsParam versions);

/*
 * Note under which schema a version's rows were sent.  Does nothing if the version is gone.  The
 * caller sees to the copy for dumps.
 */
extern void ks_table_version_set_registered(const pg_uuid_t *sink_id,
											const KsRegistered *registered);

/* Fill in "versions", in the current memory context, for a table that will be decoded. */
extern void ks_table_version_load_past(KsTableDef *table);

/* The number of the table's version, from 1: as of the change while decoding, else as of now. */
extern uint32 ks_table_version_visible(const KsTableDef *table);

/* Is this decoded insert, into any stored relation, a version of this sink's? */
extern bool ks_table_version_from_tuple(const pg_uuid_t *sink_id, Relation relation,
										HeapTuple tuple, KsDecodedVersion *version);

/* Before that: were the table's keys, or its values, last sent under another id than this? */
extern bool ks_table_version_has_other_id(const pg_uuid_t *sink_id, const KsRegistered *registered);

#endif
