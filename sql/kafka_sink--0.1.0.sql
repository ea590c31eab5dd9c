\echo Use "CREATE EXTENSION kafka_sink" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- Whoever owns the schema could put other definitions in the place of ours.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper
              FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_roles r ON r.oid = n.nspowner
             WHERE n.nspname = 'kafka_sink') THEN
        RAISE EXCEPTION 'schema "kafka_sink" must be owned by a superuser'
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'Drop or rename the schema, and create the extension again.';
    END IF;
END
$$;

GRANT USAGE ON SCHEMA kafka_sink TO PUBLIC;

--
-- Definitions.  They travel in a dump, and only SQL functions and event triggers write them.
-- Options are objects whose members are all strings, in their canonical spelling.
--

CREATE TABLE kafka_sink.sink_definition (
    id uuid PRIMARY KEY,
    name text NOT NULL UNIQUE,
    owner regrole NOT NULL,
    options jsonb NOT NULL,
    paused boolean NOT NULL DEFAULT false,
    lc_monetary text NOT NULL,      -- fixes the scale of money
    schemas name[] NOT NULL DEFAULT '{}',          -- of "schema.*"; pg_upgrade changes their OIDs
    excluded regclass[] NOT NULL DEFAULT '{}',     -- their tables that remove_table() took out
    created_table regclass,         -- made by CREATE SINK TABLE
    created_at timestamptz NOT NULL DEFAULT pg_catalog.now()
);

CREATE TABLE kafka_sink.table_definition (
    sink_id uuid NOT NULL,
    source regclass NOT NULL,
    topic text NOT NULL,            -- resolved, so that a rename does not move it
    first_schema text NOT NULL,     -- the table's names when it was added, which name its records
    first_name text NOT NULL,
    options jsonb NOT NULL,         -- only those that differ from the sink's
    column_names text[] NOT NULL,   -- the latest, by attribute number; '' for a dropped column
    numbering bigint[] NOT NULL DEFAULT '{}',  -- where field numbers are not attribute numbers
    default_key text[] NOT NULL DEFAULT '{}',  -- the primary key, else the replica identity index
    turns pg_lsn[] NOT NULL DEFAULT '{}',      -- where it left the sink and joined it, by turns
    dropped boolean NOT NULL DEFAULT false,    -- or removed; kept until the last rows are delivered
    PRIMARY KEY (sink_id, source)
);
CREATE INDEX ON kafka_sink.table_definition (source);

-- A row is inserted by the DDL that makes the version, and a worker reads the table as of the
-- change that it is decoding.  It finds the first three columns by their places.
CREATE TABLE kafka_sink.table_version (
    sink_id uuid NOT NULL,
    source regclass NOT NULL,
    version integer NOT NULL,
    effective_from timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    schema_name text NOT NULL,
    table_name text NOT NULL,
    fields jsonb NOT NULL,          -- the columns, and the attributes nested in them
    indexes jsonb NOT NULL,         -- their names
    changes jsonb NOT NULL,         -- since the version before; objects whose members are strings
    CONSTRAINT table_version_pkey PRIMARY KEY (sink_id, source, version)
) WITH (user_catalog_table = true);

-- The schemas under which a version's rows were last sent.  Only the worker writes them.
CREATE TABLE kafka_sink.registered_schema (
    sink_id uuid NOT NULL,
    source regclass NOT NULL,
    version integer NOT NULL,
    is_key boolean NOT NULL,
    subject text NOT NULL,
    registry_id integer,            -- null if the registry refused it
    definition text NOT NULL,
    PRIMARY KEY (sink_id, source, version, is_key)
);

SELECT pg_catalog.pg_extension_config_dump('kafka_sink.sink_definition', '');
SELECT pg_catalog.pg_extension_config_dump('kafka_sink.table_definition', 'WHERE NOT dropped');
SELECT pg_catalog.pg_extension_config_dump('kafka_sink.table_version',
    'WHERE (sink_id, source) IN (SELECT sink_id, source FROM kafka_sink.table_definition WHERE NOT dropped)');
SELECT pg_catalog.pg_extension_config_dump('kafka_sink.registered_schema',
    'WHERE (sink_id, source) IN (SELECT sink_id, source FROM kafka_sink.table_definition WHERE NOT dropped)');

--
-- State.  It describes this database in this cluster, so it stays out of dumps.  There are no
-- foreign keys: a worker must not wait for a transaction that has locked a definition.
--

