/*
 * readable.h
 *		Shows bytes that were read from Kafka as text.
 */
#ifndef KS_READABLE_H
#define KS_READABLE_H

#include "common/buffer.h"

/* The bytes themselves if they are UTF-8 with no zero byte, else in bytea's hex form. */
extern void ks_append_readable(KsBuffer *out, KsBytes bytes);

/* The same as a JSON string, or null if they are absent. */
extern void ks_append_readable_json(KsBuffer *out, KsBytes bytes);

#endif
