/*
 * filter.c
 *		Parses a filter, and holds it to the rules of a publication's row filter.
 *
 * A filter is stored as text, and resolved again for each shape of its table, under the catalogs
 * of the time.  That is safe because it may refer only to columns and to what is built in and
 * immutable: nothing that it uses can be dropped or redefined.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "server/base/compat.h"
#include "server/rows/filter.h"

/* A filter that is parsed, but not yet resolved against a table. */
typedef struct Syntax
{
	Node *condition;
	List *references;  /* of ColumnRef */
	List *clock_words; /* the locations of literals that, as times, would move with the clock */
	int depth;
} Syntax;

/* Raise an error, with this detail. */
static void
refuse(int sqlstate, const char *detail)
{
	ereport(ERROR,
			(errcode(sqlstate), errmsg("invalid value for sink option \"filter\""),
			 errdetail_internal("%s", detail),
			 errhint("Write a condition on the table's columns, such as \"amount > 100\".")));
}

/* A position in an error is one in the filter, not in the statement that is running. */
static void
show_filter_in_error(void *text)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(text);
	}
	errcontext("sink option \"filter\"");
}

static const char *
name_of(const ColumnRef *reference)
{
	return strVal(linitial(reference->fields));
}

static bool
has_clock_word(const A_Const *literal)
{
	const char *text;

	if (literal->isnull || !IsA(&literal->val, String))
		return false;
	text = asc_tolower(literal->val.sval.sval, strlen(literal->val.sval.sval));
	return strstr(text, "now") || strstr(text, "today") || strstr(text, "tomorrow") ||
		   strstr(text, "yesterday");
}

/* Fill in a Syntax, and refuse what can be told from the syntax alone. */
static bool
walk_syntax(Node *node, void *context)
{
	Syntax *syntax = context;

	if (node == NULL)
		return false;
	if (IsA(node, SubLink))
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED, "A filter cannot have a subquery.");
	if (IsA(node, A_Const) && has_clock_word((A_Const *) node))
		syntax->clock_words = lappend_int(syntax->clock_words, ((A_Const *) node)->location);
	if (IsA(node, ColumnRef))
	{
		const List *fields = castNode(ColumnRef, node)->fields;

		if (list_length(fields) != 1 || !IsA(linitial(fields), String))
			refuse(ERRCODE_FEATURE_NOT_SUPPORTED, "A filter names a column without its table.");
		syntax->references = lappend(syntax->references, node);
	}
	if (++syntax->depth > KS_MAX_FILTER_DEPTH)
		refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
			   "A filter can nest " CppAsString2(KS_MAX_FILTER_DEPTH) " levels deep.");
	(void) raw_expression_tree_walker(node, walk_syntax, context);
	syntax->depth--;
	return false;
}

static Syntax
parse(const char *text)
{
	ErrorContextCallback callback = {error_context_stack, show_filter_in_error,
									 unconstify(char *, text)};
	SelectStmt *bare = makeNode(SelectStmt);
	SelectStmt *parsed;
	Syntax syntax = {0};

	error_context_stack = &callback;
	if (strlen(text) > KS_MAX_FILTER_BYTES)
		refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
			   "A filter can have " CppAsString2(KS_MAX_FILTER_BYTES) " bytes.");

	/* The grammar for an expression takes all that can follow SELECT. */
	parsed = castNode(SelectStmt,
					  linitial_node(RawStmt, raw_parser(text, RAW_PARSE_PLPGSQL_EXPR))->stmt);
	bare->targetList = parsed->targetList;
	bare->limitOption = parsed->limitOption;
	if (list_length(parsed->targetList) != 1 ||
		linitial_node(ResTarget, parsed->targetList)->name != NULL || !equal(bare, parsed))
		refuse(ERRCODE_SYNTAX_ERROR, "A filter is one condition, as after WHERE.");
	error_context_stack = callback.previous;

	syntax.condition = linitial_node(ResTarget, parsed->targetList)->val;
	(void) walk_syntax(syntax.condition, &syntax);
	return syntax;
}

List *
ks_filter_columns(const char *text)
{
	List *references = parse(text).references;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, references)
		names = lappend(names, pstrdup(name_of(lfirst(cell))));
	return names;
}

/* The bytes of the identifier that "text" begins with, quotes and all. */
static size_t
identifier_length(const char *text)
{
	size_t length = 0;

	if (pg_strncasecmp(text, "u&\"", 3) == 0)
		length = 2;
	while (text[length] == '"')
		length += strcspn(text + length + 1, "\"") + 2;
	if (length > 0)
		return length;
	while (isalnum((unsigned char) text[length]) || IS_HIGHBIT_SET(text[length]) ||
		   text[length] == '_' || text[length] == '$')
		length++;
	return length;
}

static int
compare_locations(const ListCell *a, const ListCell *b)
{
	return lfirst_node(ColumnRef, a)->location - lfirst_node(ColumnRef, b)->location;
}

