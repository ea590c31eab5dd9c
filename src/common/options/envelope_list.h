/*
 * envelope_list.h
 *		One row for each envelope.
 *
 * Like the server's rmgrlist.h, this has no include guard.  Its readers define KS_ENVELOPE() to
 * make the ids, the traits, the choices of the option, and the writer's table of envelopes.
 *
 * KS_ENVELOPE(id, name, may users choose it?, the writer's KsEnvelopeType, KsEnvelopeTraits...)
 */
/* clang-format off */

KS_ENVELOPE(KS_ENVELOPE_APPEND, "append", true, ks_envelope_append,
			.operations = KS_OPS_NEW_ROWS,
			.is_bare_row = true,
			.topic_pattern = "{schema}.{table}")

KS_ENVELOPE(KS_ENVELOPE_UPSERT, "upsert", true, ks_envelope_upsert,
			.operations = KS_OPS_ALL_ROWS,
			.is_keyed = true,
			.mirrors_table = true,
			.is_bare_row = true,
			.topic_pattern = "{schema}.{table}",
			.topic_defaults = {.must_be_compacted = true})

KS_ENVELOPE(KS_ENVELOPE_DEBEZIUM, "debezium", true, ks_envelope_debezium,
			.operations = KS_OPS_ALL,
			.is_keyed = true,
			.allows_keyless_table = true,
			.needs_column_defaults = true,
			.takes_debezium_options = true,
			.topic_pattern = "{schema}.{table}",
			.names_topics_as_debezium = true)

KS_ENVELOPE(KS_ENVELOPE_CHANGE_EVENT, "change-event", true, ks_envelope_change_event,
			.operations = KS_OPS_ALL,
			.is_keyed = true,
			.allows_keyless_table = true,
			.has_rows_as_maps = true,
			.has_times_in_ms = true,
			.topic_pattern = "cdc-events-{table}",
			.topic_defaults = KS_WEEK_OF_EVENTS)

KS_ENVELOPE(KS_ENVELOPE_FLAT, "flat", true, ks_envelope_flat,
			.operations = KS_OPS_ALL_ROWS,
			.is_keyed = true,
			.allows_keyless_table = true,
			.takes_sequence_option = true,
			.has_times_in_ms = true,
			.topic_pattern = "cdc-events-{table}",
			.topic_defaults = KS_WEEK_OF_EVENTS)

/* The messages of "schema.changes.topic", which are kept for a year. */
KS_ENVELOPE(KS_ENVELOPE_SCHEMA_CHANGE, "schema-change", false, ks_envelope_schema_change,
			.operations = KS_OPS_ALL_ROWS,
			.is_keyed = true,
			.topic_defaults = KS_LOG_KEPT_FOR_MS("31536000000"))

/* The messages of "dlq.topic", which are kept for 30 days. */
KS_ENVELOPE(KS_ENVELOPE_DLQ_RECORD, "dlq-record", false, ks_envelope_dlq_record,
			.operations = KS_OPS_ALL_ROWS,
			.is_keyed = true,
			.topic_defaults = KS_LOG_KEPT_FOR_MS("2592000000"))
