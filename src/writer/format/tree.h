/*
 * tree.h
 *		What a key or a value is made of, whatever its format.
 *
 * An envelope builds a tree once for each table, and a format writes both its schema and its
 * messages from that.  A tree is records, nested in one another, whose other members are columns.
 *
 * A message may draw on several rows, such as those before and after an update.  They are its
 * "inputs", and each member says which one it reads.  What the envelope adds to a message, such as
 * a time or an operation, is one more input: see own_row.h.
 */
#ifndef KS_FORMAT_TREE_H
#define KS_FORMAT_TREE_H

#include "common/base/print.h"
#include "common/base/unicode.h"
#include "writer/format/decimal.h"
#include "writer/format/own_row.h"

/* One of the rows that a message is made of. */
typedef struct KsInputRow
{
	const KsColumn *columns; /* NULL makes the records that read this input null */
	uint32_t row;

	/* Which of its nulls stand for values that are not known: all, or those of these columns. */
	bool is_partial;
	uint16_t nunavailable;
	const uint32_t *unavailable;
} KsInputRow;

/* Is this column null only because its out-of-line value could not be recovered? */
static inline bool
ks_is_unavailable(const KsInputRow *input, uint32_t column)
{
	for (uint32_t i = 0; i < input->nunavailable; i++)
	{
		if (input->unavailable[i] == column)
			return true;
	}
	return false;
}

/* How a value is written. */
typedef enum KsEncoding
{
	KS_AS_KIND,			/* as the format writes the field's kind */
	KS_AS_RECORD,		/* not a column: its members are the nodes nested in it */
	KS_AS_ENUM,			/* a TEXT that is one of the node's symbols; a string but in Avro */
	KS_AS_EPOCH_MILLIS, /* a TIMESTAMP or a TIMESTAMPTZ, as an integer */

	/* Only JSON has use for these. */
	KS_AS_EPOCH_MICROS,
	KS_AS_STRING, /* an INT64, NUMERIC, MONEY, JSON, ARRAY or STRUCT, as a string of its text */
	KS_AS_NUMBER, /* an OID, without quotes */
} KsEncoding;

/* Whether a record or a STRUCT is a map in Avro, with its members' labels for keys. */
typedef enum KsMapKind
{
	KS_NOT_A_MAP,
	KS_MAP_OF_STRINGS, /* whose members are all TEXT */
	KS_MAP_OF_SCALARS, /* integers, floats, booleans, timestamps in milliseconds, and else text */
} KsMapKind;

/* What Kafka Connect's schemas say about a type, beyond its kind.  Any of it may be unset. */
typedef struct KsConnectType
{
	const char *name; /* of a logical type, or of a record or a STRUCT with its namespace */
	int version;
	const char *doc;
	const char *parameters; /* a JSON object */
	const char *type;		/* Connect's own, such as "int16", where the kind does not imply it */
} KsConnectType;

/*
 * Where a conversion leaves its result.  Column 0 of the row is the value.  If that is a STRUCT,
 * the columns of its members follow in the order of their nodes.  They may point into the rest.
 */
typedef struct KsConverted
{
	KsOwnRow row;
	char text[KS_PRINT_BYTES];
	KsBuffer bytes; /* as the last conversion left it */
} KsConverted;

typedef struct KsNode KsNode;

/* Turn a value of "node->from", which is not null, into one of the node's own kind. */
typedef const KsFault *KsConversion(const KsNode *node, const KsColumn *column, uint32_t row,
									KsConverted *result);

/* A record, a column, or what is nested in a column: an attribute, or an array's items. */
struct KsNode
{
	KsField field; /* "span" counts nodes; a record is a STRUCT whose "type_name" is its name */
	KsEncoding encoding;
	KsDecimalType decimal;
	KsMapKind map;
	const char *const *symbols; /* of an enum, up to a NULL; "type_name" is its name */

	/* Where it is read.  Within a column, the input is 0 and columns count from the parent's. */
	uint32_t input;
	uint32_t column;

	bool required;			/* a null is a fault, so a schema need not allow for one */
	bool omit_null;			/* left out when null, where the format can do that */
	bool has_one_dimension; /* an array with more is a fault, even in a format that could hold it */
	bool is_unpacked;		/* Protobuf tags each item, and Avro makes a block of each map entry */

	/* For a column that is sent as another type than it has.  The formats see only the result. */
	KsConversion *convert;
	const KsField *from;
	unsigned convert_flags; /* for the conversion to interpret */

	/*
	 * Columns of one row, of the node's own kind, which are never converted.  The first two stand
	 * in for a value that is not known; without them that is treated as a null to be left out.
	 */
	const KsColumn *if_partial;
	const KsColumn *if_unavailable;
	const KsColumn *default_value; /* for the schema to declare; of a scalar only */

	KsConnectType connect;
};

/* Starts zeroed.  Borrows all that its nodes point to, unless it has been told to keep that. */
typedef struct KsTree
{
	const char *namespace_name; /* of the records' names: identifiers, with dots between them */
	KsNode *nodes;				/* depth first; the first is a record */
	uint32_t count;

	KsJsonStyle json_style;
	KsBytes json_schema; /* if set, JSON wraps each message: {"schema":this,"payload":message} */

	KsBuffer node_memory;
	KsBuffer kept; /* pointers to free */
} KsTree;

/* Runs over the nodes that are nested directly in "parent". */
#define KS_FOR_MEMBERS(member, parent) \
	for (const KsNode *(member) = (parent) + 1; (member) < (parent) + (parent)->field.span; \
		 (member) += (member)->field.span)

/* Append copies of "count" nodes.  Returns the first, which is valid until the tree grows. */
extern KsNode *ks_tree_add_nodes(KsTree *tree, const KsNode *nodes, uint32_t count);

/*
 * Add a record, and return its index.  Its members are all that is added until ks_tree_end().
 * "type_name" must be an identifier: see name.h.
 */
extern uint32_t ks_tree_begin_record(KsTree *tree, const char *label, const char *type_name,
									 uint32_t input);

/* Say that all that has been added since this node is nested in it. */
extern void ks_tree_end(KsTree *tree, uint32_t node);

/* Add a column and all that is nested in it, and return its index.  "fields" are the input's. */
extern uint32_t ks_tree_add_column(KsTree *tree, const KsField *fields, uint32_t input,
								   uint32_t column);

/* Add a column that has no KsField, as of a KsOwnRow.  The result is valid until the tree grows. */
extern KsNode *ks_tree_add_scalar(KsTree *tree, uint32_t input, uint32_t column, const char *label,
								  KsKind kind, bool required);

/* Add a required enum, whose column holds a symbol's text. */
extern void ks_tree_add_enum(KsTree *tree, uint32_t input, uint32_t column, const char *label,
							 const char *type_name, const char *const *symbols);

/* Have the tree free this memory from ks_alloc() when it is freed itself.  Returns it. */
extern void *ks_tree_keep(KsTree *tree, void *memory);

/* A string that lives as long as the tree. */
extern const char *ks_tree_printf(KsTree *tree, const char *format, ...) KS_PRINTF(2);

/*
 * Make a constant for a node, which lives as long as the tree.  "value" is as a batch would hold
 * it, and goes through the node's conversion if it has one.  NULL if that finds a fault.
 */
extern const KsColumn *ks_tree_constant(KsTree *tree, const KsNode *node, KsBytes value);

/* Free the nodes and all that the tree keeps.  Close its encoders first. */
extern void ks_tree_free(KsTree *tree);

#endif
