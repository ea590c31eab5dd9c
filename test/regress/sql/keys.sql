-- Which index is a table's key, tables with none, and keys that would meet in a topic.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION kafka_sink;
-- Nothing listens on this port, which no statement here may depend on.
CREATE FUNCTION sink(name text, source text, options jsonb = '{}') RETURNS void
RETURN kafka_sink.create_sink(name, source,
    '{"bootstrap.servers": "127.0.0.1:1", "envelope": "upsert"}' || options);
CREATE SCHEMA app;
CREATE VIEW keys AS
SELECT name, source, key_columns, problem IS NOT NULL AS is_stopped FROM kafka_sink.tables
 ORDER BY name COLLATE "C", source::text COLLATE "C";
CREATE TABLE app.indexed (a int, b int NOT NULL UNIQUE, c int NOT NULL UNIQUE);
CREATE TABLE app.nullable (id int UNIQUE);
CREATE TABLE app.partial (id int NOT NULL);
CREATE UNIQUE INDEX ON app.partial (id) WHERE id > 0;

-- With no key, a table waits in a mirror, and is sent as events.
\set VERBOSITY terse
SELECT sink('mirror', 'app.*');
SELECT sink('events', 'app.*', '{"envelope": "debezium"}');
TABLE keys;
SELECT kafka_sink.drop_sink('events');

-- The key follows the indexes.
ALTER TABLE app.nullable ALTER id SET NOT NULL;
CREATE UNIQUE INDEX ON app.partial (id);
ALTER TABLE app.indexed DROP CONSTRAINT indexed_b_key;
TABLE keys;
ALTER TABLE app.indexed ADD PRIMARY KEY (a);
ALTER TABLE app.nullable ALTER id DROP NOT NULL;
TABLE keys;
SELECT kafka_sink.drop_sink('mirror');
DROP TABLE app.indexed, app.nullable, app.partial;
\set VERBOSITY default

-- Keys that would meet are refused in a command.  After DDL, the later table waits.
CREATE TABLE app.a (id int PRIMARY KEY);
CREATE TABLE app.b (id int PRIMARY KEY);
SELECT sink('s', 'app.*', '{"topic": "all"}');
DROP TABLE app.b;
SELECT sink('s', 'app.*', '{"topic": "all"}');
CREATE TABLE app.b (id int PRIMARY KEY);
TABLE keys;
SELECT kafka_sink.alter_sink('s', '{"key.require.unique": false}');
TABLE keys;

SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
DROP EXTENSION kafka_sink CASCADE;
DROP SCHEMA kafka_sink;
