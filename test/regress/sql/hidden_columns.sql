-- Which columns an exclusion hides, as columns and tables come and go.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION kafka_sink;
-- Nothing listens on this port, which no statement here may depend on.
CREATE FUNCTION sink(name text, source text, options jsonb = '{}') RETURNS void
RETURN kafka_sink.create_sink(name, source,
    '{"bootstrap.servers": "127.0.0.1:1", "envelope": "upsert"}' || options);
CREATE SCHEMA app;
CREATE VIEW hidden AS
SELECT source, hidden_columns FROM kafka_sink.tables ORDER BY source::text COLLATE "C";
CREATE TABLE app.users (id int PRIMARY KEY, ssn text, "Password_hash" text, name text);
CREATE TABLE app.orders (id int PRIMARY KEY);

-- A key would go out all the same.
SELECT sink('s', 'app.*', '{"columns.exclude": "id"}');
SELECT sink('s', 'app.*', '{"columns.exclude": "*d"}');

-- A pattern ignores case, and applies wherever it matches.
SELECT sink('s', 'app.*', '{"columns.exclude": "*password*, token"}');
ALTER TABLE app.orders ADD token text, ADD old_password text;
SELECT kafka_sink.alter_table('s', 'app.users', '{"columns.exclude": "ssn"}');
TABLE hidden;

-- The column stays hidden under a new name, and so is the one that takes the old name.
ALTER TABLE app.users RENAME ssn TO tax_id;
ALTER TABLE app.users ADD ssn text;
TABLE hidden;
SELECT kafka_sink.execute('SHOW CREATE SINK s');

-- A copy inherits the exclusions, until it is told otherwise.
CREATE TABLE app.users_copy (LIKE app.users INCLUDING ALL);
TABLE hidden;
SELECT kafka_sink.alter_table('s', 'app.users_copy', '{"columns.exclude": ""}');
TABLE hidden;
DROP TABLE app.users_copy;

-- A hidden column can be dropped.  If one becomes the key, its table stops.
ALTER TABLE app.users DROP tax_id;
ALTER TABLE app.users DROP CONSTRAINT users_pkey, ADD PRIMARY KEY (ssn);
ALTER TABLE app.users DROP CONSTRAINT users_pkey, ADD PRIMARY KEY (id);
TABLE hidden;

SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
DROP EXTENSION kafka_sink CASCADE;
DROP SCHEMA kafka_sink;
