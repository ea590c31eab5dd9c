/*
 * encoder.h
 *		Makes a tree of Connect's types the key or the value of a table's messages.
 */
#ifndef KS_DEBEZIUM_ENCODER_H
#define KS_DEBEZIUM_ENCODER_H

#include "writer/envelope/debezium/wire.h"
#include "writer/envelope/part.h"

/* Starts as its tree does. */
typedef struct KsConnectPart
{
	KsConnectTree tree;
	const KsEncoder *encoder; /* holds the registry's id */
	KsBytes opening;		  /* what precedes the members, but for a frame */
	bool has_schema;		  /* embedded in each message */
} KsConnectPart;

/* Finish the tree, and give "base" the encoder through which its schema is registered. */
extern bool ks_connect_part_open(KsConnectPart *part, KsPart *base, bool embed_schema,
								 KsError *err);

/* Around the root's members. */
static KS_ALWAYS_INLINE KsWire
ks_connect_part_begin(const KsConnectPart *part, KsBuffer *out)
{
	KsWire wire = {out, part->tree.dialect, part->tree.is_key};

	if (!ks_wire_is_text(&wire))
		ks_append_frame(out, part->encoder);
	ks_wire_copy(&wire, part->opening);
	return wire;
}

static KS_ALWAYS_INLINE void
ks_connect_part_end(const KsConnectPart *part, const KsWire *wire)
{
	if (ks_wire_is_text(wire))
		ks_wire_close(wire, KS_CONNECT_STRUCT, 0);
	if (part->has_schema)
		ks_buffer_append_char(wire->out, '}');
}

#endif
