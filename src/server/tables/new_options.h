/*
 * new_options.h
 *		Follows a change of a table's options, or of its sink's.
 */
#ifndef KS_TABLES_NEW_OPTIONS_H
#define KS_TABLES_NEW_OPTIONS_H

#include "server/catalog/definition.h"

/*
 * The table has new options, which have been stored under the locks of the table and the sink.
 * Raises an error if they do not suit it.  Moves it to "given_topic", or if that is NULL to the
 * topic that they name, and notes whether that needs repair.  Returns its topic.
 */
extern const char *ks_new_options_follow(const KsSinkDef *sink, const KsTableDef *before,
										 const KsTableDef *stored, const char *given_topic);

#endif
