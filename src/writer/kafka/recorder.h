/*
 * recorder.h
 *		Decides when an at-least-once sink writes a progress record, and what has to wait for one.
 *
 * Until it is started, as with exactly-once, nothing waits for it.
 */
#ifndef KS_KAFKA_RECORDER_H
#define KS_KAFKA_RECORDER_H

#include "common/ipc/protocol.h"

/*
 * Write the first record, in the background.  Each record is a copy of *progress as it then is, but
 * with the position that Kafka has confirmed.
 */
extern void ks_recorder_start(const KsStart *start, const KsProgressRecord *progress);

/*
 * A batch begins, and *progress says what it depends on.  If "records_first", its messages must
 * wait for a record that says so too.
 */
extern void ks_recorder_note_batch(bool records_first);

/* What the messages that have been encoded so far wait for: an argument for the next function. */
extern uint64_t ks_recorder_required_lsn(void);

/* May they go out?  If not, the services run again once they may. */
extern bool ks_recorder_allows(uint64_t required_lsn);

/* Kafka has this epoch.  If it is a flush, have that answered once a record covers the epoch. */
extern void ks_recorder_note_epoch(const KsEpochDone *done);

/* Carry out RECORD_PROGRESS: wait until a record covers all that Kafka has confirmed. */
extern void ks_recorder_settle(void);

#endif
