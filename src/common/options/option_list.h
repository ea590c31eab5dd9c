/*
 * option_list.h
 *		Options as text: lists of name and value pairs, and values that are lists of names.
 */
#ifndef KS_OPTIONS_OPTION_LIST_H
#define KS_OPTIONS_OPTION_LIST_H

#include "common/base/fields.h"

/* What is shown in place of a secret.  If it is stored, the secret has yet to be given. */
#define KS_HIDDEN_SECRET "********"

/* What may stand around the items of a list. */
#define KS_LIST_SPACES " \t\r\n"

typedef struct KsOption
{
	const char *name;
	const char *value;
} KsOption;

/* Each name is there once.  The list owns its array and borrows the strings.  Starts zeroed. */
typedef struct KsOptionList
{
	KsOption *items;
	int count;
} KsOptionList;

/* Add an option, or replace its value. */
extern void ks_option_list_set(KsOptionList *list, const char *name, const char *value);

/* The option's value, or NULL if it is not set. */
extern const char *ks_option_list_get(const KsOptionList *list, const char *name);

/* Is the option set in only one of the lists, or to another value? */
extern bool ks_option_list_differs(const KsOptionList *a, const KsOptionList *b, const char *name);

/* Does nothing if the option is not set.  The others keep their order. */
extern void ks_option_list_remove(KsOptionList *list, const char *name);

/* A new list: "list", with the options of "overrides" added or put in the place of its own. */
extern KsOptionList ks_option_list_override(const KsOptionList *list,
											const KsOptionList *overrides);

/* Free the array but not the strings, and leave the list empty. */
extern void ks_option_list_free(KsOptionList *list);

/* Add a list to a message between a worker and its writer. */
extern void ks_put_option_list(KsBuffer *out, const KsOptionList *list);

/*
 * The strings point into the reader's bytes.  If it fails, the list is empty and need not be freed.
 */
extern KsOptionList ks_get_option_list(KsReader *in);

typedef struct KsNameList
{
	char **names;
	int count;
} KsNameList;

/* Compares exactly, letter case included. */
extern bool ks_name_list_has(const KsNameList *list, const char *name);

/* Have they the same names, in the same order? */
extern bool ks_name_list_equal(const KsNameList *a, const KsNameList *b);

/* Add a name, which it borrows, to a list that began zeroed.  No other list may share its array. */
extern void ks_name_list_add(KsNameList *list, const char *name);

/* A new list that borrows the names of "a", and then those of "b" that "a" lacks. */
extern KsNameList ks_name_list_union(const KsNameList *a, const KsNameList *b);

/* Add a name to a comma-separated list, in double quotes if it needs them. */
extern void ks_name_list_append(KsBuffer *text, const char *name);

/* Such a list of all these names, which the caller may free. */
extern char *ks_name_list_text(const KsNameList *names);

#endif
