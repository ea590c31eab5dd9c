/*
 * protocol.h
 *		The messages between a server process and its writer.
 *
 * Both ends come from one build, which the handshake checks, so nothing here is
 * a stored format.  The writer carries out commands in order.  It numbers the
 * epochs, and ends one by itself, "early", where Kafka could not otherwise have it
 * in time.
 *
 * A sink's worker sends CONFIGURE and READ_PROGRESS; with exactly-once, FENCE and READ_PROGRESS
 * again; and then START, TOPIC_RECORDS and any number of that, SCHEMA, NEEDS, BATCH and END_EPOCH.
 * A SQL function sends CONFIGURE and one request.  After an ERROR the writer sends nothing more to
 * Kafka, and discards commands until it is ended.  A STATUS, TOPIC_FIGURES, TOPIC_RECORDS or
 * PROGRESS_PROBLEM may come between any two replies.
 *
 * The topics of all SCHEMAs so far are created together, when a BATCH first needs
 * one of them, so it pays to send SCHEMAs early.
 */
#ifndef KS_IPC_PROTOCOL_H
#define KS_IPC_PROTOCOL_H

#include "common/ipc/progress_record.h"
#include "common/options/options.h"

/* The payload of HELLO.  Raise the number when a message or a batch changes within a version. */
#define KS_HELLO_TEXT KS_VERSION " (protocol 8)"
#define KS_HELLO ((KsBytes){KS_HELLO_TEXT, sizeof(KS_HELLO_TEXT) - 1})

typedef enum KsMessageType
{
	/* Both ways, first: the version. */
	KS_MSG_HELLO = 1,

	/* To the writer. */
	KS_MSG_CONFIGURE,	  /* KsConfigure */
	KS_MSG_START,		  /* KsStart */
	KS_MSG_SCHEMA,		  /* a KsSchema; replaces any earlier one with its id */
	KS_MSG_BATCH,		  /* a batch */
	KS_MSG_END_EPOCH,	  /* KsEndEpoch; answered by EPOCH_DONE */
	KS_MSG_ABORT_EPOCH,	  /* abort the open Kafka transaction, if any; answered by DONE */
	KS_MSG_READ_PROGRESS, /* answered by PROGRESS; writes nothing, creates nothing */
	KS_MSG_FENCE,		  /* create the progress topic, fence other producers; answered by DONE */
	KS_MSG_PEEK,		  /* KsPeek; answered by any number of MESSAGE, then DONE */
	KS_MSG_VALIDATE,	  /* check the brokers, and the topics of the SCHEMAs sent so far, creating
						   * nothing; answered by any number of FINDING, then DONE */
	KS_MSG_PREVIEW_ROWS,  /* KsPreviewRows; encode them, and keep the messages */
	KS_MSG_PREVIEW,		  /* answered by a MESSAGE for each one kept, then DONE; creates nothing */
	KS_MSG_CHECK_OPTIONS, /* does librdkafka accept the configuration?  No network; DONE */
	KS_MSG_DELETE_PROGRESS_TOPIC, /* answered by DONE */
	KS_MSG_WATCH,				  /* KsWatch */
	KS_MSG_NEEDS,				  /* KsNeeds; holds until the next */
	KS_MSG_RECORD_PROGRESS, /* at-least-once: record what Kafka has confirmed; answered by DONE */

	/* The steps of a pass over one table.  The last three may be repeated; a MARK comes first. */
	KS_MSG_VERIFY_BEGIN, /* a KsSchema with id 0; answered by VERIFY_STATE */
	KS_MSG_VERIFY_ROWS,	 /* a batch; answered by one DIGESTS */
	KS_MSG_VERIFY_MARK,	 /* note where the topic ends; answered by VERIFY_STATE */
	KS_MSG_VERIFY_READ,	 /* read on to there; answered by DIGESTS, of which the last is empty */

	/* From the writer. */
	KS_MSG_DONE,
	KS_MSG_ERROR,  /* KsError */
	KS_MSG_STATUS, /* KsWriterStatus; once a second while sending, and on any change of problem */
	KS_MSG_EPOCH_DONE,	   /* KsEpochDone, in the order of the epochs */
	KS_MSG_PROGRESS,	   /* KsProgressReply */
	KS_MSG_MESSAGE,		   /* KsPeekedMessage */
	KS_MSG_REGISTERED,	   /* KsRegistered; before the EPOCH_DONE of the first row that it covers */
	KS_MSG_WARNING,		   /* KsError; for a request's caller, between any two replies */
	KS_MSG_FINDING,		   /* KsFinding */
	KS_MSG_TOPIC_USED,	   /* the name of one that a row or a WAL request chose */
	KS_MSG_REPAIR_DROPPED, /* a uint32_t: the table whose tombstones had no watch to vouch for them
							*/
	KS_MSG_VERIFY_STATE,   /* a uint64_t.  To BEGIN, whether the topic is or will be compacted; to
							* MARK, how many offsets are unread */
	KS_MSG_DIGESTS,		   /* any number of KsDigest */
	KS_MSG_TOPIC_FIGURES,  /* a KsTopicFigures for each topic that is sent to */
	KS_MSG_FLUSH_DONE, /* the KsEpochDone of a flush again, once the topics have been looked at */
	KS_MSG_PROGRESS_PROBLEM, /* KsError: why the sink does without progress records; or empty */
	KS_MSG_OTHER_WRITER,	 /* someone else has written to the progress topic; an ERROR follows */

	/* Both ways: what the writer finds out is told to the writers after it. */
	KS_MSG_TOPIC_RECORDS, /* any number of KsTopicRecord; an ERROR follows one with a loss */
	KS_MSG_BAD_RECORD,	  /* KsBadRecordReport; from the writer just before its ERROR */
} KsMessageType;

