/*
 * access.h
 *		Runs queries against the extension's storage, which no other role may touch.
 *
 * Between ks_catalog_open() and ks_catalog_close() the current user is the storage's owner and
 * search_path is locked, so check privileges before, and run nothing of the user's in between.  An
 * error undoes both.  store.h is for writing.
 */
#ifndef KS_CATALOG_ACCESS_H
#define KS_CATALOG_ACCESS_H

#include "catalog/pg_class.h"
#include "access/htup.h"
#include "access/tupdesc.h"
#include "access/xlogdefs.h"
#include "catalog/pg_type.h"
#include "nodes/pg_list.h"
#include "utils/pg_lsn.h"
#include "utils/relcache.h"
#include "utils/uuid.h"

#include "common/options/option_list.h"
#include "common/options/options.h"
#include "server/base/server_error.h"
#include "server/base/user.h"

/* The schema of the stored relations. */
#define KS_STORAGE_SCHEMA "kafka_sink_internal"

/* What ks_catalog_close() restores. */
typedef struct KsCatalog
{
	KsSavedUser saved_user;
	int guc_nest_level;
} KsCatalog;

typedef struct KsParam
{
	Oid type; /* InvalidOid ends the list */
	Datum value;
	bool is_null;
} KsParam;

/* KS_PARAMS(ks_uuid_param(id), ks_text_param(name)); NULL for none. */
#define KS_PARAMS(...) ((const KsParam[]){__VA_ARGS__, {0}})

/* A parameter of any type, which is not null. */
static inline KsParam
ks_param(Oid type, Datum value)
{
	return (KsParam){.type = type, .value = value};
}

/* The parameters for the usual types.  A uuid is borrowed, and an int8 is taken bit for bit. */
#define ks_bool_param(value) ks_param(BOOLOID, BoolGetDatum(value))
#define ks_int4_param(value) ks_param(INT4OID, Int32GetDatum((int32) (value)))
#define ks_int8_param(value) ks_param(INT8OID, Int64GetDatum((int64) (value)))
#define ks_oid_param(value) ks_param(OIDOID, ObjectIdGetDatum(value))
#define ks_time_param(value) ks_param(TIMESTAMPTZOID, Int64GetDatum(value))
#define ks_lsn_param(value) ks_param(PG_LSNOID, LSNGetDatum(value))
#define ks_uuid_param(value) ks_param(UUIDOID, PointerGetDatum(value))

/* The same parameter, or a null of its type. */
static inline KsParam
ks_param_or_null(KsParam param, bool is_null)
{
	param.is_null = is_null;
	return param;
}

/* Text in the database's encoding.  NULL gives a null. */
extern KsParam ks_text_param(const char *text);

/* Text in UTF-8.  What the database cannot hold becomes "?". */
extern KsParam ks_utf8_param(const char *utf8);

/* Borrows the value.  NULL gives a null. */
extern KsParam ks_bytea_param(const bytea *value);

/* An array of oid, or of a type like regclass. */
extern KsParam ks_oids_param(Oid element_type, const List *oids);

/* An array of text, from names in UTF-8. */
extern KsParam ks_names_param(const KsNameList *names);

/* An array of pg_lsn. */
extern KsParam ks_lsns_param(const XLogRecPtr *lsns, int count);

/* Is the extension installed in this database? */
extern bool ks_catalog_exists(void);

/* Is the relation a member of the extension?  While decoding, as of the change. */
extern bool ks_catalog_owns(Oid relid);

/*
 * While decoding: is this a stored relation whose inserts workers read?  Cheap enough for every
 * change.
 */
extern bool ks_catalog_is_for_worker(const FormData_pg_class *form);

/*
 * Is the storage still that of version 0.1.0: tables in schema kafka_sink, with nearly the same
 * names and columns, and no definition servers?  If so, queries that name KS_STORAGE_SCHEMA read
 * those.  The answer holds until the transaction ends.
 */
extern bool ks_catalog_has_old_storage(void);

/* The OID of a stored relation, or of one of their sequences. */
extern Oid ks_catalog_relid(const char *name);

/*
 * Between a restart with a newer library and ALTER EXTENSION ... UPDATE, the tables are those of an
 * earlier version.  Workers, event triggers and emit() go on meanwhile.  What needs the updated
 * tables raises this error, which is NULL once they are there.
 */
extern KsError *ks_catalog_check_version(void);

/*
 * The step before that: an error if a later version has been installed since the library was
 * loaded.  Also an error if the control file that the server finds is of an earlier one.
 */
extern KsError *ks_catalog_check_restart(void);

/*
 * Needs a transaction, and not the one in which changes are decoded.  May nest.  Unlike SPI, none
 * of these functions changes the current memory context.
 */
extern void ks_catalog_open(KsCatalog *catalog);

/*
 * Frees the results of the statements, but not the copies that were made of their fields.  The last
 * result is again the one from before ks_catalog_open().
 */
extern void ks_catalog_close(KsCatalog *catalog);

/*
 * Run a statement and return its row count.  It sees all that has committed, whatever the
 * isolation level: a definition is like a system catalog in that.
 */
extern uint64 ks_catalog_run(const char *sql, const KsParam *params);

/* Runs under the query's snapshot, in a memory context that is reset after each row. */
typedef void (*KsRowVisitor)(HeapTuple row, TupleDesc columns, void *context);

/* ks_catalog_run() for a query that may have any number of rows.  "visit" gets one at a time. */
extern void ks_catalog_visit(const char *sql, const KsParam *params, KsRowVisitor visit,
							 void *context);

/* Open, run and close. */
extern uint64 ks_catalog_execute(const char *sql, const KsParam *params);

/* The same for a query, whose column "oid" is returned. */
extern List *ks_catalog_oids(const char *sql, const KsParam *params);

/* A copy of a field of the last result.  A null gives zero or NULL. */
extern Datum ks_catalog_datum(uint64 row, const char *column);

/* The same for a text column. */
extern char *ks_catalog_text(uint64 row, const char *column);

/* The elements of an array that has no null.  They may point into it. */
extern Datum *ks_catalog_elements(Datum value, int *count);

/* Those of an array column, which is not null. */
extern Datum *ks_catalog_array(uint64 row, const char *column, int *count);

/* The same for an array of text, in UTF-8. */
extern KsNameList ks_catalog_names(uint64 row, const char *column);

/* The same for an array of pg_lsn. */
extern XLogRecPtr *ks_catalog_lsns(uint64 row, const char *column, int *count);

/* A copy of a field, as a parameter for another statement. */
extern KsParam ks_catalog_param(uint64 row, const char *column);

#endif
