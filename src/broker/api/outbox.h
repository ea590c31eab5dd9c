/*
 * outbox.h
 *		The messages that the current transaction has produced.
 */
#ifndef KB_OUTBOX_H
#define KB_OUTBOX_H

#include "broker/codec/records.h"
#include "broker/store/topics.h"

/* Copies its arguments.  The message is appended when the transaction commits. */
extern void kb_outbox_add(const KbTopicRow *topic, int32 index, const KbRecord *record);

#endif
