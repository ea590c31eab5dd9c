/*
 * definition_views.sql
 *		The views of sinks, their tables and the tables' versions.
 *
 * Every view with rows for a sink starts from visible_sink, which decides who may see it.
 */

-- The sinks that the current user may see.  Only other views read it.
CREATE VIEW kafka_sink.visible_sink WITH (security_barrier) AS
SELECT s.id, s.name, o.owner::pg_catalog.regrole, s.schemas, s.paused, s.created_at, s.options,
       defaults.options || pg_catalog.jsonb_build_object('source.only', s.only_by_default::text)
           || s.options AS effective_options,
       s.patterns
  FROM kafka_sink_internal.sink_definition s,
       LATERAL (SELECT coalesce(pg_catalog.min(srvowner), 0)
                  FROM pg_catalog.pg_foreign_server
                  JOIN pg_catalog.pg_foreign_data_wrapper w ON w.oid = srvfdw
                 WHERE srvname = s.server AND fdwname = 'kafka_sink_definition') o (owner),
       (SELECT pg_catalog.jsonb_object_agg(option, default_value)
          FROM kafka_sink.option_table() WHERE default_value IS NOT NULL) defaults (options)
 WHERE pg_catalog.pg_has_role(o.owner, 'USAGE') OR pg_catalog.pg_has_role('pg_monitor', 'USAGE');

-- Being STABLE, it is not called for a query that does not read the column.
CREATE FUNCTION kafka_sink.sink_statement(id uuid)
RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'ks_sql_sink_statement';

CREATE FUNCTION kafka_sink.pattern_matches(pattern text, schema_name name, table_name name)
RETURNS boolean LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'ks_sql_pattern_matches';

CREATE VIEW kafka_sink.sinks WITH (security_barrier) AS
SELECT s.name, s.owner,
       nullif(pg_catalog.concat_ws(', ', whole.source, t.source), '') AS source,
       coalesce(t.only_topic, s.options ->> 'topic',
                CASE WHEN s.options ? 'topic.column' THEN '{topic}' END,
                (SELECT CASE WHEN takes_topic_prefix
                             THEN coalesce(s.options ->> 'topic.prefix', s.name) || '.'
                             ELSE '' END || topic_pattern
                   FROM kafka_sink.envelope_traits()
                  WHERE envelope = s.effective_options ->> 'envelope')) AS topic,
       s.effective_options ->> 'format' AS format,
       s.effective_options ->> 'envelope' AS envelope,
       s.effective_options ->> 'delivery.guarantee' AS delivery_guarantee,
       s.paused, s.options, state.slot_name, s.created_at,
       kafka_sink.sink_statement(s.id) AS definition
  FROM kafka_sink.visible_sink s
  LEFT JOIN kafka_sink_internal.sink_state state ON state.sink_id = s.id,
       LATERAL (SELECT pg_catalog.string_agg(item, ', ' ORDER BY item)
                  FROM (SELECT pg_catalog.quote_ident(schema) || '.*'
                          FROM pg_catalog.unnest(s.schemas) schema
                        UNION SELECT value FROM pg_catalog.jsonb_each_text(s.patterns)) i (item))
           whole (source),
       LATERAL (SELECT pg_catalog.string_agg(
                           CASE WHEN (s.effective_options || d.options) ->> 'source.only' = 'true'
                                 AND (d.options ? 'source.only'
                                      OR c.relkind = 'r' AND c.relhassubclass)
                                THEN 'ONLY ' ELSE '' END || source::text,
                           ', ' ORDER BY source::text)
                       FILTER (WHERE (n.nspname = ANY (s.schemas)) IS NOT TRUE AND NOT EXISTS (
                           SELECT FROM pg_catalog.jsonb_each_text(s.patterns)
                            WHERE kafka_sink.pattern_matches(value, n.nspname, c.relname)))
                       AS source,
                       CASE WHEN pg_catalog.count(DISTINCT topic) = 1
                            THEN pg_catalog.min(topic) END AS only_topic
                  FROM kafka_sink_internal.table_definition d
                  LEFT JOIN pg_catalog.pg_class c ON c.oid = source
                  LEFT JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
                 WHERE sink_id = s.id AND NOT dropped) t;

CREATE FUNCTION kafka_sink.sink_scan_position(id uuid)
RETURNS TABLE (scan_number bigint, scan_rows bigint)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_sink_scan_position';

CREATE FUNCTION kafka_sink.sink_repairs(id uuid)
RETURNS TABLE (source regclass, state text, cause text, rows_compared bigint, rows_sent bigint)
LANGUAGE c STRICT ROWS 10 AS 'MODULE_PATHNAME', 'ks_sql_sink_repairs';

CREATE FUNCTION kafka_sink.table_key_columns(id uuid, source regclass)
RETURNS text[] LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'ks_sql_table_key_columns';

