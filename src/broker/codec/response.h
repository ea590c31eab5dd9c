/*
 * response.h
 *		Writes the answer that a request holds.
 */
#ifndef KB_RESPONSE_H
#define KB_RESPONSE_H

#include "broker/codec/request.h"

/* Append a whole frame, with its length. */
extern void kb_response_write(const KbRequest *request, KsBuffer *out);

/* Answer the request, and each topic and partition in it, with one error. */
extern void kb_request_refuse(KbRequest *request, KbError error);

/* The same for one topic. */
extern void kb_topic_refuse(KbTopic *topic, KbError error);

extern void kb_part_refuse(KbPart *part, KbError error, const char *message);

#endif
