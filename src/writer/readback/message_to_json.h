/*
 * message_to_json.h
 *		Turns a key or a value into JSON, by the Avro or Protobuf schema whose id it begins with.
 */
#ifndef KS_READBACK_MESSAGE_TO_JSON_H
#define KS_READBACK_MESSAGE_TO_JSON_H

#include "writer/envelope/envelope.h"

/*
 * Learn a table's columns from the payload of its SCHEMA message, so that dates and times in its
 * Protobuf messages are recognized.  A table that cannot be encoded is ignored, because that must
 * not keep its old messages from being read.
 */
extern void ks_message_to_json_add_table(KsBytes payload);

/*
 * Append the bytes as JSON.  Returns false, with "out" as it was, unless they are Avro or Protobuf
 * under a schema that the sink can get.  Ends the process if the registry does not answer.
 */
extern bool ks_message_to_json(KsBytes bytes, KsBuffer *out);

/*
 * The same for bytes that this envelope has made, which needs no registry.  Its schemas are
 * remembered by their address, so the envelope must never be closed.
 */
extern bool ks_own_message_to_json(const KsEnvelope *envelope, KsMessagePart part, KsBytes bytes,
								   KsBuffer *out);

/* Are the bytes in the same format as this part of the envelope, under whichever schema? */
extern bool ks_message_is_like_own(const KsEnvelope *envelope, KsMessagePart part, KsBytes bytes);

#endif
