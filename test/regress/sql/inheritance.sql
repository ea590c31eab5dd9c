-- ONLY, and what a sink does to the tables that inherit from its own.
\set SHOW_CONTEXT never
\pset format unaligned
CREATE EXTENSION kafka_sink;
-- Nothing listens on this port, which no statement here may depend on.
CREATE FUNCTION sink(name text, source text, options jsonb = '{}') RETURNS void
RETURN kafka_sink.create_sink(name, source,
    '{"bootstrap.servers": "127.0.0.1:1", "envelope": "upsert"}' || options);
CREATE VIEW identities AS
SELECT relname, relreplident FROM pg_class JOIN pg_inherits ON oid = inhrelid
 WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace ORDER BY 1;

CREATE TABLE m (id int PRIMARY KEY, region text);
CREATE TABLE keyless () INHERITS (m);
CREATE TABLE keyed (PRIMARY KEY (id)) INHERITS (m);
CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE "only" (id int PRIMARY KEY);

SELECT sink('s', 'ONLY parted');
SELECT sink('s', 'ONLY public.*');
SELECT sink('s', 'ONLY (m');
SELECT sink('s', 'ONLY m, m');

-- Neither of these needs anything of the children.
SELECT sink('a', 'only, ONLY m');
SELECT sink('b', 'm', '{"envelope": "append"}');
SELECT name, source FROM kafka_sink.sinks ORDER BY name;
SELECT source, options FROM kafka_sink.tables WHERE name = 'a' ORDER BY source::text;
TABLE identities;

-- The option can change only while that moves no rows.
INSERT INTO keyed VALUES (1);
SELECT kafka_sink.alter_table('a', 'm', '{"source.only": false}');
SELECT kafka_sink.alter_sink('b', '{"source.only": true}');
TRUNCATE keyed;
SELECT kafka_sink.alter_table('a', 'm', '{"source.only": false}');
TABLE identities;

-- No DDL on a child leaves it without what a delete needs.
CREATE TABLE late () INHERITS (keyed);
ALTER TABLE late REPLICA IDENTITY NOTHING;
ALTER TABLE keyed DROP CONSTRAINT keyed_pkey;
CREATE UNIQUE INDEX late_id ON late (id);
ALTER TABLE late REPLICA IDENTITY USING INDEX late_id;
DROP INDEX CONCURRENTLY late_id;
CREATE UNIQUE INDEX late_id ON late (id);
ALTER TABLE late REPLICA IDENTITY USING INDEX late_id;
DROP INDEX late_id;
TABLE identities;

-- Children that are not in the WAL.
SELECT kafka_sink.drop_sink('b');
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
CREATE FOREIGN TABLE far () INHERITS (m) SERVER nowhere;
CREATE UNLOGGED TABLE fleeting () INHERITS (m);
CREATE TEMP TABLE mine () INHERITS (m);
ALTER TABLE m ADD extra int;
ALTER TABLE late SET UNLOGGED;
SELECT sink('b', 'm');

-- A child of another role's is not changed, so its parent waits.
CREATE ROLE regress_parent_owner;
GRANT USAGE ON FOREIGN DATA WRAPPER kafka_sink TO regress_parent_owner;
CREATE TABLE theirs (id int PRIMARY KEY);
CREATE TABLE not_theirs () INHERITS (theirs);
ALTER TABLE theirs OWNER TO regress_parent_owner;
SET ROLE regress_parent_owner;
SELECT sink('c', 'theirs');
RESET ROLE;
SELECT relreplident FROM pg_class WHERE oid = 'not_theirs'::regclass;
ALTER TABLE not_theirs REPLICA IDENTITY FULL;

SELECT count(kafka_sink.drop_sink(name)) FROM kafka_sink.sinks;
SET client_min_messages = warning;
DROP TABLE m, parted, "only", theirs CASCADE;
DROP FOREIGN DATA WRAPPER nowhere CASCADE;
DROP VIEW identities;
DROP FUNCTION sink;
DROP EXTENSION kafka_sink;
DROP SCHEMA kafka_sink;
DROP ROLE regress_parent_owner;
