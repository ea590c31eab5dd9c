-- DDL on tables that are no sink's: it costs little, and is still followed where it reaches a sink.
\set SHOW_CONTEXT never
\pset format unaligned
CREATE EXTENSION kafka_sink;
CREATE SCHEMA shop;
CREATE TABLE t (id int);
CREATE TABLE doomed (id int);
CREATE TABLE parted (id int) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF parted DEFAULT;
SELECT kafka_sink.create_sink('s', 't, doomed, part, shop.*, public.wanted*',
    '{"bootstrap.servers": "127.0.0.1:1", "envelope": "append"}');

-- For temporary tables, the storage is not even locked.
BEGIN;
CREATE TEMP TABLE scratch (id serial PRIMARY KEY, note text DEFAULT '', whole t);
CREATE TEMP TABLE IF NOT EXISTS scratch ();
CREATE TEMP TABLE wanted ON COMMIT DROP AS SELECT 1 AS id;
CREATE TEMP TABLE child () INHERITS (scratch);
CREATE INDEX by_note ON scratch (note);
COMMENT ON COLUMN scratch.note IS 'a note';
ALTER TABLE scratch ADD extra int, DROP whole;
ALTER TABLE scratch RENAME extra TO more;
TRUNCATE scratch;
ANALYZE scratch;
DROP INDEX by_note;
DROP TABLE scratch, child;
SELECT relname FROM pg_locks JOIN pg_class c ON c.oid = relation
 WHERE pid = pg_backend_pid() AND relnamespace = 'kafka_sink_internal'::regnamespace;
COMMIT;

-- For other tables no query is run, not even at the commit.  Its plan would be shown here.
SET debug_print_plan = on;
SET client_min_messages = log;
CREATE TABLE other (id int PRIMARY KEY, note text);
CREATE TABLE child () INHERITS (other);
CREATE INDEX by_note ON other (note);
COMMENT ON TABLE other IS 'no sink''s';
ALTER TABLE other ADD extra int;
ALTER TABLE other DROP extra;
ALTER TABLE other RENAME TO another;
DROP INDEX by_note;
DROP TABLE another CASCADE;
RESET client_min_messages;
RESET debug_print_plan;

-- A sink's table can be made of temporary types.
CREATE TEMP TABLE nested (a int);
CREATE DOMAIN pg_temp.label AS text;
ALTER TABLE t ADD n nested[], ADD l pg_temp.label;
ALTER TABLE nested ADD b int;
ALTER TABLE nested RENAME a TO c;
ALTER TABLE nested DROP b;
DROP TABLE nested CASCADE;
DROP DOMAIN pg_temp.label CASCADE;
CREATE TYPE pg_temp.pair AS (a int);
CREATE TABLE shop.typed OF pg_temp.pair;
ALTER TYPE pg_temp.pair ADD ATTRIBUTE b int CASCADE;
DROP TYPE pg_temp.pair CASCADE;

-- A temporary table hides the name that the statement gives, or is dropped in the same statement.
CREATE TEMP TABLE wanted (id int);
CREATE TABLE wanted (id int);
CREATE TEMP TABLE hidden (id int);
ALTER TABLE t RENAME TO hidden;
DROP TABLE pg_temp.wanted, doomed, pg_temp.hidden;

-- The statement names an index of a table that is no sink's.
CREATE INDEX by_id ON parted (id);
DROP INDEX by_id;

SELECT detail FROM kafka_sink.history WHERE kind = 'ddl';
SELECT table_name, version, jsonb_path_query_array(fields, '$[*].path') AS fields, indexes
  FROM kafka_sink_internal.table_version WHERE table_name IN ('t', 'hidden', 'part')
 ORDER BY source, version;

SELECT kafka_sink.drop_sink('s');
DROP TABLE hidden, wanted, parted;
DROP SCHEMA shop;
DROP EXTENSION kafka_sink;
DROP SCHEMA kafka_sink;
