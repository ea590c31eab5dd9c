-- Keyed envelopes: which tables they take, what DDL does to their keys, and what needs repair.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION kafka_sink;
-- Nothing listens on this port, which no statement here may depend on.
SELECT kafka_sink.create_sink('s', NULL, '{"bootstrap.servers": "127.0.0.1:1", "envelope": "upsert"}');
CREATE FUNCTION add(source regclass, options jsonb = '{}') RETURNS void
RETURN kafka_sink.add_table('s', source, options);

-- A table waits for a key.  That must be immediate and unique, and is put in the replica identity.
CREATE TABLE keyless (id int NOT NULL, v text);
SELECT add('keyless');
SELECT kafka_sink.alter_table('s', 'keyless', '{"key.column": "id"}');
CREATE UNIQUE INDEX keyless_id ON keyless (id);
ALTER TABLE keyless REPLICA IDENTITY USING INDEX keyless_id;
CREATE TABLE shifting (pos int PRIMARY KEY DEFERRABLE, v text);
SELECT add('shifting');
ALTER TABLE shifting REPLICA IDENTITY FULL;
SELECT add('shifting');
SELECT add('shifting', '{"key.column": "pos"}');
SELECT add('shifting', '{"envelope": "append"}');
SELECT kafka_sink.alter_table('s', 'shifting', '{"envelope": null}');
CREATE TABLE parted (id int, region text, v text, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
ALTER TABLE parted REPLICA IDENTITY FULL;
CREATE TABLE parted_eu PARTITION OF parted FOR VALUES IN ('eu');
SELECT add('parted', '{"key.column": "v"}');
SELECT add('parted');
SELECT add('parted_eu');
CREATE MATERIALIZED VIEW totals AS SELECT region, count(*) FROM parted GROUP BY region;
SELECT add('totals');
CREATE UNIQUE INDEX ON totals (region);
SELECT kafka_sink.alter_table('s', 'totals', '{"key.column": "region"}');

-- Where DDL takes that away, the sink makes up for it, or the table stops.
CREATE TABLE t (id int PRIMARY KEY, email text NOT NULL UNIQUE, n int, hidden int);
SELECT add('t', '{"columns.exclude": "hidden"}');
ALTER TABLE t REPLICA IDENTITY USING INDEX t_email_key;
ALTER TABLE t REPLICA IDENTITY NOTHING;
ALTER TABLE t REPLICA IDENTITY DEFAULT;
BEGIN;
ALTER TABLE t DROP COLUMN id;
ROLLBACK;
ALTER TABLE t DROP CONSTRAINT t_pkey;
SELECT key_columns FROM kafka_sink.tables WHERE source = 't'::regclass;
ALTER TABLE t ADD PRIMARY KEY (email);
ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id) DEFERRABLE;
ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id);
DROP INDEX keyless_id;
ALTER TABLE keyless ADD PRIMARY KEY (v);
ALTER TABLE parted_eu REPLICA IDENTITY NOTHING;
CREATE TABLE parted_us (v text, region text NOT NULL, id int NOT NULL);
ALTER TABLE parted_us REPLICA IDENTITY NOTHING;
ALTER TABLE parted ATTACH PARTITION parted_us FOR VALUES IN ('us');
ALTER TABLE parted DETACH PARTITION parted_us;
ALTER MATERIALIZED VIEW totals REPLICA IDENTITY DEFAULT;
SELECT source, key_columns, options, problem FROM kafka_sink.tables ORDER BY source::text;

-- One table at a time.
SELECT add('t');
SELECT add('parted_us', '{"linger.ms": 1}');
SELECT add('parted_us', '{"partitioner": "sticky"}');
SELECT add(NULL);
SELECT add(0);
SELECT kafka_sink.alter_table('s', 'parted_us', '{"topic": "x"}');
SELECT kafka_sink.remove_table('s', 'parted_us');
SELECT kafka_sink.snapshot('s', 'parted_us');
SELECT kafka_sink.alter_table('s', 't', '{"topic": "own.{table}"}');
SELECT kafka_sink.alter_sink('s', '{"topic": "all.{table}"}');
SELECT kafka_sink.remove_table('s', 'shifting');
BEGIN; SELECT kafka_sink.remove_table('s', 't'); ROLLBACK;
SELECT source, topic FROM kafka_sink.tables ORDER BY source::text;

-- Filters.
CREATE FUNCTION mine(int) RETURNS bool IMMUTABLE RETURN true;
CREATE FUNCTION filter(condition text) RETURNS void
RETURN kafka_sink.alter_table('s', 't', jsonb_build_object('filter', condition));
SELECT filter('id >');
SELECT filter('id > 0 ORDER BY 1');
SELECT filter('id > 0; SELECT 1');
SELECT filter('id');
SELECT filter('nope > 0');
SELECT filter('t.id > 0');
SELECT filter('ctid IS NULL');
SELECT filter('id IN (SELECT 1)');
SELECT filter('id > random()');
SELECT filter('public.mine(id)');
SELECT filter('current_user = email');
SELECT filter($$id > 0 AND date '2000-01-01' < 'Today'$$);
SELECT filter($$id > 0 AND 'now' > text 'a'$$);
SELECT filter('id > 1 / 0');
SELECT filter(repeat('NOT ', 100) || 'id > 0');
SELECT filter(repeat(' ', 20000) || 'true');
SELECT filter('n > 0');
ALTER TABLE t REPLICA IDENTITY FULL;
SELECT filter($$N > 0 AND "n" < 9 AND email <> 'n' /* n */$$);
ALTER TABLE t REPLICA IDENTITY DEFAULT;
ALTER TABLE t DROP n;
ALTER TABLE t ADD n int;
\set VERBOSITY terse
ALTER TABLE t ALTER n TYPE text;
\set VERBOSITY default
ALTER TABLE t ALTER n TYPE int USING n::int;
SET client_min_messages = error;
ALTER TABLE t RENAME n TO "New n";
SELECT substring(definition, 'filter = [^\n]*') FROM kafka_sink.sinks;
SELECT filter(NULL);