#define KS_MSG_MAX KS_MSG_BAD_RECORD

typedef struct KsConfigure
{
	const char *sink_name;
	const char *sink_literal; /* the name quoted for SQL, to spell commands in hints */

	/*
	 * Secrets included.  For a sink that exists, "transactional.id" and "progress.topic" are always
	 * set, and with exactly-once "transaction.timeout.ms" too.
	 */
	KsOptionList options;

	const char *directory; /* the slot's, for dead letters; NULL for a request */
} KsConfigure;

/* Where the epochs begin, and how long they may last. */
typedef struct KsStart
{
	/*
	 * The model for progress records, with the number of the first epoch, and the position up to
	 * which Kafka has the messages.
	 */
	KsProgressRecord progress;

	/* Where the batches begin.  If that is earlier, those changes come for their dead letters. */
	KsPosition position;

	uint32_t timeout_ms;   /* within which Kafka must have an epoch */
	bool keeps_timing_out; /* so no stall is forgiven */

	/* With at-least-once. */
	bool owns_progress_topic;  /* no other sink writes to it */
	bool has_progress_problem; /* an earlier writer has reported one */
} KsStart;

/*
 * The WAL on which the batches depend besides their own commits, for the fields of the same names
 * in progress records.
 */
typedef struct KsNeeds
{
	uint64_t needed_lsn;
	uint64_t scan_needed_lsn;
	bool records_first; /* a standby lacks what they depend on, so a record must go before them */
} KsNeeds;

/*
 * The epoch is every change since the last one ended.  With exactly-once it is committed with a
 * progress record, unless that would say nothing new.
 */
typedef struct KsEndEpoch
{
	KsPosition position;
	bool always_commits;
	uint64_t flush_number; /* of the last flush request that it answers; 0 if none */
} KsEndEpoch;

/* Kafka has this epoch, and all before it. */
typedef struct KsEpochDone
{
	uint64_t epoch;
	bool ended_early; /* if so, its END_EPOCH is answered later, for the rest */
	KsPosition position;
	uint64_t changes;
	uint64_t records; /* the progress record is not counted */
	uint64_t bytes;	  /* keys, values and headers */
	uint64_t commit_us;
	uint64_t dead_letters; /* in the epoch's file; see dead_letter.h */
	uint64_t waiting;	   /* how many of those are no bad records, but wait for their tables */
	uint64_t flush_number; /* from its END_EPOCH */
} KsEpochDone;

/*
 * The last committed progress record of our transactional id, or a later one that is hanging.  Of
 * two servers that have written side by side, it is that of the later timeline or token.
 */
typedef struct KsProgressReply
{
	bool topic_exists;
	KsBytes progress;	/* absent if there is none */
	int64_t written_ms; /* its timestamp in Kafka */
	bool is_hanging;	/* Kafka has ended its transaction, but not told the topic how */
	bool is_contested;	/* the other server has written after it */
	bool is_denied;		/* with at-least-once: we may not read the topic */
} KsProgressReply;

typedef struct KsWriterStatus
{
	uint32_t brokers_up;
	uint64_t acknowledged;	 /* messages, since the writer started */
	uint64_t avg_latency_us; /* from produce to acknowledgement, lately; 0 if unknown */
	uint64_t p99_latency_us;
	bool is_throttled; /* a broker has lately held it back for a quota */
	KsError problem;   /* what it is waiting out by itself; of kind NONE when all is well */
} KsWriterStatus;

/* The rows of this version of a table go out under this schema of the registry. */
typedef struct KsRegistered
{
	uint32_t table_oid; /* this and the version are the KsSchema's */
	uint32_t version;
	bool is_key;		  /* else it is that of the values */
	uint32_t registry_id; /* 0 if the registry refused it */
	const char *subject;
	const char *definition;
} KsRegistered;

typedef struct KsPeek
{
	const char *topic;
	uint32_t row_limit;
	KsBytes tables; /* the SCHEMAs of the tables needed to decode it, each by ks_put_bytes() */
} KsPeek;

typedef struct KsPreviewRows
{
	KsBytes schema; /* as in a SCHEMA, with id 0 */
	KsBytes batch;	/* not aligned */
} KsPreviewRows;

typedef struct KsPeekedMessage
{
	const char *topic;
	int32_t partition; /* -1 if a preview cannot tell */
	int64_t offset;
	int64_t timestamp_ms; /* -1 if it has none */
	KsBytes key;
	KsBytes value;
	KsBytes key_text; /* readable, in UTF-8 */
	KsBytes value_text;
	KsBytes headers_json;
} KsPeekedMessage;