CREATE TABLE kafka_sink.sink_state (
    sink_id uuid PRIMARY KEY,

    -- Identity, made anew by resync().
    system_identifier bigint NOT NULL,
    database_oid oid NOT NULL,
    slot_name text NOT NULL UNIQUE,
    transactional_id text NOT NULL,
    progress_topic text NOT NULL,
    progress_topic_generated boolean NOT NULL,

    -- Where the sink begins: transactions that this snapshot sees are not sent as changes.
    -- Null until the slot is ready.
    start_snapshot bytea,
    scan_at_start boolean NOT NULL,

    -- What Kafka is known to have.  With exactly-once, the progress topic may know of more.
    commit_lsn pg_lsn NOT NULL DEFAULT '0/0',
    commit_ordinal bigint NOT NULL DEFAULT 0,
    scan_number integer NOT NULL DEFAULT 0,
    scan_ordinal bigint NOT NULL DEFAULT 0,
    scan_rows bigint NOT NULL DEFAULT 0,

    next_epoch bigint NOT NULL DEFAULT 1,   -- no epoch has had this number or a higher one
    slot_limit pg_lsn,              -- after a clean exit, as far as we moved the slot
    token bigint NOT NULL DEFAULT 0,        -- marks the progress records of the latest run
    inherited_token bigint NOT NULL DEFAULT 0,  -- and the one that it found; 0 if none
    exactly_once boolean NOT NULL DEFAULT false,  -- the progress topic has our position

    -- Set while the sink is failed.
    failed_at timestamptz,
    problem text,
    hint text
);

-- The scan of one table or partition.  A sink's scans run in the order of their numbers.
CREATE TABLE kafka_sink.table_scan (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sink_id uuid NOT NULL,
    number integer,                 -- given by the worker, when it finds the scan
    source oid NOT NULL,
    leaf oid NOT NULL,
    filenode oid NOT NULL,          -- a rewrite changes it
    blocks bigint NOT NULL,
    snapshot bytea NOT NULL,
    rows_estimated bigint,
    rows_read bigint,               -- set once it has been read to its end
    UNIQUE (sink_id, number)
);
CREATE INDEX ON kafka_sink.table_scan (sink_id, source);

-- Why a keyed topic may differ from its table.
CREATE TABLE kafka_sink.repair_cause (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sink_id uuid NOT NULL,
    source oid NOT NULL,
    cause text NOT NULL
);
CREATE INDEX ON kafka_sink.repair_cause (sink_id, source);

CREATE TABLE kafka_sink.history_entry (
    sink_id uuid NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    kind text NOT NULL,
    detail text NOT NULL,
    PRIMARY KEY (sink_id, id)
);

--
-- Functions.  Every role may call them, and they check privileges themselves.
--

-- USAGE on the wrapper is the right to have sinks.
CREATE FOREIGN DATA WRAPPER kafka_sink;