CREATE FUNCTION kafka_sink.table_hidden_columns(id uuid, source regclass)
RETURNS text[] LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'ks_sql_table_hidden_columns';

CREATE FUNCTION kafka_sink.table_problem(id uuid, source regclass)
RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'ks_sql_table_problem';

CREATE VIEW kafka_sink.tables WITH (security_barrier) AS
SELECT s.name, t.source, t.topic,
       kafka_sink.table_key_columns(s.id, t.source) AS key_columns,
       t.options,
       CASE WHEN scans.total > 0 THEN
                 CASE WHEN scans.finished = scans.total THEN 'done'
                      WHEN scans.begun > 0 THEN 'running'
                      ELSE 'pending' END
            WHEN state.scan_at_start IS NOT TRUE
                 OR (s.effective_options || t.options) ->> 'snapshot' = 'never' THEN 'none'
            WHEN state.start_snapshot IS NULL THEN 'pending'
            ELSE 'done'     -- a table with no blocks needs no scan
       END AS snapshot_state,
       coalesce(scans.rows_sent, 0) AS snapshot_rows,
       scans.rows_estimated AS snapshot_rows_estimated,
       repair.state IS NOT NULL AS needs_repair,
       kafka_sink.table_hidden_columns(s.id, t.source) AS hidden_columns,
       kafka_sink.table_problem(s.id, t.source) AS problem,
       repair.state AS repair_state, repair.cause AS repair_cause,
       repair.rows_compared AS repair_rows_compared, repair.rows_sent AS repair_rows_sent
  FROM kafka_sink.visible_sink s
  LEFT JOIN kafka_sink_internal.sink_state state ON state.sink_id = s.id
       -- Shared memory is ahead of the table, except after a restart.
 CROSS JOIN LATERAL (SELECT * FROM kafka_sink.sink_scan_position(s.id)
                     UNION ALL SELECT state.scan_number, state.scan_rows
                     ORDER BY 1 DESC, 2 DESC LIMIT 1) reached
       -- As one value, so that the function is called once for the sink and not for each table.
 CROSS JOIN LATERAL (SELECT pg_catalog.jsonb_object_agg(r.source::pg_catalog.oid, r) AS by_table
                       FROM kafka_sink.sink_repairs(s.id) r) repairs
  JOIN kafka_sink_internal.table_definition t ON t.sink_id = s.id AND NOT t.dropped
 CROSS JOIN pg_catalog.jsonb_to_record(repairs.by_table -> t.source::pg_catalog.oid::text)
       repair (state text, cause text, rows_compared bigint, rows_sent bigint)
 CROSS JOIN LATERAL (
       SELECT pg_catalog.count(*) AS total,
              pg_catalog.count(*) FILTER (WHERE number < reached.scan_number) AS finished,
              pg_catalog.count(*) FILTER (WHERE number <= reached.scan_number) AS begun,
              pg_catalog.sum(CASE WHEN number < reached.scan_number THEN rows_read
                                  WHEN number = reached.scan_number THEN reached.scan_rows
                             END)::bigint AS rows_sent,
              pg_catalog.sum(rows_estimated)::bigint AS rows_estimated
         FROM kafka_sink_internal.table_scan
        WHERE sink_id = s.id AND source = t.source::pg_catalog.oid) scans;

CREATE VIEW kafka_sink.schemas WITH (security_barrier) AS
SELECT s.name, v.source, v.version, value.subject, value.registry_id,
       coalesce(value.definition,
                CASE WHEN (s.effective_options || t.options) ->> 'format'
                          IN (SELECT format FROM kafka_sink.format_traits() WHERE NOT has_schema)
                     THEN shown.columns::text END) AS definition,
       v.effective_from, shown.columns, v.changes,
       key.subject AS key_subject, key.registry_id AS key_registry_id,
       key.definition AS key_definition
  FROM kafka_sink.visible_sink s
  JOIN kafka_sink_internal.table_definition t ON t.sink_id = s.id AND NOT t.dropped
  JOIN kafka_sink_internal.table_version v ON (v.sink_id, v.source) = (t.sink_id, t.source)
  LEFT JOIN kafka_sink_internal.registered_schema value
         ON (value.sink_id, value.source, value.version) = (v.sink_id, v.source, v.version)
        AND NOT value.is_key
  LEFT JOIN kafka_sink_internal.registered_schema key
         ON (key.sink_id, key.source, key.version) = (v.sink_id, v.source, v.version) AND key.is_key,
       LATERAL (SELECT coalesce(pg_catalog.jsonb_agg(field - '{id, position, sent_as}'::text[]), '[]')
                  FROM pg_catalog.jsonb_array_elements(v.fields) field) shown (columns);
