/*
 * dead_letter.h
 *		Stores dead letters, finds those to replay, and frees what closed ones hold.
 *
 * A dead letter is open until it is replayed, discarded, or superseded by a later change of its
 * row or by a repair.  The changes that wait for a stopped table are stored here too, and are never
 * open while they wait.
 */
#ifndef KS_CATALOG_DEAD_LETTER_H
#define KS_CATALOG_DEAD_LETTER_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "common/ipc/dead_letter.h"
#include "server/catalog/access.h"
#include "server/catalog/state.h"

/* Selects some of a sink's dead letters. */
typedef struct KsDeadLetterChoice
{
	pg_uuid_t sink_id;
	const char *error_type; /* NULL for any */
	TimestampTz since;
	TimestampTz until; /* not included */
} KsDeadLetterChoice;

/*
 * Store a list of KsDeadLetter.  Storing one again changes nothing.  One that comes from a failed
 * replay opens the original again.
 */
extern void ks_dead_letters_store(const KsState *state, const List *dead_letters);

/*
 * Lock and return the next few open ones with ids above "after", in order.  "replay" is filled in
 * for their next try; the change id and the error are not.
 */
extern List *ks_dead_letters_take(const KsDeadLetterChoice *choice, uint64 after);

/* Close some of those that ks_dead_letters_take() returned. */
extern void ks_dead_letters_set_status(const List *dead_letters, const char *status);

/* The OIDs of the tables that have open ones. */
extern List *ks_dead_letters_tables(const KsDeadLetterChoice *choice);

/* The id of the table's latest open one; 0 if it has none. */
extern uint64 ks_dead_letters_latest(const pg_uuid_t *sink_id, Oid relid);

/* Close the table's open ones up to that id, except those that others are closing. */
extern void ks_dead_letters_supersede(const pg_uuid_t *sink_id, Oid relid, uint64 latest);

/* Close the open ones and remove their contents.  Returns how many there were. */
extern uint64 ks_dead_letters_discard(const KsDeadLetterChoice *choice);

/* Replayed dead letters that still have their contents, as two arrays that run in step. */
typedef struct KsReplayedDeadLetters
{
	Datum ids;
	Datum retry_counts;
} KsReplayedDeadLetters;

/* Find a limited number of them; false if there are none.  Allocates in the current context. */
extern bool ks_dead_letters_find_replayed(const pg_uuid_t *sink_id, KsReplayedDeadLetters *found);

/* Free those that have not been opened again since they were found.  Returns whether any was. */
extern bool ks_dead_letters_free_replayed(const KsReplayedDeadLetters *found);

/* A superseded dead letter was never sent, so its contents are freed only when its owner asks. */
extern void ks_dead_letters_free_superseded(const KsDeadLetterChoice *choice);

/* Delete a limited number of old ones that are closed and hold nothing. */
extern void ks_dead_letters_expire(const pg_uuid_t *sink_id);

/* The OIDs of the tables that have waiting changes: of this one only, or with InvalidOid of all. */
extern List *ks_dead_letters_waiting_tables(const pg_uuid_t *sink_id, Oid relid);

/*
 * The table's next few waiting changes with ids above "after", in order, and "limit" at most.  Only
 * those that were committed before the LSN "before" count.  Their ids are in "replay".
 */
extern List *ks_dead_letters_next_waiting(const KsState *state, Oid relid, uint64 after,
										  XLogRecPtr before, uint32 limit);

/* Give one of those other rows.  One that is absent stays as it is. */
extern void ks_dead_letters_replace_rows(const KsDeadLetter *waiting, KsBytes row, KsBytes old_row);

/* Make one of those an open dead letter, since it cannot be sent. */
extern void ks_dead_letters_open_waiting(const KsDeadLetter *waiting, const char *error);

/* Delete the table's waiting changes with ids from "first" to "last". */
extern void ks_dead_letters_delete_waiting(const pg_uuid_t *sink_id, Oid relid, uint64 first,
										   uint64 last);

/* Store a row of the view dead_letter_archive under a new id.  False if the sink has it already. */
extern bool ks_dead_letters_import(const pg_uuid_t *sink_id, KsParam archived);

#endif