CREATE FUNCTION kafka_sink.create_sink(
    name text, source text, options jsonb DEFAULT '{}', if_not_exists boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_create_sink';

CREATE FUNCTION kafka_sink.alter_sink(name text, options jsonb)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_alter_sink';

CREATE FUNCTION kafka_sink.drop_sink(name text, if_exists boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_drop_sink';

CREATE FUNCTION kafka_sink.add_table(name text, source regclass, options jsonb DEFAULT '{}')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_add_table';

CREATE FUNCTION kafka_sink.alter_table(name text, source regclass, options jsonb)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_alter_table';

CREATE FUNCTION kafka_sink.remove_table(name text, source regclass)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_remove_table';

CREATE FUNCTION kafka_sink.snapshot(name text, source regclass DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_snapshot';

CREATE FUNCTION kafka_sink.pause_sink(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_pause_sink';

CREATE FUNCTION kafka_sink.resume_sink(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_resume_sink';

CREATE FUNCTION kafka_sink.resync(name text, snapshot boolean DEFAULT true)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_resync';

CREATE FUNCTION kafka_sink.execute(ddl text)
RETURNS SETOF text LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_execute';

CREATE FUNCTION kafka_sink.flush(name text, timeout interval DEFAULT '30 s')
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_flush';

CREATE FUNCTION kafka_sink.peek(
    name text, INOUT topic text DEFAULT NULL, row_limit integer DEFAULT 10,
    OUT partition integer, OUT key text, OUT value text, OUT headers jsonb,
    OUT key_bytes bytea, OUT value_bytes bytea,
    OUT message_offset bigint, OUT message_time timestamptz)
RETURNS SETOF record LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'ks_sql_peek';

CREATE FUNCTION kafka_sink.preview(
    name text, source regclass DEFAULT NULL, row_limit integer DEFAULT 5)
RETURNS TABLE (
    topic text, partition integer, key text, value text, headers jsonb,
    key_bytes bytea, value_bytes bytea)
LANGUAGE c ROWS 5 AS 'MODULE_PATHNAME', 'ks_sql_preview';

CREATE FUNCTION kafka_sink.validate(name text DEFAULT NULL)
RETURNS TABLE (level text, object text, problem text, fix text)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_validate';

--
-- What the views are made of.
--

CREATE FUNCTION kafka_sink.sink_health(id uuid)
RETURNS TABLE (
    state text, healthy boolean, needs_action boolean, since timestamptz, problem text, hint text,
    lag interval, lag_bytes bigint, retained_wal_bytes bigint, brokers_up integer,
    restarts bigint, worker_pid integer, writer_pid integer)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_sink_health';

CREATE FUNCTION kafka_sink.sink_stats(id uuid)
RETURNS TABLE (
    records_written bigint, bytes_written bigint, errors_total bigint, epochs_committed bigint,
    epochs_rolled_back bigint, dlq_records bigint, serialization_errors bigint,
    ignored_changes bigint, last_write_at timestamptz, records_per_second double precision,
    avg_write_latency_us bigint, p99_write_latency_us bigint, transaction_active boolean,
    current_epoch bigint, last_committed_epoch bigint, queue_bytes bigint)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_sink_stats';

CREATE FUNCTION kafka_sink.sink_epochs(id uuid)
RETURNS TABLE (
    epoch bigint, started_at timestamptz, ended_at timestamptz, reason text, outcome text,
    records bigint, bytes bigint, end_lsn pg_lsn, commit_ms double precision)
LANGUAGE c STRICT ROWS 256 AS 'MODULE_PATHNAME', 'ks_sql_sink_epochs';

CREATE FUNCTION kafka_sink.sink_scan_position(id uuid)
RETURNS TABLE (scan_number bigint, scan_rows bigint)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_sink_scan_position';

CREATE FUNCTION kafka_sink.option_table()
RETURNS TABLE (option text, type text, default_value text, per_table boolean, description text)
LANGUAGE c STABLE ROWS 100 AS 'MODULE_PATHNAME', 'ks_sql_option_table';

CREATE FUNCTION kafka_sink.option_is_secret(option text)
RETURNS boolean LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'ks_sql_option_is_secret';

CREATE FUNCTION kafka_sink.split_columns(list text)
RETURNS text[] LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'ks_sql_split_columns';

-- The sinks that the current user may see, without their secrets.  Only other views read it.
CREATE VIEW kafka_sink.visible_sink AS
SELECT s.id, s.name, s.owner, s.schemas, s.paused, s.created_at, shown.options,
       defaults.options || shown.options AS effective_options
  FROM kafka_sink.sink_definition s,
       LATERAL (SELECT pg_catalog.jsonb_object_agg(
                           key,
                           CASE WHEN kafka_sink.option_is_secret(key) THEN '********' ELSE value END)
                  FROM pg_catalog.jsonb_each_text(s.options)) shown (options),
       (SELECT pg_catalog.jsonb_object_agg(option, default_value)
          FROM kafka_sink.option_table() WHERE default_value IS NOT NULL) defaults (options)
 WHERE pg_catalog.pg_has_role(s.owner::pg_catalog.oid, 'USAGE')
    OR pg_catalog.pg_has_role('pg_monitor', 'USAGE');

--
-- Views.
--

CREATE VIEW kafka_sink.sinks WITH (security_barrier) AS
SELECT s.name, s.owner,
       nullif(pg_catalog.concat_ws(', ', whole.source, t.source), '') AS source,
       coalesce(t.only_topic, s.options ->> 'topic',
                CASE WHEN s.options ->> 'envelope' IN ('change-event', 'flat') THEN 'cdc-events-{table}'
                     WHEN s.options ->> 'envelope' = 'debezium'
                     THEN coalesce(s.options ->> 'topic.prefix', s.name) || '.{schema}.{table}'
                     ELSE '{schema}.{table}' END) AS topic,
       s.effective_options ->> 'format' AS format,
       s.effective_options ->> 'envelope' AS envelope,
       s.effective_options ->> 'delivery.guarantee' AS delivery_guarantee,
       s.paused, s.options, state.slot_name, s.created_at
  FROM kafka_sink.visible_sink s
  LEFT JOIN kafka_sink.sink_state state ON state.sink_id = s.id,
       LATERAL (SELECT pg_catalog.string_agg(pg_catalog.quote_ident(schema) || '.*', ', '
                                             ORDER BY schema)
                  FROM pg_catalog.unnest(s.schemas) schema) whole (source),
       LATERAL (SELECT pg_catalog.string_agg(source::text, ', ' ORDER BY source::text)
                       FILTER (WHERE NOT EXISTS (
                           SELECT FROM pg_catalog.pg_class c
                             JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
                            WHERE c.oid = source AND n.nspname = ANY (s.schemas))) AS source,
                       CASE WHEN pg_catalog.count(DISTINCT topic) = 1
                            THEN pg_catalog.min(topic) END AS only_topic
                  FROM kafka_sink.table_definition
                 WHERE sink_id = s.id AND NOT dropped) t;

CREATE VIEW kafka_sink.tables WITH (security_barrier) AS
SELECT s.name, t.source, t.topic,
       coalesce(kafka_sink.split_columns((s.options || t.options) ->> 'key.column'),
                CASE WHEN (s.effective_options || t.options) ->> 'envelope' <> 'append'
                     THEN t.default_key END) AS key_columns,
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
       EXISTS (SELECT FROM kafka_sink.repair_cause r
                WHERE r.sink_id = s.id AND r.source = t.source::pg_catalog.oid) AS needs_repair
  FROM kafka_sink.visible_sink s
  LEFT JOIN kafka_sink.sink_state state ON state.sink_id = s.id
       -- Shared memory is ahead of the table, except after a restart.
 CROSS JOIN LATERAL (SELECT * FROM kafka_sink.sink_scan_position(s.id)
                     UNION ALL SELECT state.scan_number, state.scan_rows
                     ORDER BY 1 DESC, 2 DESC LIMIT 1) reached
  JOIN kafka_sink.table_definition t ON t.sink_id = s.id AND NOT t.dropped
 CROSS JOIN LATERAL (
       SELECT pg_catalog.count(*) AS total,
              pg_catalog.count(*) FILTER (WHERE number < reached.scan_number) AS finished,
              pg_catalog.count(*) FILTER (WHERE number <= reached.scan_number) AS begun,
              pg_catalog.sum(CASE WHEN number < reached.scan_number THEN rows_read
                                  WHEN number = reached.scan_number THEN reached.scan_rows
                             END)::bigint AS rows_sent,
              pg_catalog.sum(rows_estimated)::bigint AS rows_estimated
         FROM kafka_sink.table_scan
        WHERE sink_id = s.id AND source = t.source::pg_catalog.oid) scans;

CREATE VIEW kafka_sink.schemas WITH (security_barrier) AS
SELECT s.name, v.source, v.version, value.subject, value.registry_id,
       coalesce(value.definition,
                CASE WHEN (s.effective_options || t.options) ->> 'format' NOT IN ('avro', 'protobuf')
                     THEN shown.columns::text END) AS definition,
       v.effective_from, shown.columns, v.changes,
       key.subject AS key_subject, key.registry_id AS key_registry_id,
       key.definition AS key_definition
  FROM kafka_sink.visible_sink s
  JOIN kafka_sink.table_definition t ON t.sink_id = s.id AND NOT t.dropped
  JOIN kafka_sink.table_version v ON (v.sink_id, v.source) = (t.sink_id, t.source)
  LEFT JOIN kafka_sink.registered_schema value
         ON (value.sink_id, value.source, value.version) = (v.sink_id, v.source, v.version)
        AND NOT value.is_key
  LEFT JOIN kafka_sink.registered_schema key
         ON (key.sink_id, key.source, key.version) = (v.sink_id, v.source, v.version) AND key.is_key,
       LATERAL (SELECT coalesce(pg_catalog.jsonb_agg(field - '{id, position, sent_as}'::text[]), '[]')
                  FROM pg_catalog.jsonb_array_elements(v.fields) field) shown (columns);

CREATE VIEW kafka_sink.health WITH (security_barrier) AS
SELECT s.name, h.* FROM kafka_sink.visible_sink s, kafka_sink.sink_health(s.id) h;

CREATE VIEW kafka_sink.stats WITH (security_barrier) AS
SELECT s.name, c.* FROM kafka_sink.visible_sink s, kafka_sink.sink_stats(s.id) c;

CREATE VIEW kafka_sink.epochs WITH (security_barrier) AS
SELECT s.name, e.* FROM kafka_sink.visible_sink s, kafka_sink.sink_epochs(s.id) e;

CREATE VIEW kafka_sink.history WITH (security_barrier) AS
SELECT s.name, h.at, h.kind, h.detail
  FROM kafka_sink.visible_sink s JOIN kafka_sink.history_entry h ON h.sink_id = s.id
 ORDER BY h.id;

CREATE VIEW kafka_sink.options AS SELECT * FROM kafka_sink.option_table();

-- Undo ALTER DEFAULT PRIVILEGES: the tables hold secrets, and say whose rows may be sent.
DO $$
DECLARE
    granted record;
BEGIN
    FOR granted IN
        SELECT DISTINCT c.oid::pg_catalog.regclass AS relation,
               CASE WHEN a.grantee = 0 THEN 'PUBLIC'
                    ELSE a.grantee::pg_catalog.regrole::text END AS grantee
          FROM pg_catalog.pg_class c, pg_catalog.aclexplode(c.relacl) a
         WHERE c.relnamespace = 'kafka_sink'::pg_catalog.regnamespace AND a.grantee <> c.relowner
    LOOP
        EXECUTE pg_catalog.format('REVOKE ALL ON %s FROM %s', granted.relation, granted.grantee);
    END LOOP;
END
$$;

GRANT SELECT ON kafka_sink.sinks, kafka_sink.tables, kafka_sink.health, kafka_sink.stats,
    kafka_sink.epochs, kafka_sink.schemas, kafka_sink.history, kafka_sink.options TO PUBLIC;

--
-- Event triggers.  They fire whatever session_replication_role is.
--

CREATE FUNCTION kafka_sink.after_alter()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_after_alter';

CREATE FUNCTION kafka_sink.after_reshape()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_after_reshape';

CREATE FUNCTION kafka_sink.after_drop()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_after_drop';

-- The library drops the slots with the extension, so it has to be loaded even where it is no
-- longer preloaded.  If its file is gone too, the extension must still be droppable.
CREATE FUNCTION kafka_sink.before_drop()
RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM kafka_sink.option_is_secret('topic');
EXCEPTION WHEN undefined_file THEN
    RAISE WARNING 'the kafka_sink library is missing'
        USING HINT = 'Drop the replication slots that have the plugin kafka_sink.';
END
$$;

CREATE EVENT TRIGGER kafka_sink_before_drop ON ddl_command_start
WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
EXECUTE FUNCTION kafka_sink.before_drop();
ALTER EVENT TRIGGER kafka_sink_before_drop ENABLE ALWAYS;

-- The server lets the statements for indexes and views rename a table or its columns.
CREATE EVENT TRIGGER kafka_sink_after_alter ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER TYPE', 'ALTER INDEX', 'ALTER VIEW',
             'ALTER MATERIALIZED VIEW', 'CREATE TABLE', 'CREATE FOREIGN TABLE', 'CREATE SCHEMA',
             'CREATE TABLE AS', 'SELECT INTO', 'REFRESH MATERIALIZED VIEW')
EXECUTE FUNCTION kafka_sink.after_alter();
ALTER EVENT TRIGGER kafka_sink_after_alter ENABLE ALWAYS;

-- Triggers fire in the order of their names, so this one sees only what was not refused.
CREATE EVENT TRIGGER kafka_sink_after_reshape ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER TYPE', 'ALTER INDEX', 'ALTER VIEW',
             'ALTER MATERIALIZED VIEW', 'ALTER DOMAIN', 'ALTER SCHEMA', 'COMMENT', 'CREATE INDEX',
             'CREATE VIEW')
EXECUTE FUNCTION kafka_sink.after_reshape();
ALTER EVENT TRIGGER kafka_sink_after_reshape ENABLE ALWAYS;

CREATE EVENT TRIGGER kafka_sink_after_drop ON sql_drop EXECUTE FUNCTION kafka_sink.after_drop();
ALTER EVENT TRIGGER kafka_sink_after_drop ENABLE ALWAYS;
