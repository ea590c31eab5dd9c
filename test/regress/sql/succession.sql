-- A table that takes a name takes the topic and the options that went with it.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION kafka_sink;
-- Nothing listens on this port, which no statement here may depend on.
CREATE FUNCTION sink(name text, source text, options jsonb = '{}') RETURNS void
RETURN kafka_sink.create_sink(name, source,
    '{"bootstrap.servers": "127.0.0.1:1", "envelope": "upsert"}' || options);
CREATE SCHEMA app;
CREATE VIEW places AS
SELECT name, source, topic, options FROM kafka_sink.tables
 ORDER BY name COLLATE "C", source::text COLLATE "C";
CREATE TABLE app.t (id int PRIMARY KEY, secret text);
SELECT sink('named', 'app.t'), sink('whole', 'app.*');
SELECT kafka_sink.alter_table(name, 'app.t', '{"topic": "own", "columns.exclude": "secret"}')
  FROM kafka_sink.sinks;

-- A table that is only renamed keeps its topic, until another takes the name.
ALTER TABLE app.t RENAME TO t_old;
TABLE places;
CREATE TABLE app.t (LIKE app.t_old INCLUDING ALL);
TABLE places;
DROP TABLE app.t_old;

-- A swap that is rolled back, in whole or in part, leaves nothing behind.
CREATE TABLE app.t_new (LIKE app.t INCLUDING ALL);
BEGIN;
ALTER TABLE app.t RENAME TO t_old;
ALTER TABLE app.t_new RENAME TO t;
ROLLBACK;
BEGIN;
SAVEPOINT swap;
ALTER TABLE app.t RENAME TO t_old;
ALTER TABLE app.t_new RENAME TO t;
ROLLBACK TO swap;
COMMIT;
TABLE places;

-- A swap, also where ordinary triggers are off
BEGIN;
SET LOCAL session_replication_role = replica;
ALTER TABLE app.t RENAME TO t_old;
ALTER TABLE app.t_new RENAME TO t;
COMMIT;
TABLE places;
DROP TABLE app.t_old;

-- The place outlasts the table and its schema.
DROP SCHEMA app CASCADE;
TABLE places;
CREATE SCHEMA app CREATE TABLE t (id int PRIMARY KEY, secret text);
TABLE places;

-- A view takes no place.
DROP TABLE app.t;
CREATE VIEW app.t AS SELECT 1 AS id;
TABLE places;
DROP VIEW app.t;

-- A definition that does not name the place forgets it.
SELECT kafka_sink.create_sink('named', NULL,
    '{"bootstrap.servers": "127.0.0.1:1", "envelope": "upsert"}', or_replace => true);
CREATE TABLE app.t (id int PRIMARY KEY, secret text);
TABLE places;

-- A table that was removed stays out, and so does the next of its name.
SELECT kafka_sink.remove_table('whole', 'app.t');
DROP TABLE app.t;
CREATE TABLE app.t (id int PRIMARY KEY, secret text);
TABLE places;
SELECT kafka_sink.add_table('whole', 'app.t');
TABLE places;

SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
DROP EXTENSION kafka_sink CASCADE;
DROP SCHEMA kafka_sink;
