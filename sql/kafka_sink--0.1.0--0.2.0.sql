\echo Use "ALTER EXTENSION kafka_sink UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- The library of 0.1.0 lacks this function, and could not work with what follows.
DO $$
BEGIN
    CREATE FUNCTION kafka_sink.sink_waits(id uuid)
    RETURNS TABLE (
        throttled boolean, lock_wait_seconds double precision, vacuum_held_seconds double precision)
    LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_sink_waits';
EXCEPTION WHEN undefined_function THEN
    RAISE EXCEPTION 'the server still runs the library of kafka_sink 0.1.0'
        USING ERRCODE = 'object_not_in_prerequisite_state',
              HINT = 'Restart the server, then run ALTER EXTENSION kafka_sink UPDATE;';
END
$$;

/*
 * Lock all our tables and views, and keep DDL off the sinks' tables.  Others come to them in any
 * order, so give way and try again before a deadlock can abort one of theirs.  LOCK would not do:
 * it refuses a materialized view, and on a view also takes the system catalogs that the view reads.
 */
DO $$
DECLARE
    usual_timeout CONSTANT text := pg_catalog.current_setting('lock_timeout');
    member record;
BEGIN
    PERFORM pg_catalog.set_config('lock_timeout', '50ms', true);
    LOOP
        BEGIN
            FOR member IN
                SELECT c.oid::pg_catalog.regclass AS name, c.relowner::pg_catalog.regrole AS owner
                  FROM pg_catalog.pg_class c
                  JOIN pg_catalog.pg_depend d
                    ON (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e')
                 WHERE c.relnamespace = 'kafka_sink'::pg_catalog.regnamespace
                   AND c.relkind IN ('r', 'v')
                 ORDER BY c.oid
            LOOP
                EXECUTE pg_catalog.format('ALTER TABLE %s OWNER TO %s', member.name, member.owner);
            END LOOP;
            FOR member IN
                SELECT oid::pg_catalog.regclass AS name FROM pg_catalog.pg_class
                 WHERE oid IN (SELECT source FROM kafka_sink.table_definition UNION
                               SELECT pg_catalog.unnest(excluded) FROM kafka_sink.sink_definition)
            LOOP
                EXECUTE pg_catalog.format(
                    'PREPARE kafka_sink_lock AS SELECT FROM ONLY %s; DEALLOCATE kafka_sink_lock',
                    member.name);
            END LOOP;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_catalog.pg_sleep(0.1);
        END;
    END LOOP;
    PERFORM pg_catalog.set_config('lock_timeout', usual_timeout, true);
END
$$;

/*
 * The new storage.  kafka_sink--0.2.0.sql explains it.
 */

CREATE SCHEMA kafka_sink_internal;

CREATE MATERIALIZED VIEW kafka_sink_internal.sink_definition AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    id uuid,
    name text,
    server name,
    options jsonb,
    paused boolean,
    lc_monetary text,
    schemas name[],
    patterns jsonb,
    excluded regclass[],
    left_out text[],
    created_table regclass,
    created_at timestamptz,
    only_by_default boolean
);
CREATE UNIQUE INDEX ON kafka_sink_internal.sink_definition (id);
CREATE UNIQUE INDEX ON kafka_sink_internal.sink_definition (name);

CREATE MATERIALIZED VIEW kafka_sink_internal.table_definition AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    source regclass,
    topic text,
    first_schema text,
    first_name text,
    options jsonb,
    column_names text[],
    numbering bigint[],
    default_key text[],
    turns pg_lsn[],
    dropped boolean,
    is_stopped boolean,
    names text[],
    former_names text[],
    former_columns integer[],
    former_until pg_lsn[],
    hidden_until pg_lsn[],
    inherited_exclusions text[]
);
CREATE UNIQUE INDEX ON kafka_sink_internal.table_definition (sink_id, source);
CREATE INDEX ON kafka_sink_internal.table_definition (source);
CREATE INDEX ON kafka_sink_internal.table_definition (sink_id, topic);
CREATE INDEX ON kafka_sink_internal.table_definition USING gin (names) WITH (fastupdate = off);
CREATE INDEX ON kafka_sink_internal.table_definition (sink_id)
    WHERE options ?| '{columns, columns.exclude}' OR former_names <> '{}';

CREATE MATERIALIZED VIEW kafka_sink_internal.former_definition AS
SELECT * FROM kafka_sink_internal.table_definition, pg_catalog.jsonb_to_recordset('[]') AS more (
    until pg_lsn,
    is_named boolean,
    versions jsonb,
    server text
);
CREATE INDEX ON kafka_sink_internal.former_definition (sink_id, until);
CREATE INDEX ON kafka_sink_internal.former_definition USING gin (names) WITH (fastupdate = off);

