/*
 * connect.h
 *		A key or a value as Kafka Connect sees it: a tree of Connect's types, in one dialect.
 *
 * Debezium describes its messages in Connect's terms, and a converter decides their bytes.  A
 * dialect stands for such a converter.
 */
#ifndef KS_CONNECT_H
#define KS_CONNECT_H

#include "writer/format/decimal.h"

typedef enum KsDialect
{
	KS_DIALECT_JSON,
	KS_DIALECT_HEADER, /* Connect's Values.convertToString(), which is nearly JSON */
	KS_DIALECT_AVRO,
	KS_DIALECT_PROTOBUF,
} KsDialect;

typedef enum KsConnectType
{
	KS_CONNECT_BOOLEAN,
	KS_CONNECT_INT16,
	KS_CONNECT_INT32,
	KS_CONNECT_INT64,
	KS_CONNECT_FLOAT,
	KS_CONNECT_DOUBLE,
	KS_CONNECT_STRING,
	KS_CONNECT_BYTES,
	KS_CONNECT_ARRAY, /* the next node describes the items */
	KS_CONNECT_MAP,	  /* of strings; the nodes nested in it are the keys that it may have */
	KS_CONNECT_STRUCT,
} KsConnectType;

/* Where values are written, and how. */
typedef struct KsWire
{
	KsBuffer *out;
	KsDialect dialect;
	bool is_key; /* whose bytes must be Debezium's, even where a value's are more exact */
} KsWire;

struct KsConnectNode;

/* Write a column's value, which is not null, as the node's type. */
typedef KsValueFault KsConversion(const KsWire *wire, const struct KsConnectNode *node,
								  const KsColumn *column, uint32_t row);

typedef struct KsConnectNode
{
	/* What comes before a value, and what stands for a null: set by ks_connect_finish(). */
	KsBytes lead;
	KsBytes absent; /* no data if a null is a fault */

	/* For a column, or a field nested in one. */
	KsConversion *convert;
	const KsField *field;
	uint32_t column;
	KsDecimalType decimal;
	bool is_never_null;

	KsConnectType type;
	uint32_t span;	   /* counts this node and those nested in it */
	const char *label; /* "" for items, and for the root */
	uint32_t number;   /* in Protobuf; 0 stands for its place among its siblings */
	bool optional;

	const char *name; /* these four may be unset */
	int version;
	const char *doc;
	const char *parameters; /* a JSON object */

	KsBytes default_value; /* in the tree's dialect; no data if there is none */
	const char *default_json;

	/* For want of a value and a default: a string's own text, or what a struct is converted from.
	 */
	const char *empty_value;
} KsConnectNode;

/* Starts zeroed, but for its dialect and "is_key". */
typedef struct KsConnectTree
{
	KsDialect dialect;
	bool is_key;
	KsBuffer nodes; /* depth first */
	KsBuffer kept;	/* pointers to free */
} KsConnectTree;

/* Returns the node's index.  Add what is nested in it next, and then end it. */
extern uint32_t ks_connect_add(KsConnectTree *tree, KsConnectNode node);
extern void ks_connect_end(KsConnectTree *tree, uint32_t index);

/* Add a node and all that is nested in it, under this label. */
extern uint32_t ks_connect_add_copy(KsConnectTree *tree, const KsConnectNode *nodes,
									const char *label, bool optional);

/* Take over a buffer until the tree is freed.  A zero byte follows the result. */
extern KsBytes ks_connect_keep(KsConnectTree *tree, KsBuffer *buffer);
extern const char *ks_connect_format(KsConnectTree *tree, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The name of a composite that is a member of "owner".  As elsewhere, it is that of its place. */
extern const char *ks_connect_place(KsConnectTree *tree, const char *owner, const char *label);

/* End the root.  No node may be added after this. */
extern bool ks_connect_finish(KsConnectTree *tree, KsError *err);
extern void ks_connect_free(KsConnectTree *tree);

static inline uint32_t
ks_connect_count(const KsConnectTree *tree)
{
	return (uint32_t) (tree->nodes.length / sizeof(KsConnectNode));
}

/* Valid until the next node is added. */
static inline KsConnectNode *
ks_connect_node(const KsConnectTree *tree, uint32_t index)
{
	return (KsConnectNode *) (void *) tree->nodes.data + index;
}

#define KS_CONNECT_FOR_MEMBERS(member, parent) \
	for (const KsConnectNode *(member) = (parent) + 1; (member) < (parent) + (parent)->span; \
		 (member) += (member)->span)

/* The schema of a finished tree: as JsonConverter embeds it, and as AvroConverter registers it. */
extern void ks_connect_json_schema(const KsConnectTree *tree, KsBuffer *out);
extern void ks_connect_avro_schema(const KsConnectTree *tree, KsWireSchema *schema);

/* For those: append a comma and a member of a JSON object, unless its value is NULL or 0. */
extern void ks_put_raw_property(KsBuffer *out, const char *name, const char *json);
extern void ks_put_string_property(KsBuffer *out, const char *name, const char *text);
extern void ks_put_count_property(KsBuffer *out, const char *name, int count);

#endif
