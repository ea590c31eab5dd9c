/*
 * dead_letters.sql
 *		Bad records that were set aside: their storage, its views, and the functions that act on them.
 */

-- The worker adds them, and replay_dead_letters() and discard_dead_letters() change their status.
-- Those with the status 'waiting' are changes of a stopped table, which the worker sends by itself.
CREATE MATERIALIZED VIEW kafka_sink_internal.dead_letter AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    id bigint,
    sink_id uuid,
    slot_name text,                 -- event ids start afresh with each slot
    event_id text,
    source regclass,                -- null for a message with no table
    operation integer,
    topic text,
    is_compacted boolean,
    key bytea,                      -- these five may be null
    value bytea,
    headers bytea,                  -- these three are for a replay; see ipc/dead_letter.h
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

-- Members of pg_read_all_data can read pg_statistic.
ALTER MATERIALIZED VIEW kafka_sink_internal.dead_letter
    ALTER key SET STATISTICS 0, ALTER value SET STATISTICS 0, ALTER headers SET STATISTICS 0,
    ALTER new_row SET STATISTICS 0, ALTER old_row SET STATISTICS 0, ALTER error SET STATISTICS 0;

-- Monitoring gives no right to read rows.
CREATE VIEW kafka_sink.dead_letters WITH (security_barrier) AS
SELECT l.id, s.name, l.source, l.event_id, l.topic,
       CASE WHEN pg_catalog.pg_has_role(s.owner::pg_catalog.oid, 'USAGE') THEN l.key END AS key,
       CASE WHEN pg_catalog.pg_has_role(s.owner::pg_catalog.oid, 'USAGE') THEN l.value END AS value,
       l.error_type, l.error, l.retry_count, l.failed_at, l.status
  FROM kafka_sink.visible_sink s JOIN kafka_sink_internal.dead_letter l ON l.sink_id = s.id;

-- For COPY, since no dump has dead letters.  It names sinks and tables as another database would.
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

CREATE FUNCTION kafka_sink.import_dead_letter()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_import_dead_letter';

CREATE TRIGGER import INSTEAD OF INSERT ON kafka_sink.dead_letter_archive
FOR EACH ROW EXECUTE FUNCTION kafka_sink.import_dead_letter();

CREATE FUNCTION kafka_sink.skip(name text, event_id text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_skip';

CREATE FUNCTION kafka_sink.replay_dead_letters(
    name text, error_type text DEFAULT NULL,
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_replay_dead_letters';

CREATE FUNCTION kafka_sink.discard_dead_letters(
    name text, error_type text DEFAULT NULL,
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_discard_dead_letters';
