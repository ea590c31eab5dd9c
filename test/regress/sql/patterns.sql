-- Patterns in a source, schemas that come, go and are renamed, and "tables.exclude".
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION kafka_sink;
CREATE SERVER kafka FOREIGN DATA WRAPPER kafka_sink
    OPTIONS ("bootstrap.servers" '127.0.0.1:1', envelope 'append');
CREATE SCHEMA t1 CREATE TABLE a (id int) CREATE TABLE a_old (id int);
CREATE SCHEMA t2 CREATE TABLE a (id int);
CREATE SCHEMA "t*" CREATE TABLE a (id int);
CREATE SCHEMA "Shop" CREATE TABLE order_1 (id int) CREATE TABLE users (id int);

-- The sink's source, its tables, and whether its own definition would change it.
CREATE FUNCTION shown() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT 'source: ' || coalesce(source, '') FROM kafka_sink.sinks
    UNION ALL
    SELECT 'tables: ' || string_agg(source::text, ' ' ORDER BY source::text COLLATE "C")
      FROM kafka_sink.tables HAVING count(*) > 0
    UNION ALL
    SELECT 'its definition changes it'
      FROM kafka_sink.sinks, kafka_sink.execute(replace(definition, 'CREATE', 'CREATE OR REPLACE'))
     WHERE (SELECT pg_current_xact_id_if_assigned() IS NOT NULL WHERE execute IS NOT NULL)
$$;
CREATE FUNCTION define(source text, options text = '') RETURNS text LANGUAGE sql AS $$
    SELECT kafka_sink.execute(
        format('CREATE OR REPLACE SINK s FROM %s WITH (server = kafka, %s)', source, options))
$$;

-- A star in quotes is part of a name.
SELECT define('"t*".*, "Shop".Order_*');
CREATE TABLE "Shop".order_2 (id int);
CREATE TABLE "Shop".other (id int);
SELECT shown();
SELECT define('"t*"*.*');
SELECT define('t*.a');
SELECT shown();
SELECT define('kafka_sink_internal.*');
SELECT define('missing.order_*');
SELECT define('pg_*.*, information*.*, kafka*.*');
SELECT shown();
SELECT define('t*.*', $$tables.exclude = '*_old, "t*".*'$$);
CREATE SCHEMA t3 CREATE TABLE a (id int) CREATE TABLE b_old (id int);
SELECT shown();
SELECT kafka_sink.execute('SHOW CREATE SINK s');

-- "tables.exclude"
SELECT kafka_sink.alter_sink('s', '{"tables.exclude": "a.b.c"}');
SELECT kafka_sink.alter_sink('s', '{"tables.exclude": "a,"}');
SELECT kafka_sink.alter_table('s', 't1.a', '{"tables.exclude": "a"}');
SELECT kafka_sink.alter_sink('s', '{"tables.exclude": ["\"t*\".a", "T2.a", "b_old"]}');
SELECT shown();
SELECT kafka_sink.add_table('s', 't2.a'), kafka_sink.remove_table('s', 't1.a_old');
SELECT kafka_sink.alter_sink('s', '{"tables.exclude": "\"t*\".a, t2.*"}');
SELECT shown();
CREATE TABLE t2.whole (id int) PARTITION BY LIST (id);
CREATE TABLE t3.part PARTITION OF t2.whole DEFAULT;
SELECT shown();
SELECT kafka_sink.execute('ALTER SINK s RESET (tables.exclude)');
SELECT shown();
SELECT kafka_sink.drop_sink('s');

-- Adding and removing.  A table stays while another pattern matches it.
SELECT define('t1.*');
SELECT kafka_sink.add_table('s', 't2.*'), kafka_sink.add_table('s', 't*.a');
SELECT shown();
SELECT kafka_sink.add_table('s', 't2.*');
SELECT kafka_sink.add_table('s', 't3.*', '{"format": "csv"}');
SELECT kafka_sink.add_table('s', 't3.*, t4.*');
SELECT kafka_sink.add_table('s', 't4.*');
SELECT kafka_sink.remove_table('s', 't3.*');
SELECT kafka_sink.remove_table('s', 't1.*');
SELECT shown();
SELECT kafka_sink.execute($$
    ALTER SINK s DROP t*.a;
    ALTER SINK s ADD TABLE t3.*, t3.b_old (format = csv) TO TOPIC 'b';
    ALTER SINK s DROP TABLE t2.*, t3.a$$);
SELECT shown();
SELECT topic, options FROM kafka_sink.tables WHERE source = 't3.b_old'::regclass;

-- Every way to name one table.
SELECT kafka_sink.add_table('s', 't1.a'::regclass), kafka_sink.remove_table('s', 't1.a'::regclass::oid),
       kafka_sink.add_table('s', 't1.a'::regclass::oid::text),
       kafka_sink.remove_table('s', 't1.a'::varchar), kafka_sink.add_table('s', '"t*".a'),
       kafka_sink.remove_table('s', '"t*".a'::regclass::oid::bigint);
SELECT kafka_sink.add_table('s', NULL);
SELECT kafka_sink.drop_sink('s');

-- A source follows names.
SET client_min_messages = warning;
SELECT define('t1.*', 'tables.exclude = t1.secret');
DROP SCHEMA t1 CASCADE;
SELECT shown();
CREATE SCHEMA t1 CREATE TABLE b (id int);
ALTER SCHEMA t1 RENAME TO former;
ALTER SCHEMA former RENAME TO old;
DROP SCHEMA old CASCADE;
CREATE SCHEMA old CREATE TABLE b (id int);
CREATE TABLE old.c (id int);
CREATE TABLE old.secret (id int);
SELECT shown();
RESET client_min_messages;
SELECT define('t1.*', 'tables.exclude = t1.secret');
CREATE SCHEMA new;
ALTER SCHEMA new RENAME TO t1;
CREATE TABLE old.d (id int);
CREATE TABLE t1.e (id int);
SELECT shown();

-- So does a wildcard.
SELECT define('t*.e*');
ALTER SCHEMA t1 RENAME TO archive;
CREATE TABLE archive.e2 (id int);
SELECT shown();
CREATE SCHEMA t1;
CREATE TABLE archive.e3 (id int);
SELECT shown();
SELECT kafka_sink.drop_sink('s');

SET client_min_messages = warning;
DROP SCHEMA t1, t2, t3, "t*", "Shop", old, archive CASCADE;
DROP FUNCTION shown, define;
DROP EXTENSION kafka_sink CASCADE;
DROP SCHEMA kafka_sink;
