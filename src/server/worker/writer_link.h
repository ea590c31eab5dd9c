/*
 * writer_link.h
 *		A worker's link to its writer.
 *
 * Whenever the worker waits it does so here, so that replies are always taken, deadlines watched
 * and the status kept fresh.  So any call that sends, polls or waits may confirm epochs, and may
 * end the attempt: on an interrupt, on an error from the writer, or on its silence.
 */
#ifndef KS_WORKER_WRITER_LINK_H
#define KS_WORKER_WRITER_LINK_H

#include "server/ipc/link.h"

/* Nothing wakes us when a standby has caught up, so we look this often. */
#define KS_STANDBY_POLL_MS 2

/* Start a writer for this guarantee, in place of any before it.  Not in a transaction. */
extern void ks_writer_link_open(KsGuarantee guarantee);

/* Kill the writer, if there is one.  Raises no error. */
extern void ks_writer_link_close(void);

/* Is there a writer that we have not given up on? */
extern bool ks_writer_link_is_open(void);

/* Has it reached a broker, and is it waiting out no problem? */
extern bool ks_writer_link_is_well(void);

/* Take the replies that have come.  Returns the time. */
extern TimestampTz ks_writer_link_poll(void);

/* The same, but first sleep until a reply or a wake-up comes.  May return before the time is up. */
extern TimestampTz ks_writer_link_wait(long timeout_ms);

/* The same for a worker that awaits nothing of Kafka, and so may sleep for longer. */
extern void ks_writer_link_idle(long timeout_ms);

/* Queue a command, waiting for room if need be.  False only if the deadline passes first. */
extern bool ks_writer_link_send(KsMessageType type, KsBytes payload, TimestampTz deadline);

/* The same for a batch. */
extern bool ks_writer_link_send_batch(const KsBatchBuilder *batch, TimestampTz deadline);

/* Send a command with no payload, and wait for the reply, which is valid until the next poll. */
extern KsBytes ks_writer_link_request(KsMessageType command, KsMessageType reply);

/*
 * The same for READ_PROGRESS, but return false as soon as Kafka proves to be out of reach.  From
 * then on nothing is sent: a command waits for the answer, and the answer ends the attempt.
 */
extern bool ks_writer_link_try_read_progress(KsBytes *reply);

/*
 * Wait until the worker's own last commit would survive a failover.  Kafka and the slot must not
 * get ahead of the state that explains them.
 */
extern void ks_writer_link_await_standby(void);

/* From now on, give up rather than wait past the deadline, or for a broker that does not answer. */
extern void ks_writer_link_begin_drain(TimestampTz deadline);

#endif
