-- What is refused of outboxes, emit(), commit_offsets() and dead letters.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION kafka_sink;
-- Nothing listens on this port, which no statement here may depend on.
CREATE FUNCTION sink(options jsonb) RETURNS void
RETURN kafka_sink.create_sink('s', 't',
    '{"bootstrap.servers": "127.0.0.1:1", "envelope": "append"}' || options);
CREATE TABLE t (id int PRIMARY KEY, kind text, headers jsonb);

SELECT sink('{"topic": "a.{topic}"}');
SELECT sink('{"topic": "a", "topic.column": "kind"}');
SELECT sink('{"topic.column": "kind", "envelope": "upsert"}');
SELECT sink('{"topic.column": "id"}');
SELECT sink('{"topic.partitions.column": "id"}');
SELECT sink('{"topic.retention.column": "id"}');
SELECT sink('{"headers.column": "kind"}');
SELECT sink('{"headers.column": "headers", "columns.as.text": "headers"}');
SELECT sink('{"timestamp.column": "kind"}');
SELECT sink('{"topics.allowed": "a.[0-9]"}');
SELECT sink('{"dlq.format": "record"}');
SELECT sink('{"dlq.topic": "a", "topic": "a"}');
SELECT sink('{"schema.changes.topic": "a", "topic": "a"}');

SELECT sink('{"topic": "a.{table}.{topic}", "topic.column": "kind", "dlq.topic": "a.dlq",
              "topics.allowed": ["a.*", "__*", "kafka_sink*"]}');
SELECT topic FROM kafka_sink.tables;
ALTER TABLE t DROP kind;
ALTER TABLE t ADD kind text;

SELECT kafka_sink.emit('nope', 'a.b', 'v');
SELECT kafka_sink.emit('s', NULL, 'v');
SELECT kafka_sink.emit('s', 'a b', 'v');
SELECT kafka_sink.emit('s', 'b', 'v');
SELECT kafka_sink.emit('s', 'a.dlq', 'v');
SELECT kafka_sink.emit('s', '__consumer_offsets', 'v');
SELECT kafka_sink.emit('s', 'kafka_sink-1-2-progress', 'v');
SELECT kafka_sink.emit('s', 'a.b', repeat('v', 1100000));
SELECT kafka_sink.emit('s', 'a.b', 'v', headers => '"text"');
SELECT kafka_sink.emit('s', 'a.b', 'v', headers => '[[1, 2]]');
SELECT kafka_sink.emit('s', 'a.b', 'v', 'k', key_bytes => 'k');
BEGIN READ ONLY;
SELECT kafka_sink.emit('s', 'a.b', 'v');
ROLLBACK;
INSERT INTO kafka_sink_internal.parcel VALUES ('00000000-0000-0000-0000-000000000000', '');

SELECT kafka_sink.commit_offsets('s', 'g', 'in', 0, 1);
SELECT kafka_sink.alter_sink('s', '{"delivery.guarantee": "exactly-once"}');
SELECT kafka_sink.commit_offsets('s', '', 'in', 0, 1);
SELECT kafka_sink.commit_offsets('s', 'g', 'in', -1, 1);

SELECT kafka_sink.skip('s', '');
SELECT kafka_sink.replay_dead_letters('s', 'too large');
SELECT kafka_sink.replay_dead_letters('s'), kafka_sink.discard_dead_letters('s');

SELECT kafka_sink.drop_sink('s');
SELECT kafka_sink.emit('s', 'a.b', 'v');
DROP FUNCTION sink;
DROP TABLE t;
DROP EXTENSION kafka_sink;
DROP SCHEMA kafka_sink;