char *
ks_filter_rename(const char *text, const char *from, const char *to)
{
	List *references = parse(text).references;
	StringInfoData result;
	ListCell *cell;
	int copied = 0;

	initStringInfo(&result);
	list_sort(references, compare_locations);
	foreach(cell, references)
	{
		const ColumnRef *reference = lfirst(cell);

		if (reference->location < copied || strcmp(name_of(reference), from) != 0)
			continue;
		appendBinaryStringInfo(&result, text + copied, reference->location - copied);
		appendStringInfoString(&result, quote_identifier(to));
		copied = reference->location + (int) identifier_length(text + reference->location);
	}
	appendStringInfoString(&result, text + copied);
	return result.data;
}

/* The parser's hook for column references, since there is no query with a FROM. */
static Node *
resolve_column(ParseState *state, ColumnRef *reference)
{
	TupleDesc attributes = state->p_ref_hook_state;

	for (int i = 0; i < attributes->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(attributes, i);

		if (column->attisdropped || strcmp(NameStr(column->attname), name_of(reference)) != 0)
			continue;
		if (column->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
			refuse(ERRCODE_FEATURE_NOT_SUPPORTED,
				   "A filter cannot use a virtual generated column; write its expression.");
		return (Node *) makeVar(1, column->attnum, column->atttypid, column->atttypmod,
								column->attcollation, 0);
	}
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("invalid value for sink option \"filter\""),
					errdetail("These rows have no column \"%s\".", name_of(reference)),
					errhint("Change the filter, or add the column to the table.")));
	return NULL;
}

static bool
is_unfit_function(Oid function, void *context)
{
	return function >= FirstNormalObjectId || func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

static bool
is_simple(const Node *node)
{
	static const NodeTag simple[] = {
		T_Var,			T_Const,	   T_OpExpr,	T_DistinctExpr,	  T_NullIfExpr,
		T_FuncExpr,		T_BoolExpr,	   T_CaseExpr,	T_CaseTestExpr,	  T_ScalarArrayOpExpr,
		T_RelabelType,	T_CollateExpr, T_ArrayExpr, T_RowCompareExpr, T_RowExpr,
		T_CoalesceExpr, T_MinMaxExpr,  T_NullTest,	T_BooleanTest,	  T_XmlExpr,
	};

	for (size_t i = 0; i < lengthof(simple); i++)
	{
		if (nodeTag(node) == simple[i])
			return true;
	}
	return false;
}

static bool
has_user_operator(const Node *node)
{
	ListCell *cell;

	if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		return ((const OpExpr *) node)->opno >= FirstNormalObjectId;
	if (IsA(node, ScalarArrayOpExpr))
		return ((const ScalarArrayOpExpr *) node)->opno >= FirstNormalObjectId;
	foreach(cell, IsA(node, RowCompareExpr) ? ((const RowCompareExpr *) node)->opnos : NIL)
	{
		if (lfirst_oid(cell) >= FirstNormalObjectId)
			return true;
	}
	return false;
}

static bool
holds_times(Oid type)
{
	if (type_is_array(type))
		return holds_times(get_element_type(type));
	if (type_is_multirange(type))
		return holds_times(get_multirange_range(type));
	if (type_is_range(type))
		return holds_times(get_range_subtype(type));
	return TypeCategory(type) == TYPCATEGORY_DATETIME;
}

/* Refuse whatever could give another result for the same row at another time, or be dropped. */
static bool
check_expression(Node *node, void *clock_words)
{
	if (node == NULL)
		return false;
	if (IsA(node, Const) && list_member_int(clock_words, ((Const *) node)->location) &&
		holds_times(exprType(node)))
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED,
			   "A filter cannot use a time that moves, such as 'now' or 'today'.");
	if (!IsA(node, List) &&
		(!is_simple(node) || has_user_operator(node) || exprType(node) >= FirstNormalObjectId ||
		 exprCollation(node) >= FirstNormalObjectId ||
		 exprInputCollation(node) >= FirstNormalObjectId ||
		 check_functions_in_node(node, is_unfit_function, NULL)))
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED,
			   "A filter can use only columns, constants, and types, collations, operators and "
			   "immutable functions that are built in.");
	return expression_tree_walker(node, check_expression, clock_words);
}

Expr *
ks_filter_analyze(const char *text, TupleDesc attributes)
{
	Syntax syntax = parse(text);
	Node *condition = syntax.condition;
	ErrorContextCallback callback = {error_context_stack, show_filter_in_error,
									 unconstify(char *, text)};
	ParseState *state = make_parsestate(NULL);

	state->p_sourcetext = text;
	state->p_pre_columnref_hook = resolve_column;
	state->p_ref_hook_state = attributes;
	error_context_stack = &callback;
	condition =
		coerce_to_boolean(state, transformExpr(state, condition, EXPR_KIND_WHERE), "filter");
	assign_expr_collations(state, condition);
	error_context_stack = callback.previous;
	free_parsestate(state);

	(void) check_expression(condition, syntax.clock_words);
	return (Expr *) condition;
}
