/*
 * record_client.h
 *		Writes single progress records outside any transaction, for an at-least-once sink.
 */
#ifndef KS_KAFKA_RECORD_CLIENT_H
#define KS_KAFKA_RECORD_CLIENT_H

#include "common/base/buffer.h"
#include "common/base/error.h"

/* How one attempt to write a record ended. */
typedef struct KsRecordOutcome
{
	int64_t offset;		  /* of the record; -1 if the attempt failed */
	bool may_have_landed; /* although it failed */
	KsError problem;	  /* why it failed; of kind PERMANENT if that needs a person */
} KsRecordOutcome;

/*
 * Start writing a copy of this record, creating the topic if it is missing and we may.  Does not
 * wait.  The last attempt must have ended.
 */
extern void ks_record_client_begin(KsBytes record);

/* For a service: true, once, when that attempt has ended.  No failure makes the writer give up. */
extern bool ks_record_client_try_end(KsRecordOutcome *outcome);

/* End the client and its connections, in the background.  The next attempt makes a new one. */
extern void ks_record_client_close(void);

#endif
