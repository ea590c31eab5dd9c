-- A table is judged at the commit, whoever alters it, and stops alone.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION kafka_sink;
-- Nothing listens on this port, which no statement here may depend on.
CREATE FUNCTION sink(name text, source text, options jsonb = '{}') RETURNS void
RETURN kafka_sink.create_sink(name, source,
    '{"bootstrap.servers": "127.0.0.1:1", "envelope": "upsert"}' || options);
CREATE SCHEMA app;
CREATE VIEW stopped AS SELECT source, problem FROM kafka_sink.tables WHERE problem IS NOT NULL;
CREATE ROLE regress_migrator;
GRANT USAGE, CREATE ON SCHEMA app TO regress_migrator;
CREATE TABLE app.t (id int PRIMARY KEY);
CREATE TABLE app.other (id int PRIMARY KEY);
ALTER TABLE app.t OWNER TO regress_migrator;
SELECT sink('s', 'app.*');

-- This role neither owns the sink nor sees it.  What it mends or undoes in time stops nothing.
SET ROLE regress_migrator;
BEGIN;
ALTER TABLE app.t DROP CONSTRAINT t_pkey;
ALTER TABLE app.t ADD PRIMARY KEY (id);
COMMIT;
BEGIN;
ALTER TABLE app.t DROP CONSTRAINT t_pkey;
ROLLBACK;
BEGIN;
SAVEPOINT keyed;
ALTER TABLE app.t DROP CONSTRAINT t_pkey;
ROLLBACK TO keyed;
COMMIT;
RESET ROLE;
TABLE stopped;

-- A remedy that is rolled back does not count.
SET ROLE regress_migrator;
BEGIN;
SAVEPOINT keyed;
ALTER TABLE app.t DROP CONSTRAINT t_pkey;
RELEASE keyed;
SAVEPOINT keyless;
ALTER TABLE app.t ADD PRIMARY KEY (id);
ROLLBACK TO keyless;
COMMIT;
RESET ROLE;
TABLE stopped;
SELECT problem ~ 'app.t has no key, so that table is stopped' FROM kafka_sink.health;

-- It is not said twice, and the sink can still be altered.
ALTER TABLE app.t ADD note text;
SELECT kafka_sink.alter_sink('s', '{"linger.ms": 1}');
SET ROLE regress_migrator;
ALTER TABLE app.t ADD PRIMARY KEY (id);
RESET ROLE;
TABLE stopped;

-- None of this is refused, whatever it leaves of a table.
\set VERBOSITY terse
CREATE TABLE app.empty ();
CREATE TABLE app."a b/c" (id int PRIMARY KEY);
SELECT 1 AS id INTO app.selected;
ALTER TABLE app.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
ALTER TABLE app.t DROP id, DROP note;
ALTER TABLE app.t RENAME TO gone;
ALTER TABLE app.selected INHERIT app.empty;
CREATE TABLE app.parted (id int PRIMARY KEY) PARTITION BY LIST (id);
ALTER TABLE app.parted ATTACH PARTITION app.other DEFAULT;
ALTER TABLE app.parted DROP CONSTRAINT parted_pkey;
ALTER TABLE app.parted DETACH PARTITION app.other;
BEGIN;
CREATE TABLE app.brief (id int);
DROP TABLE app.brief;
COMMIT;
DROP OWNED BY regress_migrator;
DROP ROLE regress_migrator;
SELECT source, topic, problem IS NOT NULL FROM kafka_sink.tables ORDER BY source::text COLLATE "C";

SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
DROP EXTENSION kafka_sink CASCADE;
DROP SCHEMA kafka_sink;
