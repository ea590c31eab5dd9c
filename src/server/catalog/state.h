/*
 * state.h
 *		Reads and writes what a sink has done in this database: its position, scans and topics.
 *
 * A worker addresses its row by the slot's name, which resync() changes, so a worker that has been
 * replaced can write nothing.
 */
#ifndef KS_CATALOG_STATE_H
#define KS_CATALOG_STATE_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/block.h"
#include "utils/uuid.h"

#include "common/batch/position.h"

#define KS_SUSPENDED_HINT \
	"After pg_upgrade, or to call it off, run SELECT kafka_sink.finish_upgrade();"

/* A row of sink_state, whose columns are described in the install script. */
typedef struct KsState
{
	pg_uuid_t sink_id;
	uint64 system_identifier;
	Oid database_oid;
	const char *slot_name;
	const char *transactional_id;
	const char *progress_topic;
	bool progress_topic_generated;
	bool is_suspended; /* never in a database that was made from the sink's as a template */

	bytea *start_snapshot;
	bool scan_at_start;

	KsPosition position;
	uint64 next_epoch;
	XLogRecPtr slot_limit;
	uint64 token;
	uint64 inherited_token;
	bool exactly_once;
	TimeLineID timeline; /* 0 if unknown */
	XLogRecPtr sent_limit;

	const char *superseded;
	const char *progress_problem;
	const char *progress_hint;

	TimestampTz failed_at; /* 0 unless failed */
	const char *problem;
	const char *hint;
} KsState;

/* A row of table_scan. */
typedef struct KsScanDef
{
	uint32 number;
	Oid table;
	Oid leaf;			  /* what is read: the table, or a partition or child of it */
	Oid filenode;		  /* the leaf's when the scan was planned */
	BlockNumber blocks;	  /* likewise; later ones have no rows for the snapshot */
	bytea *snapshot;	  /* a KsSavedSnapshot */
	XLogRecPtr taken_lsn; /* not stored: the end of the WAL when a worker took the scan on */
} KsScanDef;

/* NULL if there is none, as after a restore from a dump. */
extern KsState *ks_state_load(const pg_uuid_t *sink_id);

/* Likewise, for a worker, which at first knows only its slot. */
extern KsState *ks_state_load_by_slot(const char *slot_name);

/* Start the sink afresh under this identity.  Only its epoch numbers go on from where they were. */
extern void ks_state_reset(const KsState *state);

/*
 * Store the fields from "start_snapshot" to "sent_limit".  False if the row is gone.  This locks
 * the row until the transaction ends.
 */
extern bool ks_state_save(const KsState *state);

/*
 * The same for a sink that has given up its slot, and so has no start.  Tables that are added until
 * it has one are scanned then.
 */
extern bool ks_state_give_up(KsState *state);

/* Mark the sink as failed, with what the health view will show.  "hint" may be NULL. */
extern void ks_state_set_failure(const KsState *state, const char *problem, const char *hint);

/* Undo that, and forget the bad records that are not skipped, so that they are tried again. */
extern void ks_state_clear_failure(const pg_uuid_t *sink_id);

/* Store why the sink must give way to another copy.  Only ks_state_reset() undoes this. */
extern void ks_state_set_superseded(const KsState *state, const char *reason);

/* Store why the sink does without progress records, or with NULLs that it does not. */
extern void ks_state_set_progress_problem(const KsState *state, const char *problem,
										  const char *hint);

/* Store that the sink does without its slot for pg_upgrade, or that it no longer does. */
extern void ks_state_set_suspended(const KsState *state, bool is_suspended);

/* The sink goes on in this cluster, with a slot that has been made again. */
extern void ks_state_adopt_cluster(const KsState *state);

/* Is any sink of this database suspended? */
extern bool ks_state_any_is_suspended(void);

/* For what would be lost without a slot: raise an error if the state, or NULL, is suspended. */
extern void ks_state_refuse_if_suspended(const KsState *state);

/* The topics that rows have chosen, or that emit() has sent to: a list of String. */
extern List *ks_state_chosen_topics(const pg_uuid_t *sink_id);

/* Add one.  False if it is there already. */
extern bool ks_state_add_chosen_topic(const pg_uuid_t *sink_id, const char *topic);

/* Delete the sink's state, and all else that only its worker writes. */
extern void ks_state_delete(const pg_uuid_t *sink_id);

/* The scans from this number on, in order: a list of KsScanDef. */
extern List *ks_state_load_scans(const pg_uuid_t *sink_id, uint32 first_number);

/* The OIDs of the tables of those scans, and of the scans that have no number yet. */
extern List *ks_state_scanned_tables(const pg_uuid_t *sink_id, uint32 first_number);

/* Store a scan with no number yet.  A negative estimate is unknown. */
extern void ks_state_add_scan(const pg_uuid_t *sink_id, const KsScanDef *scan,
							  double rows_estimated);

/* Has any scan been planned that the worker has not taken up yet? */
extern bool ks_state_has_unnumbered_scans(const pg_uuid_t *sink_id);

/*
 * Number those scans after all others, and after "reached".  Their tables' scans below
 * "forget_before" are deleted.  Only the worker does this, so that scans run in the order in which
 * it finds them.
 */
extern void ks_state_number_scans(const pg_uuid_t *sink_id, uint32 reached, uint32 forget_before);

/* For a scan that another has replaced.  One that is done stays, for the views. */
extern void ks_state_delete_scan(const pg_uuid_t *sink_id, uint32 number);

/* Store how many rows a finished scan has sent. */
extern void ks_state_set_rows_scanned(const pg_uuid_t *sink_id, uint32 number, uint64 rows);

#endif