CREATE MATERIALIZED VIEW kafka_sink_internal.table_version AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    source regclass,
    version integer,
    effective_from timestamptz,
    schema_name text,
    table_name text,
    fields jsonb,
    indexes jsonb,
    changes jsonb,
    highest_column_number integer,
    highest_nested_number integer,
    full_xid bigint,
    command_id integer
);
CREATE UNIQUE INDEX ON kafka_sink_internal.table_version (sink_id, source, version);

CREATE MATERIALIZED VIEW kafka_sink_internal.registered_schema AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    source regclass,
    version integer,
    is_key boolean,
    subject text,
    registry_id integer,
    definition text
);
CREATE UNIQUE INDEX ON kafka_sink_internal.registered_schema (sink_id, source, version, is_key);

CREATE MATERIALIZED VIEW kafka_sink_internal.sink_state AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    system_identifier bigint,
    database_oid oid,
    slot_name text,
    transactional_id text,
    progress_topic text,
    progress_topic_generated boolean,
    is_suspended boolean,
    start_snapshot bytea,
    scan_at_start boolean,
    commit_lsn pg_lsn,
    commit_ordinal bigint,
    scan_number integer,
    scan_ordinal bigint,
    scan_rows bigint,
    next_epoch bigint,
    slot_limit pg_lsn,
    token bigint,
    inherited_token bigint,
    exactly_once boolean,
    timeline bigint,
    sent_limit pg_lsn,
    superseded text,
    progress_problem text,
    progress_hint text,
    failed_at timestamptz,
    problem text,
    hint text
);
CREATE UNIQUE INDEX ON kafka_sink_internal.sink_state (sink_id);
CREATE UNIQUE INDEX ON kafka_sink_internal.sink_state (slot_name);

CREATE MATERIALIZED VIEW kafka_sink_internal.table_scan AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    id bigint,
    sink_id uuid,
    number integer,
    source oid,
    leaf oid,
    filenode oid,
    blocks bigint,
    snapshot bytea,
    rows_estimated bigint,
    rows_read bigint
);
CREATE SEQUENCE kafka_sink_internal.table_scan_id_seq;
CREATE UNIQUE INDEX ON kafka_sink_internal.table_scan (id);
CREATE UNIQUE INDEX ON kafka_sink_internal.table_scan (sink_id, number);
CREATE INDEX ON kafka_sink_internal.table_scan (sink_id, source);

CREATE MATERIALIZED VIEW kafka_sink_internal.repair_cause AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    id bigint,
    sink_id uuid,
    source oid,
    cause text,
    only_for_mirror boolean,
    is_log boolean,
    problem text,
    hint text
);
CREATE SEQUENCE kafka_sink_internal.repair_cause_id_seq;
CREATE UNIQUE INDEX ON kafka_sink_internal.repair_cause (id);
CREATE INDEX ON kafka_sink_internal.repair_cause (sink_id, source);

CREATE MATERIALIZED VIEW kafka_sink_internal.bad_event AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    first_source bigint,
    first_ordinal bigint,
    last_source bigint,
    last_ordinal bigint,
    topic text,
    event_id text,
    rejection integer,
    is_skipped boolean
);
CREATE UNIQUE INDEX bad_event_changes_idx ON kafka_sink_internal.bad_event
    (sink_id, first_source, first_ordinal, last_source, last_ordinal);

CREATE MATERIALIZED VIEW kafka_sink_internal.chosen_topic AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    topic text
);
CREATE UNIQUE INDEX ON kafka_sink_internal.chosen_topic (sink_id, topic);

CREATE MATERIALIZED VIEW kafka_sink_internal.former_destination AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    occasion text,
    brokers text[],
    topics text[],
    transactional_ids text[]
);
CREATE INDEX ON kafka_sink_internal.former_destination (sink_id);

CREATE MATERIALIZED VIEW kafka_sink_internal.known_topic AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    topic text,
    is_compacted boolean,
    cluster_hash bigint,
    partitions bigint[]
);
CREATE UNIQUE INDEX ON kafka_sink_internal.known_topic (sink_id, topic);

CREATE MATERIALIZED VIEW kafka_sink_internal.parcel AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    contents bytea
);
ALTER MATERIALIZED VIEW kafka_sink_internal.parcel ALTER contents SET STORAGE EXTERNAL;

CREATE MATERIALIZED VIEW kafka_sink_internal.emit_mark AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    closed_lsn pg_lsn
);

