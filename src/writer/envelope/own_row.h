/*
 * own_row.h
 *		What an envelope adds to a message, as one more source of its tree: columns of one row.
 */
#ifndef KS_OWN_ROW_H
#define KS_OWN_ROW_H

#include "writer/format/tree.h"

#define KS_MAX_OWN_COLUMNS 24

/* Starts zeroed, and must not move.  A column keeps its value until it is set again. */
typedef struct KsOwnRow
{
	KsColumn columns[KS_MAX_OWN_COLUMNS];
	union
	{
		uint8_t boolean;
		int32_t int32;
		int64_t int64;
		uint32_t offsets[2];
	} cells[KS_MAX_OWN_COLUMNS];
} KsOwnRow;

static inline KsRecord
ks_own_record(const KsOwnRow *row)
{
	return (KsRecord){.columns = row->columns};
}

/*
 * Add a member that reads one such column to the tree's open record.  The result is for the
 * caller to adjust, and valid until the tree grows.
 */
static inline KsNode *
ks_own_add(KsTree *tree, uint32_t source, uint32_t column, const char *label, KsKind kind,
		   bool required)
{
	KsField field = {.kind = kind, .span = 1, .label = label, .type_name = "", .typmod = -1};
	uint32_t node = ks_tree_add_column(tree, &field, source, 0);

	tree->nodes[node].column = column;
	tree->nodes[node].required = required;
	return &tree->nodes[node];
}

/* The same for a required enum, whose column holds a symbol's text. */
static inline void
ks_own_add_enum(KsTree *tree, uint32_t source, uint32_t column, const char *label,
				const char *type_name, const char *const *symbols)
{
	KsNode *node = ks_own_add(tree, source, column, label, KS_KIND_TEXT, true);

	node->encoding = KS_AS_ENUM;
	node->field.type_name = type_name;
	node->symbols = symbols;
}

static inline void
ks_own_set_null(KsOwnRow *row, uint32_t column)
{
	row->columns[column] = (KsColumn){.validity = (const uint8_t *) "", .nrows = 1};
}

/* For the setters below. */
static inline void
ks_own_use_cell(KsOwnRow *row, uint32_t column)
{
	row->columns[column] = (KsColumn){.values = (const char *) &row->cells[column], .nrows = 1};
}

static inline void
ks_own_set_bool(KsOwnRow *row, uint32_t column, bool value)
{
	row->cells[column].boolean = value;
	ks_own_use_cell(row, column);
}

static inline void
ks_own_set_int32(KsOwnRow *row, uint32_t column, int32_t value)
{
	row->cells[column].int32 = value;
	ks_own_use_cell(row, column);
}

static inline void
ks_own_set_int64(KsOwnRow *row, uint32_t column, int64_t value)
{
	row->cells[column].int64 = value;
	ks_own_use_cell(row, column);
}

/* These two borrow the text. */
static inline void
ks_own_set_bytes(KsOwnRow *row, uint32_t column, KsBytes value)
{
	uint32_t *offsets = row->cells[column].offsets;

	offsets[0] = 0;
	offsets[1] = (uint32_t) value.length;
	row->columns[column] = (KsColumn){NULL, offsets, value.data, value.length, 1};
}

static inline void
ks_own_set_string(KsOwnRow *row, uint32_t column, const char *value)
{
	ks_own_set_bytes(row, column, (KsBytes){value, strlen(value)});
}

#endif
