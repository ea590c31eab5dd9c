-- Event triggers: DDL that stops a table, DDL that is refused, and DDL that sinks follow.
\set SHOW_CONTEXT never
\pset format unaligned
CREATE EXTENSION kafka_sink;
-- Nothing listens on this port, which no statement here may depend on.
CREATE FUNCTION sink(name text, source text, options jsonb = '{}') RETURNS void
RETURN kafka_sink.create_sink(name, source,
    '{"bootstrap.servers": "127.0.0.1:1", "envelope": "append"}' || options);

CREATE TABLE t (gone int, id int, part int, note text);
CREATE TABLE u (id int);
CREATE TABLE parted (id int) PARTITION BY LIST (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
CREATE TYPE pair AS (id int, other int);
CREATE TABLE typed OF pair;
SELECT sink('one', 't', '{"key.column": "note, id", "partitioner": "explicit", "partition.column": "id"}');
SELECT sink('many', 't, u, parted, typed', '{"key.column": "id"}');
SELECT sink('leaf', 'parted_1', '{"key.column": "id"}');
CREATE VIEW followed AS
SELECT name, source, topic, key_columns, options FROM kafka_sink.tables
 ORDER BY name COLLATE "C", topic COLLATE "C";

-- A column that an option needs, also where ordinary triggers are off
SET session_replication_role = replica;
ALTER TABLE t DROP COLUMN id;
ALTER TABLE t ADD COLUMN id int;
RESET session_replication_role;
ALTER TABLE t DROP COLUMN note, ADD COLUMN note text;
ALTER TYPE pair DROP ATTRIBUTE id CASCADE;
ALTER TYPE pair ADD ATTRIBUTE id int CASCADE;
ALTER TABLE t ALTER id TYPE text;
ALTER TABLE t ALTER id TYPE int USING id::int;
CREATE DOMAIN label AS text;
ALTER TABLE t ALTER note TYPE label;
DROP DOMAIN label CASCADE;
ALTER TABLE t ADD COLUMN note text;

-- Rows that are not in the WAL
ALTER TABLE u SET UNLOGGED;
ALTER TABLE parted_1 SET UNLOGGED;
CREATE UNLOGGED TABLE parted_2 PARTITION OF parted FOR VALUES IN (2);
DROP TABLE parted_2;
CREATE TABLE staged (id int) PARTITION BY LIST (id);
CREATE UNLOGGED TABLE staged_2 PARTITION OF staged DEFAULT;
ALTER TABLE parted ATTACH PARTITION staged FOR VALUES IN (2);
ALTER TABLE parted DETACH PARTITION staged;
CREATE FOREIGN DATA WRAPPER regress_wrapper;
CREATE SERVER regress_server FOREIGN DATA WRAPPER regress_wrapper;
CREATE FOREIGN TABLE parted_3 PARTITION OF parted FOR VALUES IN (3) SERVER regress_server;
DROP FOREIGN TABLE parted_3;
SELECT name, source, problem FROM kafka_sink.tables WHERE problem IS NOT NULL;

-- A table that becomes a partition of another is sent as part of that.
BEGIN;
ALTER TABLE parted ATTACH PARTITION u FOR VALUES IN (4);
SELECT source FROM followed WHERE name = 'many';
ROLLBACK;

-- Followed
ALTER TABLE t DROP COLUMN gone, ADD COLUMN added int;
ALTER TABLE t RENAME id TO "New, id";
ALTER TABLE t RENAME part TO id;
ALTER TABLE parted RENAME id TO code;
ALTER TYPE pair RENAME ATTRIBUTE id TO first CASCADE;
ALTER TABLE t RENAME TO renamed;
CREATE SCHEMA elsewhere;
ALTER TABLE u SET SCHEMA elsewhere;
CREATE TABLE parted_2 PARTITION OF parted FOR VALUES IN (2);
SELECT * FROM followed;
SELECT definition FROM kafka_sink.sinks ORDER BY name COLLATE "C";
SELECT DISTINCT column_names FROM kafka_sink_internal.table_definition WHERE source = 'renamed'::regclass;

SELECT source, version, change - '{position, nullable}'::text[] AS change
  FROM kafka_sink.schemas, jsonb_array_elements(changes) WITH ORDINALITY AS c (change, n)
 WHERE name = 'many' ORDER BY source::text COLLATE "C", version, n;

-- Giving the same topic again does not move it, and an option that is reset goes under any name.
SELECT kafka_sink.alter_sink('many', '{"topic": "{schema}.{table}", "key.column": null}');
SELECT * FROM followed WHERE name = 'many';

-- Dropped
DROP SCHEMA elsewhere CASCADE;
DROP TABLE parted;
SELECT name, source FROM kafka_sink.sinks ORDER BY name COLLATE "C";
SELECT name, detail FROM kafka_sink.history WHERE kind = 'ddl' ORDER BY name COLLATE "C", at;

DROP VIEW followed;
DROP TABLE renamed, typed, staged;
DROP TYPE pair;
DROP SERVER regress_server;
DROP FOREIGN DATA WRAPPER regress_wrapper;

SELECT count(kafka_sink.drop_sink(name)) FROM kafka_sink.sinks;
DROP FUNCTION sink;
DROP EXTENSION kafka_sink;
DROP SCHEMA kafka_sink;
