/*
 * producer.h
 *		Sends a sink's messages to Kafka in order, epoch by epoch.
 *
 * No function here returns a failure.  An outage is waited out and shown as the status's problem,
 * and anything else ends in ks_give_up().
 */
#ifndef KS_KAFKA_PRODUCER_H
#define KS_KAFKA_PRODUCER_H

#include "common/ipc/protocol.h"
#include "writer/kafka/topic_facts.h"

/* How the epoch that is being encoded is getting on. */
typedef struct KsEpochClock
{
	int64_t opened_us;	/* when its first message went out; 0 if none has */
	int64_t stalled_us; /* when Kafka last stood still for longer than the backlog may take */
	int64_t backlog_us; /* how long Kafka may need for what is under way, up to the limit */
} KsEpochClock;

/*
 * While this is set, no service may end the epoch, since a change is partly in it.  We set it
 * whenever ks_producer_buffer() returns.  Only send/epoch.c clears it, between changes.
 */
extern bool ks_producer_pins_epoch;

/* Start connecting, and reporting our status.  Does not wait, and may be repeated. */
extern void ks_producer_start(void);

/*
 * The buffer to which the next change's messages are appended.  Waits while too much is under way.
 */
extern KsBuffer *ks_producer_buffer(void);

/* Queue a message that lies in that buffer.  Its partition must be chosen, and its topic ready. */
extern void ks_producer_add(KsTopic *topic, const KsMessage *message, KsChangeId change_id);

/* Commit a consumer group's offset in this epoch's transaction. */
extern void ks_producer_add_offset(const char *group, const char *topic, int32_t partition,
								   int64_t offset);

/*
 * Let the messages that were added go out when the services next run, without waiting for more.
 * The last buffer must not be used after this.
 */
extern void ks_producer_submit(void);

/* Submit, and wait until Kafka has acknowledged every message and every epoch that was ended. */
extern void ks_producer_drain(void);

/* Keep no more under way than Kafka can take in this time. */
extern void ks_producer_limit_backlog(int64_t duration_us);

/* While this is on, messages and offsets that are added go nowhere. */
extern void ks_producer_discard(bool is_on);

/* What send/epoch.c needs to know to end the epoch in time. */
extern KsEpochClock ks_producer_epoch_clock(void);

/* Has any message or offset been added since the last epoch ended? */
extern bool ks_producer_epoch_has_records(void);

/*
 * End the epoch without waiting; EPOCH_DONE is sent when Kafka has it.  With a progress record,
 * that is added and the transaction committed.  An exactly-once epoch may lack one only if it is
 * empty, and an at-least-once epoch leaves its record to recorder.c.
 */
extern void ks_producer_end_epoch(const KsEpochDone *done, const KsProgressRecord *progress);

/* Drain, and then abort the open transaction, if any.  No epoch may follow. */
extern void ks_producer_abort_epoch(void);

/*
 * Make the broker's error, which a KsBadRecordReport has as "rejection", the detail of "err".
 * Returns whether the cause is the message's timestamp.
 */
extern bool ks_producer_explain_rejection(int32_t rejection, KsError *err);

#endif