CREATE MATERIALIZED VIEW kafka_sink_internal.history_entry AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    id bigint,
    at timestamptz,
    kind text,
    detail text
);
CREATE SEQUENCE kafka_sink_internal.history_entry_id_seq;
CREATE UNIQUE INDEX ON kafka_sink_internal.history_entry (sink_id, id);

CREATE MATERIALIZED VIEW kafka_sink_internal.lent_identity AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    leaf oid,
    own "char",
    is_announced boolean
);
CREATE UNIQUE INDEX ON kafka_sink_internal.lent_identity (leaf);

CREATE MATERIALIZED VIEW kafka_sink_internal.dead_letter AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    id bigint,
    sink_id uuid,
    slot_name text,
    event_id text,
    source regclass,
    operation integer,
    topic text,
    is_compacted boolean,
    key bytea,
    value bytea,
    headers bytea,
    new_row bytea,
    old_row bytea,
    error_type text,
    error text,
    retry_count integer,
    failed_at timestamptz,
    status text
);
CREATE SEQUENCE kafka_sink_internal.dead_letter_id_seq;
CREATE UNIQUE INDEX ON kafka_sink_internal.dead_letter (id);
CREATE UNIQUE INDEX ON kafka_sink_internal.dead_letter (sink_id, slot_name, event_id);
CREATE INDEX ON kafka_sink_internal.dead_letter (sink_id, id) WHERE status = 'open';
CREATE INDEX ON kafka_sink_internal.dead_letter (sink_id, source, id) WHERE status = 'waiting';
ALTER MATERIALIZED VIEW kafka_sink_internal.dead_letter
    ALTER key SET STATISTICS 0, ALTER value SET STATISTICS 0, ALTER headers SET STATISTICS 0,
    ALTER new_row SET STATISTICS 0, ALTER old_row SET STATISTICS 0, ALTER error SET STATISTICS 0;

/*
 * Functions and the wrapper.
 */

ALTER FUNCTION kafka_sink.create_sink RENAME TO old_create_sink;
CREATE FUNCTION kafka_sink.create_sink(
    name text, source text, options jsonb DEFAULT '{}', if_not_exists boolean DEFAULT false,
    or_replace boolean DEFAULT false, tables jsonb DEFAULT '{}')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_create_sink';

