/*
 * unicode.h
 *		Checks UTF-8, and writes it as a JSON string.
 */
#ifndef KS_UNICODE_H
#define KS_UNICODE_H

#include "common/buffer.h"

/* The length of the character that begins "text", which is not empty; 0 if it is not UTF-8. */
extern size_t ks_utf8_character_bytes(KsBytes text);

/* These return false if the text is not UTF-8, and may then have appended any part of it. */
extern bool ks_append_utf8(KsBuffer *out, KsBytes text);
extern bool ks_append_json_string(KsBuffer *out, KsBytes text);

#endif
