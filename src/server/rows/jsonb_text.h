/*
 * jsonb_text.h
 *		Prints a jsonb value straight into a buffer.
 */
#ifndef KS_ROWS_JSONB_TEXT_H
#define KS_ROWS_JSONB_TEXT_H

#include "utils/jsonb.h"

#include "common/base/buffer.h"

/*
 * Append the text that jsonb_out() would return, in the database's encoding.  If that is longer
 * than "most_bytes", this stops soon after it has appended as much, and returns false.
 */
extern bool ks_jsonb_append_text(KsBuffer *out, const Jsonb *jsonb, int64 most_bytes);

#endif
