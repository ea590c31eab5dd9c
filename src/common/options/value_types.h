/*
 * value_types.h
 *		What describes one option, and the types that its value can have.
 */
#ifndef KS_OPTIONS_VALUE_TYPES_H
#define KS_OPTIONS_VALUE_TYPES_H

#include "common/options/option_list.h"
#include "common/options/quantity.h"

typedef struct KsOptionSpec KsOptionSpec;

/* "field" is the option's member of a KsSinkOptions. */
typedef struct KsOptionType
{
	const char *name;
	bool (*parse)(const KsOptionSpec *spec, const char *value, void *field, KsError *err);

	/* Append the canonical spelling.  NULL if a value is stored as it was written. */
	void (*spell)(const KsOptionSpec *spec, const void *field, KsBuffer *out);
} KsOptionType;

extern const KsOptionType ks_text_option;		 /* const char *, not empty */
extern const KsOptionType ks_boolean_option;	 /* bool */
extern const KsOptionType ks_integer_option;	 /* int, as "quantity" says */
extern const KsOptionType ks_enum_option;		 /* int: the value of one of "choices" */
extern const KsOptionType ks_keyword_option;	 /* const char *: the name of one of "choices" */
extern const KsOptionType ks_flags_option;		 /* int: the bits of some "choices", or of "none" */
extern const KsOptionType ks_column_option;		 /* const char *: one column's name, as it is */
extern const KsOptionType ks_columns_option;	 /* KsNameList */
extern const KsOptionType ks_names_option;		 /* KsNameList */
extern const KsOptionType ks_topic_globs_option; /* KsNameList */
extern const KsOptionType
	ks_table_patterns_option;				   /* const char *; its items are quoted as in SQL */
extern const KsOptionType ks_brokers_option;   /* const char * */
extern const KsOptionType ks_urls_option;	   /* KsNameList, with no final slashes */
extern const KsOptionType ks_user_info_option; /* const char * */
extern const KsOptionType ks_token_option;	   /* const char * */
extern const KsOptionType ks_topic_option;	   /* const char * */
extern const KsOptionType ks_topic_pattern_option; /* const char * */

/*
 * Of choices with one value, the first is the canonical spelling.  A NULL name ends them.  An empty
 * name is passed over, so that an option can take only some rows of a shared list.
 */
typedef struct KsChoice
{
	const char *name;
	int value;
} KsChoice;

struct KsOptionSpec
{
	/* A final "*" stands for any text; the field is then a KsOptionList, keyed by that text. */
	const char *name;
	const char *summary;
	const KsOptionType *type;
	size_t offset;			   /* of its field in KsSinkOptions */
	const char *default_value; /* NULL leaves the field zero */
	bool per_table;			   /* may be set for one table; its field is then in "table_defaults" */
	bool may_be_empty;		   /* a list that can have no items */
	bool shapes_messages; /* with another value, a row may have another key, value or partition */
	bool connects;		  /* says where the sink connects, or as whom */
	bool superuser_only;
	bool secret;		 /* its type must never quote a value */
	KsQuantity quantity; /* of an integer */
	const KsChoice *choices;
};

/* Append the canonical choices, separated by commas. */
extern void ks_option_spell_choices(const KsOptionSpec *spec, KsBuffer *out);

#endif
