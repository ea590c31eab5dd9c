-- Formats and columns: the options that are refused, and the DDL that they follow.
\set SHOW_CONTEXT never
\pset format unaligned
CREATE EXTENSION kafka_sink;
-- Nothing listens on this port, which no statement here may depend on.
CREATE FUNCTION sink(name text, source text, options jsonb = '{}') RETURNS void
RETURN kafka_sink.create_sink(name, source,
    '{"bootstrap.servers": "127.0.0.1:1", "envelope": "append"}' || options);

CREATE TABLE t (id int, body bytea, secret text, grid int[]);
CREATE TABLE lone (gone int, body bytea);
ALTER TABLE lone DROP gone;

-- Options that make no sense together
SELECT sink('s', 't', '{"format": "csv", "json.include.nulls": false}');
SELECT sink('s', 't', '{"format": "csv", "value.column": "body"}');
SELECT sink('s', 't', '{"value.column": "body", "json.numeric.format": "string"}');
SELECT sink('s', 't', '{"value.column": "body", "columns.exclude": "id"}');
SELECT sink('s', 't', '{"columns": "id", "columns.exclude": "secret"}');
SELECT sink('s', 't', '{"partitioner": "explicit", "partition.column": "id", "columns.as.text": "id"}');
SELECT sink('s', 't', '{"key.format": "json"}');
SELECT sink('s', 't', '{"key.format": "raw", "key.column": "id, body"}');
SELECT sink('s', 't', '{"key.format": "csv", "key.column": "id"}');
SELECT sink('s', 't', '{"format": "text"}');
SELECT sink('s', 't', '{"format": "raw"}');

-- Columns that are not there
SELECT sink('s', 't', '{"columns": ["id", "nothing"]}');
SELECT sink('s', 't', '{"columns.exclude": "Secret"}');
SELECT sink('s', 't', '{"columns.as.text": "ctid"}');
SELECT sink('s', 't, lone', '{"value.column": "id"}');

SELECT sink('most', 't', '{"columns.exclude": "secret", "columns.as.text": "grid, body"}');
SELECT sink('some', 't', '{"columns": "id", "json.timestamp.format": "Epoch-Millis"}');
SELECT sink('value', 't', '{"value.column": "body"}');
SELECT sink('raw', 'lone', '{"format": "raw"}');
SELECT kafka_sink.alter_sink('some', '{"format": "csv"}');
SELECT kafka_sink.alter_sink('most', '{"format": "raw"}');

-- A list of columns can do without one, and then means the next that has the name.
ALTER TABLE t DROP id, DROP secret, DROP grid;
ALTER TABLE t ADD id int, ADD secret text, ADD grid int[];
SELECT name, hidden_columns, problem FROM kafka_sink.tables ORDER BY name;

-- A raw value needs exactly one column.
ALTER TABLE lone ADD other int;
ALTER TABLE lone DROP other;
ALTER TABLE lone DROP body;

-- Renamed columns
SET client_min_messages = error;
ALTER TABLE t RENAME id TO code;
ALTER TABLE t RENAME secret TO hidden;
ALTER TABLE t RENAME body TO "body, whole";
RESET client_min_messages;
SELECT definition FROM kafka_sink.sinks ORDER BY name;
SELECT kafka_sink.drop_sink('most');
ALTER TABLE t DROP "body, whole";

SELECT count(kafka_sink.drop_sink(name)) FROM kafka_sink.sinks;
DROP TABLE t, lone;
DROP FUNCTION sink;
DROP EXTENSION kafka_sink;
DROP SCHEMA kafka_sink;
