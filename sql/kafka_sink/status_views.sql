/*
 * status_views.sql
 *		The views of how each sink is doing, and the functions that they are made of.
 */

CREATE FUNCTION kafka_sink.sink_health(id uuid)
RETURNS TABLE (
    state text, healthy boolean, needs_action boolean, since timestamptz, problem text, hint text,
    lag interval, lag_bytes bigint, retained_wal_bytes bigint, slot_lost_in interval,
    brokers_up integer, restarts bigint, worker_pid integer, writer_pid integer)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_sink_health';

CREATE FUNCTION kafka_sink.sink_failover(id uuid)
RETURNS TABLE (ready boolean, problem text, hint text, standbys integer)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_sink_failover';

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

CREATE FUNCTION kafka_sink.sink_topics(id uuid)
RETURNS TABLE (
    topic text, messages bigint, bytes bigint, partitions integer,
    under_replicated_partitions integer, start_offset bigint, end_offset bigint)
LANGUAGE c STRICT ROWS 10 AS 'MODULE_PATHNAME', 'ks_sql_sink_topics';

CREATE VIEW kafka_sink.health WITH (security_barrier) AS
SELECT s.name, h.*, f.ready AS failover_ready, f.problem AS failover_problem,
       f.hint AS failover_hint
  FROM kafka_sink.visible_sink s, kafka_sink.sink_health(s.id) h, kafka_sink.sink_failover(s.id) f;

CREATE VIEW kafka_sink.stats WITH (security_barrier) AS
SELECT s.name, c.* FROM kafka_sink.visible_sink s, kafka_sink.sink_stats(s.id) c;

CREATE VIEW kafka_sink.epochs WITH (security_barrier) AS
SELECT s.name, e.* FROM kafka_sink.visible_sink s, kafka_sink.sink_epochs(s.id) e;

CREATE VIEW kafka_sink.topics WITH (security_barrier) AS
SELECT s.name, t.*, t.end_offset - t.start_offset AS records_retained
  FROM kafka_sink.visible_sink s, kafka_sink.sink_topics(s.id) t;

CREATE VIEW kafka_sink.history WITH (security_barrier) AS
SELECT s.name, h.at, h.kind, h.detail
  FROM kafka_sink.visible_sink s JOIN kafka_sink_internal.history_entry h ON h.sink_id = s.id
 ORDER BY h.id;
