/*
 * known_topic.c
 *		Reads and writes known_topic.
 */
#include "postgres.h"

#include "utils/array.h"

#include "server/catalog/known_topic.h"
#include "server/catalog/repair.h"
#include "server/catalog/search.h"
#include "server/catalog/store.h"

#define PARTITION_FIELDS ((int) (sizeof(KsPartitionRecord) / sizeof(int64)))

#define OF_TOPIC(sink_id, topic) \
	KS_ROWS("known_topic", "sink_id = $1 AND topic = $2", ks_uuid_param(sink_id), \
			ks_text_param(topic))

static KsTopicRecord *
read_record(uint64 row)
{
	KsTopicRecord *record = palloc0(sizeof(KsTopicRecord));
	KsParam compacted = ks_catalog_param(row, "is_compacted");
	ArrayType *partitions = (ArrayType *) DatumGetPointer(ks_catalog_datum(row, "partitions"));
	KsParam cluster = ks_catalog_param(row, "cluster_hash");

	strlcpy(record->name, ks_catalog_text(row, "topic"), sizeof(record->name));
	if (!cluster.is_null)
		record->cluster_hash = (uint32) DatumGetInt64(cluster.value);
	if (!compacted.is_null)
		record->compaction = DatumGetBool(compacted.value) ? KS_COMPACTION_ON : KS_COMPACTION_OFF;
	if (partitions == NULL)
		return record;
	if (ARR_NDIM(partitions) != 2 || ARR_DIMS(partitions)[1] != PARTITION_FIELDS ||
		ARR_HASNULL(partitions))
		elog(ERROR, "stored partitions of topic \"%s\" are malformed", record->name);
	record->npartitions = ARR_DIMS(partitions)[0];
	record->partitions = (KsPartitionRecord *) ARR_DATA_PTR(partitions);
	return record;
}

List *
ks_known_topic_load(const KsSinkDef *sink, List **obsolete)
{
	KsCatalog catalog;
	List *records = NIL;
	uint64 rows;

	*obsolete = NIL;
	if (ks_catalog_has_old_storage())
		return NIL;
	ks_catalog_open(&catalog);
	rows = ks_catalog_run(
		"SELECT *, topic IN ($2, $3) OR topic IN"
		"   (SELECT topic FROM kafka_sink_internal.table_definition WHERE sink_id = $1 UNION"
		"    SELECT topic FROM kafka_sink_internal.chosen_topic WHERE sink_id = $1) AS is_wanted"
		"  FROM kafka_sink_internal.known_topic WHERE sink_id = $1",
		KS_PARAMS(ks_uuid_param(&sink->id), ks_text_param(sink->options.dlq_topic),
				  ks_text_param(sink->options.schema_changes_topic)));
	for (uint64 row = 0; row < rows; row++)
	{
		if (DatumGetBool(ks_catalog_datum(row, "is_wanted")))
			records = lappend(records, read_record(row));
		else
			*obsolete = lappend(*obsolete, ks_catalog_text(row, "topic"));
	}
	ks_catalog_close(&catalog);
	return records;
}

static KsParam
partitions_param(const KsTopicRecord *record)
{
	Datum *fields = palloc(sizeof(Datum) * PARTITION_FIELDS * record->npartitions);
	Datum *next = fields;
	ArrayType *array;

	for (int32 i = 0; i < record->npartitions; i++)
	{
		*next++ = Int64GetDatum(record->partitions[i].start_offset);
		*next++ = Int64GetDatum(record->partitions[i].end_offset);
		*next++ = Int64GetDatum(record->partitions[i].landmark_ms);
		*next++ = Int64GetDatum(record->partitions[i].landmark_offset);
	}
	array =
		construct_md_array(fields, NULL, 2, (int[]){record->npartitions, PARTITION_FIELDS},
						   (int[]){1, 1}, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
	return ks_param_or_null(ks_param(INT8ARRAYOID, PointerGetDatum(array)),
							record->npartitions == 0);
}

void
ks_known_topic_store(const pg_uuid_t *sink_id, const KsTopicRecord *record)
{
	const KsColumnValue *values = KS_SET(
		{"sink_id", ks_uuid_param(sink_id)}, {"topic", ks_text_param(record->name)},
		{"is_compacted", ks_param_or_null(ks_bool_param(record->compaction == KS_COMPACTION_ON),
										  record->compaction == KS_COMPACTION_UNKNOWN)},
		{"cluster_hash",
		 ks_param_or_null(ks_int8_param(record->cluster_hash), record->cluster_hash == 0)},
		{"partitions", partitions_param(record)});

	if (!ks_catalog_has_old_storage() &&
		ks_store_update(OF_TOPIC(sink_id, record->name), values) == 0)
		ks_store_insert("known_topic", values, 0);
}

void
ks_known_topic_forget(const pg_uuid_t *sink_id, const char *topic)
{
	ks_store_delete(OF_TOPIC(sink_id, topic));
}

void
ks_known_topic_forget_all(const pg_uuid_t *sink_id)
{
	if (!ks_catalog_has_old_storage())
		ks_store_delete(KS_ROWS("known_topic", "sink_id = $1", ks_uuid_param(sink_id)));
}

bool
ks_known_topic_exists(const KsTableDef *table)
{
	return !ks_catalog_has_old_storage() &&
		   ks_catalog_execute(
			   "SELECT FROM kafka_sink_internal.known_topic WHERE sink_id = $1 AND topic = $2",
			   OF_TOPIC(&table->sink_id, table->topic)->params) > 0;
}

void
ks_known_topic_note_reuse(const KsTableDef *table)
{
	if (ks_definition_is_mirror(table) && !ks_catalog_has_old_storage() &&
		ks_catalog_execute("SELECT FROM kafka_sink_internal.known_topic"
						   " WHERE sink_id = $1 AND topic = $2 AND is_compacted"
						   "   AND 0 < ANY (partitions[:][2:2])",
						   OF_TOPIC(&table->sink_id, table->topic)->params) > 0 &&
		!ks_search_topic_is_shared(table))
		ks_repair_note(&table->sink_id, table->relid, "its topic already had messages");
}
