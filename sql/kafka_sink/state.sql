/*
 * state.sql
 *		The relations that say how far each sink has come, and what it has met on the way.
 *
 * They describe this database in this cluster, so no dump has them.
 */

CREATE MATERIALIZED VIEW kafka_sink_internal.sink_state AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,

    -- Identity, made anew by resync().
    system_identifier bigint,
    database_oid oid,
    slot_name text,
    transactional_id text,
    progress_topic text,
    progress_topic_generated boolean,
    is_suspended boolean,           -- true from prepare_upgrade() to finish_upgrade()

    -- Where the sink begins: transactions that this snapshot sees are not sent as changes.
    -- Null until the slot is ready, also after it was given up.
    start_snapshot bytea,
    scan_at_start boolean,

    -- The position that Kafka has confirmed.  With exactly-once, the progress topic may be ahead.
    commit_lsn pg_lsn,
    commit_ordinal bigint,
    scan_number integer,
    scan_ordinal bigint,
    scan_rows bigint,

    next_epoch bigint,              -- no epoch has had this number or a higher one
    slot_limit pg_lsn,              -- after a clean exit, as far as we moved the slot; else null
    token bigint,                   -- marks the progress records of the latest run
    inherited_token bigint,         -- and the one that it found; 0 if none
    exactly_once boolean,           -- the progress topic has our position
    timeline bigint,                -- on which the slot was last found sound; null if unknown

    -- From giving up the slot, or moving it while Kafka is out of reach, until the next recovery:
    -- no progress record of ours is beyond this.
    sent_limit pg_lsn,

    superseded text,                -- why this is a copy that must stay quiet; only resync() clears it
    progress_problem text,          -- why an at-least-once sink does without progress records
    progress_hint text,

    -- Null unless the sink is failed.
    failed_at timestamptz,
    problem text,
    hint text
);
CREATE UNIQUE INDEX ON kafka_sink_internal.sink_state (sink_id);
CREATE UNIQUE INDEX ON kafka_sink_internal.sink_state (slot_name);

-- The scan of one table or partition.  A sink's scans run in the order of their numbers.
CREATE MATERIALIZED VIEW kafka_sink_internal.table_scan AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    id bigint,
    sink_id uuid,
    number integer,                 -- null until the worker finds the scan
    source oid,
    leaf oid,
    filenode oid,                   -- a rewrite changes it
    blocks bigint,
    snapshot bytea,
    rows_estimated bigint,          -- null if unknown
    rows_read bigint                -- null until it has been read to its end
);
CREATE SEQUENCE kafka_sink_internal.table_scan_id_seq;
CREATE UNIQUE INDEX ON kafka_sink_internal.table_scan (id);
CREATE UNIQUE INDEX ON kafka_sink_internal.table_scan (sink_id, number);
CREATE INDEX ON kafka_sink_internal.table_scan (sink_id, source);

-- Why a keyed topic may differ from its table.
CREATE MATERIALIZED VIEW kafka_sink_internal.repair_cause AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    id bigint,
    sink_id uuid,
    source oid,
    cause text,
    only_for_mirror boolean,        -- no change was missed, so any other topic needs nothing
    is_log boolean,                 -- a repair has found that the topic is not compacted
    problem text,                   -- why the last automatic repair failed
    hint text
);
CREATE SEQUENCE kafka_sink_internal.repair_cause_id_seq;
CREATE UNIQUE INDEX ON kafka_sink_internal.repair_cause (id);
CREATE INDEX ON kafka_sink_internal.repair_cause (sink_id, source);

-- A bad record that has stopped the sink, or a stretch of changes of which a broker has rejected
-- one.  A pair of source and ordinal is a change id.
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

-- The topics that rows and emit() have chosen.  As an exception, a dump has up to 100.
CREATE MATERIALIZED VIEW kafka_sink_internal.chosen_topic AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    topic text
);
CREATE UNIQUE INDEX ON kafka_sink_internal.chosen_topic (sink_id, topic);

-- Where a sink wrote before it was changed while it was not running.  In a copy of the database,
-- that is where the original writes.
CREATE MATERIALIZED VIEW kafka_sink_internal.former_destination AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    occasion text,                  -- says which database made the change
    brokers text[],
    topics text[],                  -- or the patterns that make them
    transactional_ids text[]
);
CREATE INDEX ON kafka_sink_internal.former_destination (sink_id);

-- What a sink has seen of a topic, by which it notices that the topic was lost or has grown.  A
-- topic with no row has not been used yet.  Null means that nothing is known.
CREATE MATERIALIZED VIEW kafka_sink_internal.known_topic AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    topic text,
    is_compacted boolean,
    cluster_hash bigint,            -- of the Kafka cluster's id

    -- A row for each partition: start offset, end offset, and a time in milliseconds since 1970
    -- with the offset below which every message is older than that.
    partitions bigint[]
);
CREATE UNIQUE INDEX ON kafka_sink_internal.known_topic (sink_id, topic);

-- Carries WAL requests, and is always empty: a row is deleted by the call that inserts it, and
-- reaches the worker through the WAL.
CREATE MATERIALIZED VIEW kafka_sink_internal.parcel AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    contents bytea
);
ALTER MATERIALIZED VIEW kafka_sink_internal.parcel ALTER contents SET STORAGE EXTERNAL;

-- Says that emit() or commit_offsets() has written what Kafka may not have yet.
CREATE MATERIALIZED VIEW kafka_sink_internal.emit_mark AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    closed_lsn pg_lsn               -- all of that committed before this; null if more may come
);

-- The rows of the view "history".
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

-- The leaves that were given REPLICA IDENTITY FULL for a sink's sake.
CREATE MATERIALIZED VIEW kafka_sink_internal.lent_identity AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    leaf oid,
    own "char",                     -- as in pg_class.relreplident
    is_announced boolean
);
CREATE UNIQUE INDEX ON kafka_sink_internal.lent_identity (leaf);
