/*
 * metrics.sql
 *		The metrics, as two views for an exporter and as Prometheus text.
 *
 * Each column of the two views is a label or a metric.
 */

CREATE FUNCTION kafka_sink.sink_waits(id uuid)
RETURNS TABLE (
    throttled boolean, lock_wait_seconds double precision, vacuum_held_seconds double precision)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_sink_waits';

CREATE VIEW kafka_sink.sink_metrics WITH (security_barrier) AS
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

CREATE VIEW kafka_sink.topic_metrics AS
SELECT pg_catalog.current_database()::text AS database, name AS sink, topic,
       messages AS messages_total, bytes AS bytes_total, partitions, under_replicated_partitions,
       start_offset, end_offset, records_retained
  FROM kafka_sink.topics;

CREATE FUNCTION kafka_sink.metric_label(name text, value text)
RETURNS text LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
SELECT format('%s="%s"', name,
              replace(replace(replace(value, E'\\', E'\\\\'), '"', E'\\"'), E'\n', E'\\n'))
$$;

CREATE FUNCTION kafka_sink.metrics()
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