ALTER FUNCTION kafka_sink.resync RENAME TO old_resync;
CREATE FUNCTION kafka_sink.resync(
    name text, snapshot boolean DEFAULT true, take_over boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_resync';

-- If an administrator has said who may call those, that holds.  It must not count as our own
-- setting, which a dump would leave out.
DO $$
DECLARE
    replaced record;
    granted record;
BEGIN
    FOR replaced IN
        SELECT ('kafka_sink.' || name)::pg_catalog.regproc AS name, proacl AS acl
          FROM pg_catalog.unnest(ARRAY['create_sink', 'resync']) name
          JOIN pg_catalog.pg_proc ON oid = ('kafka_sink.old_' || name)::pg_catalog.regproc
         WHERE proacl IS NOT NULL
    LOOP
        EXECUTE pg_catalog.format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', replaced.name);
        FOR granted IN SELECT * FROM pg_catalog.aclexplode(replaced.acl) LOOP
            EXECUTE pg_catalog.format(
                'GRANT EXECUTE ON FUNCTION %s TO %s %s', replaced.name,
                CASE WHEN granted.grantee = 0 THEN 'PUBLIC'
                     ELSE granted.grantee::pg_catalog.regrole::text END,
                CASE WHEN granted.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;
        DELETE FROM pg_catalog.pg_init_privs
         WHERE (classoid, objoid) = ('pg_catalog.pg_proc'::regclass, replaced.name);
    END LOOP;
END
$$;

DROP FUNCTION kafka_sink.old_resync;
DROP FUNCTION kafka_sink.old_create_sink;

CREATE FUNCTION kafka_sink.envelope_traits()
RETURNS TABLE (envelope text, is_keyed boolean, topic_pattern text, takes_topic_prefix boolean)
LANGUAGE c STABLE ROWS 5 AS 'MODULE_PATHNAME', 'ks_sql_envelope_traits';

CREATE FUNCTION kafka_sink.format_traits()
RETURNS TABLE (format text, has_schema boolean)
LANGUAGE c STABLE ROWS 5 AS 'MODULE_PATHNAME', 'ks_sql_format_traits';

CREATE FUNCTION kafka_sink.definition_validator(options text[], catalog oid)
RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ks_sql_definition_validator';

CREATE FUNCTION kafka_sink.rename_sink(name text, new_name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_rename_sink';

CREATE FUNCTION kafka_sink.set_owner(name text, new_owner regrole)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_set_owner';

CREATE FUNCTION kafka_sink.add_table(name text, source text, options jsonb DEFAULT '{}')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_add_table_by_name';

CREATE FUNCTION kafka_sink.remove_table(name text, source text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_remove_table_by_name';

CREATE FUNCTION kafka_sink.prepare_upgrade(timeout interval DEFAULT '10 min')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_prepare_upgrade';

CREATE FUNCTION kafka_sink.finish_upgrade()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_finish_upgrade';

CREATE FUNCTION kafka_sink.guard_upgrade()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_guard_upgrade';

CREATE FUNCTION kafka_sink.sink_statement(id uuid)
RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'ks_sql_sink_statement';

CREATE FUNCTION kafka_sink.pattern_matches(pattern text, schema_name name, table_name name)
RETURNS boolean LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'ks_sql_pattern_matches';

CREATE FUNCTION kafka_sink.sink_repairs(id uuid)
RETURNS TABLE (source regclass, state text, cause text, rows_compared bigint, rows_sent bigint)
LANGUAGE c STRICT ROWS 10 AS 'MODULE_PATHNAME', 'ks_sql_sink_repairs';

CREATE FUNCTION kafka_sink.table_key_columns(id uuid, source regclass)
RETURNS text[] LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'ks_sql_table_key_columns';

CREATE FUNCTION kafka_sink.table_hidden_columns(id uuid, source regclass)
RETURNS text[] LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'ks_sql_table_hidden_columns';

CREATE FUNCTION kafka_sink.table_problem(id uuid, source regclass)
RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'ks_sql_table_problem';

CREATE FUNCTION kafka_sink.sink_failover(id uuid)
RETURNS TABLE (ready boolean, problem text, hint text, standbys integer)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_sink_failover';

CREATE FUNCTION kafka_sink.import_dead_letter()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_import_dead_letter';

CREATE FUNCTION kafka_sink.after_publication()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_after_publication';

CREATE FUNCTION kafka_sink.before_server_change()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_before_server_change';

CREATE OR REPLACE FUNCTION kafka_sink.metrics()
RETURNS text LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
WITH metric (name, help) AS (
    VALUES
        ('healthy', 'Whether the sink is running with no problem.'),
        ('failed', 'Whether the sink has stopped until a person resumes it.'),
        ('paused', 'Whether the sink is paused.'),
        ('needs_action', 'Whether the sink''s health asks for a person.'),
        ('lag_seconds', 'Age of the oldest undelivered commit.'),
        ('lag_bytes', 'WAL after the last delivered commit.'),
        ('retained_wal_bytes', 'WAL that the sink''s slot holds back.'),
        ('wal_limit_bytes', 'The setting max_slot_wal_keep_size.'),
        ('slot_lost_in_seconds', 'Estimated time until the slot is lost or fills the disk.'),
        ('brokers_up', 'Brokers that are alive.'),
        ('queue_bytes', 'Batches that wait for the writer.'),
        ('write_latency_p99_seconds', 'Recent wait for an acknowledgement.'),
        ('dead_letters_open', 'Dead letters that wait for a decision.'),
        ('dead_letters_total', 'Records that became dead letters.'),
        ('records_total', 'Records delivered.'),
        ('bytes_total', 'Bytes delivered.'),
        ('errors_total', 'Problems met.'),
        ('restarts_total', 'Restarts of the sink''s worker.'),
        ('epochs_committed_total', 'Epochs that Kafka confirmed.'),
        ('epochs_rolled_back_total', 'Epochs that had to be sent again.'),
        ('throttled', 'Whether a quota in Kafka holds the sink back.'),
        ('lock_wait_seconds', 'How long the worker has been waiting for a lock.'),
        ('vacuum_held_seconds', 'How long a snapshot has been holding back vacuum.'),
        ('failover_ready', 'Whether the sink would go on after a failover.'),
        ('standbys', 'Standbys that could be promoted.'),
        ('topic_messages_total', 'Messages that Kafka acknowledged.'),
        ('topic_bytes_total', 'Bytes of their keys and values.'),
        ('topic_partitions', 'Partitions of the topic.'),
        ('topic_under_replicated_partitions', 'Partitions with a replica out of sync.'),
        ('topic_start_offset', 'Sum of the partitions'' first offsets.'),
        ('topic_end_offset', 'Sum of the partitions'' next offsets.'),
        ('topic_records_retained', 'Offsets between start and end.')
), source (prefix, fields) AS (
    SELECT '', to_jsonb(m) FROM kafka_sink.sink_metrics m
    UNION ALL
    SELECT 'topic_', to_jsonb(m) FROM kafka_sink.topic_metrics m
), sample (name, line) AS (
    SELECT prefix || key, format(E'kafka_sink_%s%s{%s} %s\n', prefix, key, labels, value)
      FROM source, jsonb_each_text(fields),
           concat_ws(',', kafka_sink.metric_label('database', fields ->> 'database'),
                          kafka_sink.metric_label('sink', fields ->> 'sink'),
                          kafka_sink.metric_label('topic', fields ->> 'topic')) labels
     WHERE value IS NOT NULL
)
SELECT string_agg(format(E'# HELP kafka_sink_%1$s %2$s\n# TYPE kafka_sink_%1$s %3$s\n%4$s',
                         name, help, CASE WHEN name ~ '_total$' THEN 'counter' ELSE 'gauge' END,
                         lines), '' ORDER BY name)
  FROM metric
  LEFT JOIN (SELECT name, string_agg(line, '' ORDER BY line) FROM sample GROUP BY name)
            samples (name, lines) USING (name)
$$;

CREATE FOREIGN DATA WRAPPER kafka_sink_definition VALIDATOR kafka_sink.definition_validator;
GRANT USAGE ON FOREIGN DATA WRAPPER kafka_sink_definition TO PUBLIC;

/*
 * Move the rows.  Nothing here changes a row of the old tables, which a publication would pass on.
 */

-- The library turns to the new storage once this name is gone.
ALTER TABLE kafka_sink.sink_definition RENAME TO old_table;

CREATE FUNCTION kafka_sink.copy_rows(relation text, query text)
RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ks_sql_copy_rows';

CREATE FUNCTION kafka_sink.adopt_sinks(query text)
RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ks_sql_adopt_sinks';

SELECT kafka_sink.copy_rows(relation, pg_catalog.format('TABLE kafka_sink.%I', relation))
  FROM pg_catalog.unnest(ARRAY['registered_schema', 'sink_state', 'table_scan', 'bad_event',
                               'chosen_topic', 'history_entry', 'dead_letter']) relation;

-- A restored dump has the columns of another database, so they are read anew.
SELECT kafka_sink.copy_rows('table_definition', $$
    SELECT sink_id, source, topic, first_schema, first_name, options, numbering, default_key, turns,
           dropped, false AS is_stopped, '{}'::text[] AS names,
           CASE WHEN dropped THEN column_names
                ELSE ARRAY(SELECT CASE WHEN attisdropped THEN '' ELSE attname::text END
                             FROM pg_attribute WHERE attrelid = source AND attnum > 0
                            ORDER BY attnum) END AS column_names,
           '{}'::text[] AS former_names, '{}'::int[] AS former_columns,
           '{}'::pg_lsn[] AS former_until, '{}'::pg_lsn[] AS hidden_until,
           '{}'::text[] AS inherited_exclusions
      FROM kafka_sink.table_definition$$);

SELECT kafka_sink.copy_rows('repair_cause', $$
    SELECT *, false AS only_for_mirror, false AS is_log FROM kafka_sink.repair_cause$$);

SELECT pg_catalog.setval('kafka_sink_internal.' || sequence,
                         pg_catalog.nextval('kafka_sink.' || sequence), false)
  FROM pg_catalog.unnest(ARRAY['table_scan_id_seq', 'repair_cause_id_seq', 'history_entry_id_seq',
                               'dead_letter_id_seq']) sequence;

-- These topics have been used, so what they hold is the sink's own.
SELECT kafka_sink.copy_rows('known_topic',
                            'SELECT DISTINCT sink_id, topic FROM kafka_sink.table_definition');

-- Only the tuple's header says who wrote a version, and that has no epoch.
SELECT kafka_sink.copy_rows('table_version', $$
    SELECT v.*, cmin::text::int AS command_id,
           greatest(next - ((next - xmin::text::bigint) & 4294967295), 0) AS full_xid,
           coalesce(max(own.column_number) OVER so_far, 0) AS highest_column_number,
           coalesce(max(own.nested_number) OVER so_far, 0) AS highest_nested_number
      FROM kafka_sink.table_version v,
           CAST(pg_snapshot_xmax(pg_current_snapshot())::text AS bigint) next,
           LATERAL (SELECT max(number) FILTER (WHERE id NOT LIKE '%.%') AS column_number,
                           max(number) FILTER (WHERE id LIKE '%.%') AS nested_number
                      FROM jsonb_to_recordset(fields) AS (id text, number int)) own
    WINDOW so_far AS (PARTITION BY sink_id, source ORDER BY version)$$);

-- A sink whose owner was dropped goes to the current user.  It must not run with those rights
-- until that user says so.
SELECT kafka_sink.copy_rows('sink_definition', $$
    SELECT id, name, '{}'::jsonb AS options, paused OR r.oid IS NULL AS paused, lc_monetary, schemas,
           '{}'::jsonb AS patterns, excluded, '{}'::text[] AS left_out, created_table,
           created_at, true AS only_by_default
      FROM kafka_sink.old_table LEFT JOIN pg_roles r ON r.oid = owner$$);

SELECT kafka_sink.adopt_sinks($$
    SELECT id, coalesce(r.oid, quote_ident(current_user)::regrole) AS owner, options
      FROM kafka_sink.old_table LEFT JOIN pg_roles r ON r.oid = owner$$);

DO $$
DECLARE
    orphan text;
BEGIN
    FOR orphan IN
        SELECT name FROM kafka_sink.old_table
         WHERE owner::pg_catalog.oid NOT IN (SELECT oid FROM pg_catalog.pg_roles)
    LOOP
        RAISE WARNING 'sink "%" is paused and belongs to you, since its owner was dropped', orphan
            USING HINT = 'Drop it, or call kafka_sink.set_owner() and kafka_sink.resume_sink().';
    END LOOP;
END
$$;

DROP FUNCTION kafka_sink.copy_rows(text, text), kafka_sink.adopt_sinks(text);

/*
 * Views and triggers.
 */

CREATE OR REPLACE VIEW kafka_sink.visible_sink WITH (security_barrier) AS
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

CREATE OR REPLACE VIEW kafka_sink.sinks WITH (security_barrier) AS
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

CREATE OR REPLACE VIEW kafka_sink.tables WITH (security_barrier) AS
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

CREATE OR REPLACE VIEW kafka_sink.schemas WITH (security_barrier) AS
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

CREATE OR REPLACE VIEW kafka_sink.health WITH (security_barrier) AS
SELECT s.name, h.*, f.ready AS failover_ready, f.problem AS failover_problem,
       f.hint AS failover_hint
  FROM kafka_sink.visible_sink s, kafka_sink.sink_health(s.id) h, kafka_sink.sink_failover(s.id) f;

CREATE OR REPLACE VIEW kafka_sink.history WITH (security_barrier) AS
SELECT s.name, h.at, h.kind, h.detail
  FROM kafka_sink.visible_sink s JOIN kafka_sink_internal.history_entry h ON h.sink_id = s.id
 ORDER BY h.id;

CREATE OR REPLACE VIEW kafka_sink.dead_letters WITH (security_barrier) AS
SELECT l.id, s.name, l.source, l.event_id, l.topic,
       CASE WHEN pg_catalog.pg_has_role(s.owner::pg_catalog.oid, 'USAGE') THEN l.key END AS key,
       CASE WHEN pg_catalog.pg_has_role(s.owner::pg_catalog.oid, 'USAGE') THEN l.value END AS value,
       l.error_type, l.error, l.retry_count, l.failed_at, l.status
  FROM kafka_sink.visible_sink s JOIN kafka_sink_internal.dead_letter l ON l.sink_id = s.id;

CREATE OR REPLACE VIEW kafka_sink.sink_metrics WITH (security_barrier) AS
SELECT pg_catalog.current_database()::text AS database, s.name AS sink,
       h.healthy::integer, (h.state = 'failed')::integer AS failed,
       (h.state = 'paused')::integer AS paused, h.needs_action::integer,
       pg_catalog.date_part('epoch', h.lag) AS lag_seconds, h.lag_bytes, h.retained_wal_bytes,
       nullif(pg_catalog.pg_size_bytes(pg_catalog.current_setting('max_slot_wal_keep_size')), -1)
           AS wal_limit_bytes,
       pg_catalog.date_part('epoch', h.slot_lost_in) AS slot_lost_in_seconds,
       h.brokers_up, c.queue_bytes,
       c.p99_write_latency_us / 1e6::double precision AS write_latency_p99_seconds,
       (SELECT pg_catalog.count(*) FROM kafka_sink_internal.dead_letter
         WHERE sink_id = s.id AND status = 'open') AS dead_letters_open,
       c.dlq_records AS dead_letters_total, c.records_written AS records_total,
       c.bytes_written AS bytes_total, c.errors_total, h.restarts AS restarts_total,
       c.epochs_committed AS epochs_committed_total,
       c.epochs_rolled_back AS epochs_rolled_back_total,
       w.throttled::integer, w.lock_wait_seconds, w.vacuum_held_seconds,
       f.ready::integer AS failover_ready, f.standbys
  FROM kafka_sink.visible_sink s, kafka_sink.sink_health(s.id) h, kafka_sink.sink_stats(s.id) c,
       kafka_sink.sink_waits(s.id) w, kafka_sink.sink_failover(s.id) f;

CREATE VIEW kafka_sink.dead_letter_archive WITH (security_barrier) AS
SELECT s.name, l.slot_name, l.event_id,
       coalesce((pg_catalog.pg_identify_object('pg_catalog.pg_class'::pg_catalog.regclass,
                                               l.source, 0)).identity,
                l.source::text) AS source,
       l.operation, l.topic, l.is_compacted, l.key, l.value, l.headers, l.new_row, l.old_row,
       l.error_type, l.error, l.retry_count, l.failed_at, l.status
  FROM kafka_sink.visible_sink s JOIN kafka_sink_internal.dead_letter l ON l.sink_id = s.id
 WHERE pg_catalog.pg_has_role(s.owner::pg_catalog.oid, 'USAGE') AND l.status <> 'waiting'
 ORDER BY l.id;

CREATE TRIGGER import INSTEAD OF INSERT ON kafka_sink.dead_letter_archive
FOR EACH ROW EXECUTE FUNCTION kafka_sink.import_dead_letter();

DROP EVENT TRIGGER kafka_sink_after_alter;
CREATE EVENT TRIGGER kafka_sink_after_alter ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER TYPE', 'ALTER INDEX', 'ALTER VIEW',
             'ALTER MATERIALIZED VIEW', 'CREATE TABLE', 'CREATE FOREIGN TABLE', 'CREATE SCHEMA',
             'CREATE TABLE AS', 'SELECT INTO', 'CREATE MATERIALIZED VIEW',
             'REFRESH MATERIALIZED VIEW')
EXECUTE FUNCTION kafka_sink.after_alter();
ALTER EVENT TRIGGER kafka_sink_after_alter ENABLE ALWAYS;

DROP EVENT TRIGGER kafka_sink_after_reshape;
CREATE EVENT TRIGGER kafka_sink_after_reshape ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER TYPE', 'ALTER INDEX', 'ALTER VIEW',
             'ALTER MATERIALIZED VIEW', 'ALTER DOMAIN', 'ALTER SCHEMA', 'ALTER EXTENSION',
             'COMMENT', 'CREATE INDEX', 'CREATE VIEW')
EXECUTE FUNCTION kafka_sink.after_reshape();
ALTER EVENT TRIGGER kafka_sink_after_reshape ENABLE ALWAYS;

CREATE EVENT TRIGGER kafka_sink_after_publication ON ddl_command_end
WHEN TAG IN ('CREATE PUBLICATION', 'ALTER PUBLICATION', 'DROP PUBLICATION')
EXECUTE FUNCTION kafka_sink.after_publication();
ALTER EVENT TRIGGER kafka_sink_after_publication ENABLE ALWAYS;

CREATE EVENT TRIGGER kafka_sink_before_server_change ON ddl_command_start
WHEN TAG IN ('ALTER SERVER')
EXECUTE FUNCTION kafka_sink.before_server_change();
ALTER EVENT TRIGGER kafka_sink_before_server_change ENABLE ALWAYS;

/*
 * The old tables go, with two exceptions.
 *
 * A logical slot cannot get past a change of a user catalog table whose row in pg_class is gone.
 * So if there may be a slot, here or on a standby, table_version stays as an empty shell in
 * pg_catalog, where no dump and no publication finds it.  DROP EXTENSION sees to it later.
 *
 * And a subscription stops at a change for a table that is missing, even one that it does not
 * subscribe to.  Its publisher may still have our tables, so unlogged tables of their names stay.
 */
DO $$
DECLARE
    is_subscriber CONSTANT boolean := EXISTS (
        SELECT FROM pg_catalog.pg_subscription JOIN pg_catalog.pg_database d ON d.oid = subdbid
         WHERE datname = pg_catalog.current_database());
    name text;
BEGIN
    -- Only leaving the extension takes a relation off the list of those that are dumped.
    ALTER EXTENSION kafka_sink DROP SEQUENCE kafka_sink.dead_letter_id_seq;
    FOREACH name IN ARRAY ARRAY[
        'sink_definition', 'table_definition', 'table_version', 'registered_schema', 'sink_state',
        'table_scan', 'repair_cause', 'bad_event', 'chosen_topic', 'parcel', 'history_entry',
        'dead_letter']
    LOOP
        IF name <> 'sink_definition' THEN
            EXECUTE pg_catalog.format('ALTER TABLE kafka_sink.%I RENAME TO old_table', name);
        END IF;
        ALTER EXTENSION kafka_sink DROP TABLE kafka_sink.old_table;
        IF is_subscriber THEN
            EXECUTE pg_catalog.format($shell$
                CREATE UNLOGGED TABLE kafka_sink.%1$I
                    (LIKE kafka_sink.old_table INCLUDING INDEXES);
                ALTER TABLE kafka_sink.%1$I ENABLE ROW LEVEL SECURITY$shell$, name);
        END IF;

        IF name = 'table_version'
           AND (EXISTS (SELECT FROM pg_catalog.pg_replication_slots WHERE catalog_xmin IS NOT NULL)
                OR EXISTS (SELECT FROM pg_catalog.pg_stat_replication)) THEN
            DROP TRIGGER refuse_write ON kafka_sink.old_table;
            ALTER TABLE kafka_sink.old_table
                RESET (user_catalog_table), DROP CONSTRAINT table_version_pkey;
            ALTER TABLE kafka_sink.old_table SET UNLOGGED;
            TRUNCATE kafka_sink.old_table;
            EXECUTE pg_catalog.format('ALTER TABLE kafka_sink.old_table OWNER TO %s',
                                      10::pg_catalog.regrole);

            -- An earlier installation may have left one.
            EXECUTE pg_catalog.format(
                'ALTER TABLE IF EXISTS pg_catalog.kafka_sink_retired RENAME TO %I',
                'kafka_sink_retired_' || pg_catalog.pg_current_xact_id());
            ALTER TABLE kafka_sink.old_table RENAME TO kafka_sink_retired;
            ALTER TABLE kafka_sink.kafka_sink_retired SET SCHEMA pg_catalog;
        ELSE
            DROP TABLE kafka_sink.old_table;
        END IF;
    END LOOP;
END
$$;

DROP FUNCTION kafka_sink.refuse_write(), kafka_sink.split_columns(text);

-- Who may call add_table() and remove_table() holds for their forms that take text, in the same way
-- as for create_sink().
DO $$
DECLARE
    form record;
    granted record;
BEGIN
    FOR form IN
        SELECT by_name.oid::pg_catalog.regprocedure AS function, by_oid.proacl AS acl
          FROM pg_catalog.pg_proc by_oid JOIN pg_catalog.pg_proc by_name USING (pronamespace, proname)
         WHERE pronamespace = 'kafka_sink'::pg_catalog.regnamespace
           AND proname IN ('add_table', 'remove_table') AND by_oid.proacl IS NOT NULL
           AND by_oid.proargtypes[1] = 'regclass'::regtype
           AND by_name.proargtypes[1] = 'text'::regtype
    LOOP
        EXECUTE pg_catalog.format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', form.function);
        FOR granted IN SELECT * FROM pg_catalog.aclexplode(form.acl) LOOP
            EXECUTE pg_catalog.format(
                'GRANT EXECUTE ON FUNCTION %s TO %s %s', form.function,
                CASE WHEN granted.grantee = 0 THEN 'PUBLIC'
                     ELSE granted.grantee::pg_catalog.regrole::text END,
                CASE WHEN granted.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;
        DELETE FROM pg_catalog.pg_init_privs
         WHERE (classoid, objoid) = ('pg_catalog.pg_proc'::regclass, form.function);
    END LOOP;
END
$$;

-- Undo ALTER DEFAULT PRIVILEGES on what is new.
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT DISTINCT c.oid::pg_catalog.regclass AS relation,
               CASE WHEN a.grantee = 0 THEN 'PUBLIC'
                    ELSE a.grantee::pg_catalog.regrole::text END AS grantee
          FROM pg_catalog.pg_class c, pg_catalog.aclexplode(c.relacl) a
         WHERE (c.relnamespace = 'kafka_sink_internal'::pg_catalog.regnamespace
                OR c.relnamespace = 'kafka_sink'::pg_catalog.regnamespace
                   AND (c.relpersistence = 'u' OR c.relname = 'dead_letter_archive'))
           AND a.grantee <> c.relowner
    LOOP
        EXECUTE pg_catalog.format('REVOKE ALL ON %s FROM %s', granted.relation, granted.grantee);
    END LOOP;
END
$$;

GRANT SELECT ON kafka_sink.dead_letter_archive TO PUBLIC;

-- With "$libdir/" in a function, pg_upgrade would not look for the library in dynamic_library_path.
DO $$
DECLARE
    definition text;
BEGIN
    FOR definition IN
        SELECT pg_catalog.pg_get_functiondef(p.oid)
          FROM pg_catalog.pg_proc p
          JOIN pg_catalog.pg_depend d ON (d.classid, d.objid, d.deptype) = (p.tableoid, p.oid, 'e')
          JOIN pg_catalog.pg_extension e ON e.oid = d.refobjid
         WHERE e.extname = 'kafka_sink' AND p.probin = '$libdir/kafka_sink'
    LOOP
        EXECUTE pg_catalog.replace(definition, '$libdir/', '');
    END LOOP;
END
$$;
