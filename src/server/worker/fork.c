/*
 * fork.c
 *		Names a fork, and works out where the sink goes on from it.
 *
 * A standby that was behind has left its primary's timeline at the "switch point".  Kafka has
 * changes from beyond that point, which the database has lost, and the new timeline uses the same
 * LSNs for other changes.  So the sink goes on from the switch point, or from wherever Kafka was if
 * that is earlier.
 *
 * A repair takes the lost rows out of a mirror.  Nothing can take them out of any other topic, so a
 * person has to agree first.  A sink with both kinds of table stops as a whole, since a source
 * transaction may span them.
 *
 * That the fork has been named is stored as the sink's next token, which succeeds the record's.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/builtins.h"

#include "server/catalog/history.h"
#include "server/worker/fork.h"
#include "server/worker/mirrors.h"
#include "server/worker/worker.h"

/* Where the two histories part, as a clause. */
static char *
describe(const KsProgress *progress)
{
	const KsProgressRecord *record = &progress->record;
	char *sent = psprintf("Kafka has changes of timeline %u up to %X/%X", record->timeline,
						  LSN_FORMAT_ARGS(ks_progress_record_needed_lsn(record)));

	if (record->timeline == GetWALInsertionTimeLine())
		return psprintf("%s, from another server that was promoted to that timeline before", sent);
	if (progress->switch_lsn == InvalidXLogRecPtr)
		return psprintf("%s, and timeline %u does not descend from that one", sent,
						GetWALInsertionTimeLine());
	return psprintf("%s, and timeline %u left that one at %X/%X", sent, GetWALInsertionTimeLine(),
					LSN_FORMAT_ARGS(progress->switch_lsn));
}

void
ks_fork_announce(const KsProgress *progress, const KsState *next)
{
	const char *problem = psprintf("this server was promoted while behind, so consumers may have "
								   "rows that the database has lost: %s",
								   describe(progress));
	const char *hint = psprintf(
		"To accept that and go on from the fork, with every change that the database still has, run SELECT kafka_sink.resume_sink(%s);",
		quote_literal_cstr(ks_worker.sink->name));
	bool can_go_on;

	KS_ASSERT(ks_progress_check_has_succeeded(next, progress->record.token));
	ks_worker_begin();
	can_go_on = ks_mirrors_are_all_it_sends(ks_worker.sink);
	if (!can_go_on)
		ks_worker_store_failure(problem, hint);
	ks_worker_commit_state(next);
	if (!can_go_on)
		ks_worker_leave(KS_OUTCOME_FAIL, problem, hint);
}

/*
 * The scans' part holds only if it depends on nothing that is lost.  Otherwise its numbers may
 * stand for other scans, or rows may have been passed by for changes that will never be sent.  The
 * stored position is safe, since it comes later in our WAL than all that it depends on.
 */
static void
cut_back(KsProgressRecord *record, XLogRecPtr switch_lsn)
{
	const KsPosition *stored = &ks_worker.state->position;
	KsPosition *position = &record->position;

	/* We cannot tell where a timeline that is no ancestor of ours began. */
	if (switch_lsn == InvalidXLogRecPtr)
	{
		*record = (KsProgressRecord){.epoch = record->epoch, .position = *stored};
		return;
	}
	if (record->needed_lsn == InvalidXLogRecPtr || record->scan_needed_lsn > switch_lsn)
	{
		ks_position_copy_part(position, stored, true);
		record->marks[KS_LAST_SCAN_DEAD_LETTER] = (KsChangeId){0};
		record->scan_needed_lsn = InvalidXLogRecPtr;
	}
	if (position->commit_lsn >= switch_lsn)
		ks_position_copy_part(
			position,
			&(KsPosition){.commit_lsn = switch_lsn - 1, .commit_ordinal = KS_WHOLE_TRANSACTION},
			false);
	record->needed_lsn = Min(record->needed_lsn, switch_lsn);
	if (!ks_position_covers(position, record->marks[KS_LAST_SPLIT]))
		record->marks[KS_LAST_SPLIT] = (KsChangeId){0};

	/* A dead letter beyond the position says nothing of those before it, so look for them all. */
	for (int of_scans = 0; of_scans <= 1; of_scans++)
	{
		KsChangeId *mark = &record->marks[ks_dead_letter_mark(of_scans)];

		if (!ks_position_covers(position, *mark))
			*mark = ks_position_change_id(position, of_scans);
	}
}

void
ks_fork_accept(KsProgress *progress)
{
	const char *fork = describe(progress);
	KsPosition sent = progress->record.position;

	cut_back(&progress->record, progress->switch_lsn);
	ks_worker_begin();
	ks_history_renew(&ks_worker.sink->id, KS_HISTORY_STATE,
					 psprintf("went on from a fork: %s%s", fork,
							  ks_position_scan_precedes(&progress->record.position, &sent)
								  ? "; rows of a snapshot may be sent again"
								  : ""));
	ks_mirrors_note_repair(ks_worker.sink, "this server was promoted while it was behind Kafka");
	ks_worker_commit_state(ks_worker.state);
}

void
ks_fork_suspect(void)
{
	ks_worker_begin();
	ks_history_renew(&ks_worker.sink->id, KS_HISTORY_STATE,
					 psprintf("went on with timeline %u, with no progress record to show whether "
							  "Kafka has rows that the database has lost",
							  GetWALInsertionTimeLine()));
	ks_mirrors_note_repair(ks_worker.sink,
						   "this server was promoted, and may have been behind Kafka");
	ks_worker_commit_state(ks_worker.state);
}
