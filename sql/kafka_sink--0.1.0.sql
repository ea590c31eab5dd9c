\echo Use "CREATE EXTENSION kafka_sink" to load this file. \quit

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
    created_table regclass,         -- made by CREATE SINK TABLE
    created_at timestamptz NOT NULL DEFAULT pg_catalog.now()
);

CREATE TABLE kafka_sink.table_definition (
    sink_id uuid NOT NULL,
    source regclass NOT NULL,
    topic text NOT NULL,            -- resolved, so that a rename does not move it
    options jsonb NOT NULL,         -- only those that differ from the sink's
    column_names text[] NOT NULL,   -- the latest, by attribute number; '' for a dropped column
    dropped boolean NOT NULL DEFAULT false,  -- kept until the last rows are delivered
    PRIMARY KEY (sink_id, source)
);
CREATE INDEX ON kafka_sink.table_definition (source);

SELECT pg_catalog.pg_extension_config_dump('kafka_sink.sink_definition', '');
SELECT pg_catalog.pg_extension_config_dump('kafka_sink.table_definition', 'WHERE NOT dropped');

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
    sink_id uuid NOT NULL,
    number integer NOT NULL,
    source oid NOT NULL,
    leaf oid NOT NULL,
    filenode oid NOT NULL,          -- a rewrite changes it
    blocks bigint NOT NULL,
    snapshot bytea NOT NULL,
    rows_estimated bigint,
    rows_read bigint,               -- set once it has been read to its end
    PRIMARY KEY (sink_id, number)
);

CREATE TABLE kafka_sink.history_entry (
    sink_id uuid NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    kind text NOT NULL,
    detail text NOT NULL,
    PRIMARY KEY (sink_id, id)
);
