/*
 * literal.h
 *		Spells a row so that the server's input functions give its very values back.
 */
#ifndef KS_LITERAL_H
#define KS_LITERAL_H

#include "writer/format/tree.h"

/* Append the "row" of letter.h, less its unavailable columns.  False if a text is not UTF-8. */
extern bool ks_append_literal_row(KsBuffer *out, const KsSchema *schema, const KsRecord *row);

#endif