/* The object of a finding that an at-least-once sink has to do without progress records. */
#define KS_PROGRESS_OBJECT "progress topic"

typedef struct KsFinding
{
	bool is_error; /* else a warning */
	const char *object;
	const char *problem;
	const char *fix;
} KsFinding;

/* From now on, remember the keys that go to this topic, in place of any earlier watch of it. */
typedef struct KsWatch
{
	const char *topic;
	uint64_t number;
} KsWatch;

/*
 * A change that has stopped the sink, or the stretch of changes in which lies one that a broker has
 * rejected.  A broker does not say which, so the next writer sends those of a stretch one by one.
 */
typedef struct KsBadRecordReport
{
	KsChangeId first;
	KsChangeId last;
	const char *topic;
	const char *event_id; /* "" until a writer has stopped at it */
	int32_t rejection;	  /* the broker's error code; 0 if we found the fault ourselves */
	bool is_skipped;
} KsBadRecordReport;

#define KS_ANY_PARTITION ((uint32_t) INT32_MAX)

/* A row of a table, or a message of its topic. */
typedef struct KsDigest
{
	KsBytes key;		/* absent only for a row whose key is null, if the topic is compacted */
	uint64_t value;		/* a hash of the row; 0 if the key is deleted */
	uint64_t position;	/* the change's ordinal, or the message's offset */
	uint32_t partition; /* for a row, where it belongs, or KS_ANY_PARTITION if that is not known */
	bool is_recent;		/* it came after the first VERIFY_MARK */
} KsDigest;

/* Add one to the payload of a DIGESTS. */
extern void ks_put_digest(KsBuffer *out, const KsDigest *digest);

/* Take the next one.  Its key points into the reader's bytes. */
extern KsDigest ks_get_digest(KsReader *in);

/*
 * Each pair below appends a payload, and reads it back.  A decoder returns false if the payload is
 * malformed, and its result points into the payload.
 */

/* The payload of a CONFIGURE.  The caller frees the decoded option list. */
extern void ks_encode_configure(KsBuffer *out, const KsConfigure *message);
extern bool ks_decode_configure(KsBytes payload, KsConfigure *message);

/* The payload of a START. */
extern void ks_encode_start(KsBuffer *out, const KsStart *message);
extern bool ks_decode_start(KsBytes payload, KsStart *message);

/* The payload of a NEEDS. */
extern void ks_encode_needs(KsBuffer *out, const KsNeeds *message);
extern bool ks_decode_needs(KsBytes payload, KsNeeds *message);

/* The payload of an END_EPOCH. */
extern void ks_encode_end_epoch(KsBuffer *out, const KsEndEpoch *message);
extern bool ks_decode_end_epoch(KsBytes payload, KsEndEpoch *message);

/* The payload of an EPOCH_DONE. */
extern void ks_encode_epoch_done(KsBuffer *out, const KsEpochDone *message);
extern bool ks_decode_epoch_done(KsBytes payload, KsEpochDone *message);

/* The payload of a PROGRESS. */
extern void ks_encode_progress_reply(KsBuffer *out, const KsProgressReply *message);
extern bool ks_decode_progress_reply(KsBytes payload, KsProgressReply *message);

/* The payload of a STATUS. */
extern void ks_encode_writer_status(KsBuffer *out, const KsWriterStatus *message);
extern bool ks_decode_writer_status(KsBytes payload, KsWriterStatus *message);

/* The payload of an ERROR or a WARNING. */
extern void ks_encode_error(KsBuffer *out, const KsError *message);
extern bool ks_decode_error(KsBytes payload, KsError *message);

/* The payload of a REGISTERED. */
extern void ks_encode_registered(KsBuffer *out, const KsRegistered *message);
extern bool ks_decode_registered(KsBytes payload, KsRegistered *message);

/* The payload of a PEEK. */
extern void ks_encode_peek(KsBuffer *out, const KsPeek *message);
extern bool ks_decode_peek(KsBytes payload, KsPeek *message);

/* The payload of a PREVIEW_ROWS. */
extern void ks_encode_preview_rows(KsBuffer *out, const KsPreviewRows *message);
extern bool ks_decode_preview_rows(KsBytes payload, KsPreviewRows *message);

/* The payload of a MESSAGE. */
extern void ks_encode_peeked_message(KsBuffer *out, const KsPeekedMessage *message);
extern bool ks_decode_peeked_message(KsBytes payload, KsPeekedMessage *message);

/* The payload of a WATCH. */
extern void ks_encode_watch(KsBuffer *out, const KsWatch *message);
extern bool ks_decode_watch(KsBytes payload, KsWatch *message);

/* The payload of a BAD_RECORD. */
extern void ks_encode_bad_record(KsBuffer *out, const KsBadRecordReport *message);
extern bool ks_decode_bad_record(KsBytes payload, KsBadRecordReport *message);

/* The payload of a FINDING. */
extern void ks_encode_finding(KsBuffer *out, const KsFinding *message);
extern bool ks_decode_finding(KsBytes payload, KsFinding *message);

#endif