-- Rows that change with no row events.  Each case is rolled back.
CREATE FUNCTION repair_after(statements text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    flagged text;
BEGIN
    EXECUTE statements;
    SELECT string_agg(source::text, ', ') INTO flagged FROM kafka_sink.tables WHERE needs_repair;
    RAISE EXCEPTION 'undo';
EXCEPTION WHEN raise_exception THEN
    RETURN statements || ': ' || coalesce(flagged, '-');
END
$$;
SELECT repair_after('ALTER TABLE t ADD c int DEFAULT 1');
CREATE TYPE mood AS ENUM ('sad');
CREATE DOMAIN one AS int DEFAULT 1;
ALTER TABLE t ADD mood mood;
ALTER TABLE parted_us REPLICA IDENTITY DEFAULT;
INSERT INTO t VALUES (1, 'a', 1);
INSERT INTO parted VALUES (1, 'eu', 'x');
INSERT INTO parted_us VALUES ('y', 'us', 2);
SELECT repair_after(statements) FROM unnest(ARRAY[
    'ALTER TABLE t ADD c int', 'ALTER TABLE t ADD c int DEFAULT 1', 'ALTER TABLE t ADD c serial',
    'ALTER TABLE t DROP mood, ADD c int DEFAULT 1',
    'ALTER TABLE t ADD c one', 'ALTER TABLE t ADD c int GENERATED ALWAYS AS (id) STORED',
    'ALTER TABLE t ALTER email SET DEFAULT 1', 'ALTER TABLE t ALTER id TYPE bigint',
    'ALTER TABLE t ALTER hidden TYPE bigint', 'ALTER TABLE t RENAME id TO k',
    'ALTER TABLE parted RENAME id TO k', 'CLUSTER t USING t_pkey',
    $$ALTER TYPE mood ADD VALUE 'glad'$$, $$ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'$$,
    $$ALTER TABLE parted ATTACH PARTITION parted_us FOR VALUES IN ('us')$$,
    $$CREATE TABLE e (LIKE parted); ALTER TABLE parted ATTACH PARTITION e DEFAULT; DROP TABLE e$$,
    'ALTER TABLE parted DETACH PARTITION parted_eu',
    'REFRESH MATERIALIZED VIEW totals', $$SELECT filter('id > 1')$$]) statements;
DROP TABLE parted_eu;
SELECT source FROM kafka_sink.tables WHERE needs_repair;
RESET client_min_messages;

-- A schema's tables, now and later.
CREATE SCHEMA shop;
CREATE TABLE shop.a (id int PRIMARY KEY);
CREATE TABLE shop.p (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE shop.p1 PARTITION OF shop.p FOR VALUES FROM (0) TO (10);
CREATE UNLOGGED TABLE shop.scratch (id int PRIMARY KEY);
CREATE VIEW shop.v AS TABLE shop.a;
SELECT kafka_sink.create_sink('all', 'pg_catalog.*', '{"bootstrap.servers": "127.0.0.1:1"}');
SELECT kafka_sink.create_sink('all', 'nope.*', '{"bootstrap.servers": "127.0.0.1:1"}');
SELECT kafka_sink.create_sink('all', 'shop.*, t', '{"bootstrap.servers": "127.0.0.1:1", "envelope": "upsert"}');
CREATE FUNCTION members() RETURNS text
RETURN (SELECT string_agg(source::text, ', ' ORDER BY source::text) FROM kafka_sink.tables WHERE name = 'all');
SELECT source, members() FROM kafka_sink.sinks WHERE name = 'all';
CREATE TABLE shop.b (id int PRIMARY KEY);
CREATE TABLE shop.late AS SELECT 1 AS id;
CREATE TABLE shop.p2 (LIKE shop.p INCLUDING ALL);
SELECT members();
ALTER TABLE shop.late ADD PRIMARY KEY (id);
ALTER TABLE shop.scratch SET LOGGED;
ALTER TABLE shop.p ATTACH PARTITION shop.p2 FOR VALUES FROM (10) TO (20);
ALTER TABLE shop.p DETACH PARTITION shop.p1;
SELECT kafka_sink.remove_table('all', 'shop.a');
ALTER TABLE shop.a ADD note text;
SELECT members();
SET client_min_messages = warning;
ALTER SCHEMA shop RENAME TO "The shop";
CREATE TABLE "The shop".renamed (id int PRIMARY KEY);
SELECT s.source, t.source FROM kafka_sink.sinks s JOIN kafka_sink.tables t USING (name)
 WHERE t.source::text LIKE '%renamed';
DROP SCHEMA "The shop" CASCADE;
SELECT source FROM kafka_sink.sinks WHERE name = 'all';

DROP EXTENSION kafka_sink CASCADE;
DROP FUNCTION mine, repair_after;
DROP TABLE keyless, shifting, parted, parted_us, t CASCADE;
DROP TYPE mood, one;
