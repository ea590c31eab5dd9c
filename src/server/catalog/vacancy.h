/*
 * vacancy.h
 *		Keeps what a sink knew of a table that has gone, for the next table of that name.
 *
 * A table's "place" is its topic, its options and its names in the sink: the one that it joined by,
 * and those that it has had since.  No two places of a sink have the same name.  A vacancy is a
 * place that no table holds.  It lasts until one takes it, and is in dumps unless the sink's
 * patterns would give a new table the same.
 *
 * Before the update from version 0.1.0 there are none.
 */
#ifndef KS_CATALOG_VACANCY_H
#define KS_CATALOG_VACANCY_H

#include "server/catalog/definition.h"

typedef struct KsVacancy
{
	/* As it last was.  Its topic is "" if that is the one which the options make of its names. */
	const KsTableDef *table;
	bool is_named;	  /* the source named the table, so no pattern needs to match the next one */
	KsParam versions; /* a JSON array that begins with its latest version */
} KsVacancy;

/*
 * Make a vacancy of the place of a table that is about to leave its sink, or has just been dropped.
 */
extern void ks_vacancy_add(const KsTableDef *table, bool has_usual_topic, bool is_named);

/* The vacancy with this name, or NULL. */
extern KsVacancy *ks_vacancy_find(const pg_uuid_t *sink_id, const char *name);

/*
 * Delete the vacancy with this name.  False if there is none, or another transaction has taken it.
 */
extern bool ks_vacancy_remove(const pg_uuid_t *sink_id, const char *name);

/* All names of the sink's vacancies, or "only_named" the last name of each that was named. */
extern KsNameList ks_vacancy_names(const pg_uuid_t *sink_id, bool only_named);

/* The KsTableDefs of those whose own options or history may hide a column. */
extern List *ks_vacancy_load_hiding(const KsSinkDef *sink);

#endif
