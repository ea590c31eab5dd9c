-- When a sink lends a table REPLICA IDENTITY FULL, and when it gives it back.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION kafka_sink;
-- Nothing listens on this port, which no statement here may depend on.
CREATE FUNCTION sink(name text, source text, options jsonb = '{}') RETURNS void
RETURN kafka_sink.create_sink(name, source,
    '{"bootstrap.servers": "127.0.0.1:1", "envelope": "upsert"}' || options);
CREATE SCHEMA app;
CREATE VIEW identities AS
SELECT string_agg(format('%s: %s', relname, relreplident), ', ' ORDER BY relname) FROM pg_class
 WHERE relnamespace::regnamespace::text = 'app' AND relkind = 'r';
CREATE TABLE app.t (id int PRIMARY KEY, n int);

-- It is kept while any sink needs it.
SELECT sink('one', 'app.t', '{"filter": "n > 0"}');
SELECT sink('two', 'app.t', '{"filter": "n > 1"}');
SELECT kafka_sink.remove_table('one', 'app.t');
TABLE identities;
SELECT kafka_sink.alter_sink('two', '{"filter": null}');
TABLE identities;
SELECT kafka_sink.add_table('one', 'app.t');
SELECT kafka_sink.drop_sink('one');
TABLE identities;

-- It is set at once, but announced only if the commit still needs it.
BEGIN;
ALTER TABLE app.t REPLICA IDENTITY NOTHING;
TABLE identities;
ALTER TABLE app.t REPLICA IDENTITY DEFAULT;
COMMIT;
BEGIN;
SAVEPOINT filtered;
SELECT kafka_sink.alter_sink('two', '{"filter": "n > 0"}');
ROLLBACK TO filtered;
COMMIT;
TABLE identities;

-- With FULL, a publication's column list would make updates fail.
CREATE PUBLICATION listed FOR TABLE app.t (id);
SELECT kafka_sink.alter_sink('two', '{"filter": "n > 0"}');
UPDATE app.t SET n = 1;
TABLE identities;
DROP PUBLICATION listed;
TABLE identities;

-- What the owner has chosen is not taken back.
ALTER TABLE app.t REPLICA IDENTITY FULL;
SELECT kafka_sink.drop_sink('two');
TABLE identities;
DROP TABLE app.t;

-- A partition has it while it is attached.
CREATE TABLE app.p (id int PRIMARY KEY, n int) PARTITION BY LIST (id);
SELECT sink('s', 'app.p', '{"filter": "n > 0"}');
CREATE TABLE app.p1 PARTITION OF app.p FOR VALUES IN (1);
CREATE TABLE app.p2 PARTITION OF app.p FOR VALUES IN (2);
ALTER TABLE app.p DETACH PARTITION app.p1;
ALTER TABLE app.p DETACH PARTITION app.p2 CONCURRENTLY;
TABLE identities;

SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
DROP EXTENSION kafka_sink CASCADE;
DROP SCHEMA kafka_sink;
