/*
 * link.h
 *		The one way to talk to a writer: start it, send to it, and take its replies.
 *
 * A sink's worker, a SQL function and the launcher all use a link.  They differ in what they do
 * with a reply and in how long they are willing to wait, which each says through its handler.
 */
#ifndef KS_IPC_LINK_H
#define KS_IPC_LINK_H

#include "datatype/timestamp.h"

#include "common/batch/batch_builder.h"
#include "common/ipc/protocol.h"
#include "server/ipc/writer_process.h"

/* The payload of a command that has none. */
#define KS_NO_PAYLOAD ((KsBytes){"", 0})

/* While anything is awaited, the handler gets to check at least this often. */
#define KS_LINK_CHECK_MS 250

typedef struct KsLink KsLink;

/* Both methods may raise an error or set "is_over".  Neither may use the link to send or wait. */
typedef struct KsLinkHandler
{
	/*
	 * Take a reply that is neither the awaited one nor a well-formed ERROR.  The payload is valid
	 * only during the call.
	 */
	void (*take)(KsLink *link, KsMessageType type, KsBytes payload, TimestampTz now);

	/*
	 * Called after each look for replies, and so at least four times a second in any wait.  This is
	 * the place to check for interrupts, for "error" and for deadlines.
	 */
	void (*check)(KsLink *link, bool has_heard, TimestampTz now);
} KsLinkHandler;

/* A link of all zeros may only be opened or closed. */
struct KsLink
{
	KsWriterProcess *writer; /* NULL while closed */
	bool is_over;			 /* nothing more is sent or received */
	KsError error;			 /* why, if the writer has failed or died; else of kind NONE */
	TimestampTz heard_at;	 /* when the last reply came, or else the writer started */

	/* What the link is waiting for.  An error that interrupts the wait leaves these set. */
	bool awaits_room;
	KsMessageType awaited_reply; /* 0 for none */

	/* The rest is private to link.c. */
	const KsLinkHandler *handler;
	bool is_greeted;  /* has the writer's HELLO come? */
	bool has_hung_up; /* has it closed its socket? */
	unsigned empty_looks;
	KsBuffer reply; /* our own copy of the last one */
	KsBuffer spill; /* for a batch that cannot be built in the queue */

	/* For ks_link_is_hung(). */
	TimestampTz watched_at;
	TimestampTz sampled_at;
	int64 sampled_cpu_us;
};

/*
 * Encode what ks_link_open() needs, in the current memory context.  It holds the sink's secrets.
 * "directory" is for dead letters, and may be NULL.  Converting the name may read the catalogs.
 */
extern KsBytes ks_link_configuration(const char *sink_name, const KsOptionList *options,
									 const char *directory);

/*
 * Start a writer, and send it the configuration as ks_link_send() would.  With a NULL handler,
 * replies that are not awaited are dropped.  The writer ends with the current memory context at the
 * latest, and the link must not be used after that.
 */
extern bool ks_link_open(KsLink *link, const KsLinkHandler *handler, size_t queue_bytes,
						 KsBytes configuration, TimestampTz deadline);

/* End the writer at once, whatever it is doing.  Raises no error, and may be repeated. */
extern void ks_link_close(KsLink *link);

/* Hand the replies that have come to the handler, without waiting.  Returns the time. */
extern TimestampTz ks_link_poll(KsLink *link);

/*
 * The same, but first sleep until a reply comes, the writer dies, or our latch is set, which is
 * then reset.  May return well before the time is up, which must be under two seconds.
 */
extern TimestampTz ks_link_wait(KsLink *link, long timeout_ms);

/* Sleep briefly, or until the latch is set.  Replies wait for the next poll. */
extern void ks_link_nap(long duration_ms);

/*
 * Queue a command of any size, and take replies while waiting for room.  False if the deadline
 * passes or the link is over first; the writer then drops whatever part it has got.
 */
extern bool ks_link_send(KsLink *link, KsMessageType type, KsBytes payload, TimestampTz deadline);

/* The same for a BATCH, which is laid out straight in the queue if there is room. */
extern bool ks_link_send_batch(KsLink *link, const KsBatchBuilder *batch, TimestampTz deadline);

/*
 * Wait for the next reply of this type, which is valid until the link is next used.  False if the
 * deadline passes or the link is over first.  With a deadline in the past, this only looks.
 */
extern bool ks_link_await(KsLink *link, KsMessageType type, TimestampTz deadline, KsBytes *payload);

/* How much of the queue holds commands that the writer has yet to finish. */
extern size_t ks_link_queued_bytes(const KsLink *link);

/*
 * Has the writer stopped responding?  Only for one that serves a sink, and so reports every second
 * whatever Kafka does.  Call this from each check().
 */
extern bool ks_link_is_hung(KsLink *link, TimestampTz now);

#endif
