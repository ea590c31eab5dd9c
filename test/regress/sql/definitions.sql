-- Whole definitions: tables with options of their own, OR REPLACE, and SHOW CREATE SINK.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION kafka_sink;
CREATE SCHEMA shop;
CREATE TABLE shop.users (id int PRIMARY KEY, ssn text);
CREATE TABLE shop.orders (id int PRIMARY KEY);
CREATE TABLE shop.log (id int UNIQUE, note text);
ALTER TABLE shop.log REPLICA IDENTITY FULL;
CREATE TABLE shop.scratch (id int);
CREATE TABLE "Audit" (id int PRIMARY KEY);
CREATE TABLE parent (id int);
CREATE TABLE child () INHERITS (parent);
CREATE TABLE whole (id int) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF whole DEFAULT;

-- Nothing listens on this port.
CREATE SERVER kafka FOREIGN DATA WRAPPER kafka_sink
    OPTIONS ("bootstrap.servers" '127.0.0.1:1', envelope 'append', "linger.ms" '1s');

-- Shows a sink's definition, and whether replacing the sink with it writes anything.
CREATE FUNCTION shown(sink text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT definition FROM kafka_sink.sinks WHERE name = sink
    UNION ALL
    SELECT 'replaced by itself, it writes: ' || (pg_current_xact_id_if_assigned() IS NOT NULL)
      FROM kafka_sink.sinks, kafka_sink.execute(replace(definition, 'CREATE', 'CREATE OR REPLACE'))
     WHERE name = sink
$$;

-- The argument "tables"
SELECT kafka_sink.create_sink('s', 'shop.*', '{"server": "kafka"}', tables => '[]');
SELECT kafka_sink.create_sink('s', 'shop.*', '{"server": "kafka"}', tables => '{"shop.*": {}}');
SELECT kafka_sink.create_sink('s', 'shop.*', '{"server": "kafka"}', tables => '{"shop.log": 1}');
SELECT kafka_sink.create_sink('s', 'shop.*', '{"server": "kafka"}', tables => '{"parent": {}}');
SELECT kafka_sink.create_sink('s', 'shop.*', '{"server": "kafka"}', tables => '{"parent": null}');
SELECT kafka_sink.create_sink('s', 'parent', '{"server": "kafka"}', tables => '{"parent": null}');
SELECT kafka_sink.create_sink('s', 'whole', '{"server": "kafka"}', tables => '{"part": null}');
SELECT kafka_sink.create_sink('s', 'parent', '{"server": "kafka"}',
    tables => '{"parent": {}, "public.parent": {}}');
SELECT kafka_sink.create_sink('s', 'parent', '{"server": "kafka"}', tables => '{"parent": {"acks": 1}}');
SELECT kafka_sink.create_sink('s', 'parent', '{"server": "kafka"}',
    tables => '{"parent": {"format": "avro"}}');
SELECT kafka_sink.create_sink('s', 'ONLY parent', '{"server": "kafka"}',
    tables => '{"parent": {"source.only": false}}');
SELECT kafka_sink.create_sink('s', 'parent', if_not_exists => true, or_replace => true);
BEGIN;
CREATE TABLE written ();
SELECT kafka_sink.execute('CREATE SINK s FROM parent (snapshot = never) WITH (server = kafka)');
ROLLBACK;

-- Neither shop.log nor shop.scratch could be sent under the sink's options.
SELECT kafka_sink.create_sink('s', 'shop.*, "Audit"', '{"server": "kafka", "envelope": "upsert"}',
    or_replace => true,
    tables => $${"shop.log": {"key.column": "id", "filter": "note <> 'a\\b'"},
                 "shop.users": {"columns.exclude": ["ssn"]}, "shop.scratch": null}$$);
SELECT shown('s');

-- Another spelling is no difference.
BEGIN;
SELECT kafka_sink.execute($$
    CREATE OR REPLACE SINK s
    FROM "Audit", shop.users (columns.exclude = ssn), shop.orders, shop.*,
         shop.log (filter = 'note <> ''a\b''', key.column = id)
    EXCEPT shop.scratch
    WITH (Envelope = UPSERT, server = kafka, linger.ms = 1000, format = NULL)$$);
SELECT pg_current_xact_id_if_assigned() IS NULL, count(*) FROM pg_locks
 WHERE pid = pg_backend_pid() AND relation = 'shop.users'::regclass;
COMMIT;

-- What a sink has come to by its history
ALTER TABLE shop.orders RENAME TO purchases;
CREATE TABLE shop.waiting (id int);
SELECT kafka_sink.remove_table('s', '"Audit"'), kafka_sink.pause_sink('s');
ALTER SERVER kafka OPTIONS (SET "linger.ms" '2s', ADD "compression.type" 'lz4');
SELECT shown('s');
DROP TABLE shop.waiting;
ALTER SERVER kafka OPTIONS (DROP "linger.ms", DROP "compression.type");

-- Each kind of change. Only the result is judged: shop.log loses its key with the envelope.
SELECT kafka_sink.execute($$
    CREATE OR REPLACE SINK s
    FROM shop.log, shop.purchases, shop.scratch TO TOPIC 'notes', parent, whole EXCEPT child
    WITH (server = kafka, delivery.guarantee = exactly-once)$$);
SELECT shown('s');
SELECT paused FROM kafka_sink.sinks;
SELECT replace(detail, ' by ' || current_user, '') FROM kafka_sink.history
 WHERE kind = 'action' ORDER BY replace(detail, ' by ' || current_user, '') COLLATE "C";

-- Refusals
SELECT kafka_sink.execute('CREATE OR REPLACE SINK s FROM parent WITH (server = kafka)');
SELECT kafka_sink.execute('CREATE OR REPLACE SINK s FROM whole, part WITH (server = kafka)');
SELECT kafka_sink.execute('CREATE OR REPLACE SINK s FROM shop.* WITH (server = kafka, key.column = note)');
SELECT kafka_sink.execute('CREATE OR REPLACE SINK s FROM NULL WITH (server = kafka) WITHOUT (server)');
SELECT kafka_sink.alter_table('s', 'whole', '{"source.only": true}');

-- A partition takes the place of its parent, and a child gets a topic of its own.
SELECT kafka_sink.execute($$
    CREATE OR REPLACE SINK s FROM part, ONLY parent, child, shop.purchases TO TOPIC 'bought'
    WITH (server = kafka, delivery.guarantee = exactly-once)$$);
SELECT shown('s');
SELECT kafka_sink.create_sink('s', NULL, '{"server": "kafka"}', or_replace => true);
SELECT shown('s');
SELECT kafka_sink.drop_sink('s');

-- An unlogged table can be left out, and one that becomes unlogged stays so.
CREATE UNLOGGED TABLE shop.cache (id int);
SELECT 'CREATE OR REPLACE SINK s FROM shop.* EXCEPT %s WITH (server = kafka)' AS shop \gset
SELECT kafka_sink.execute(format(:'shop', 'shop.cache, shop.scratch'));
ALTER TABLE shop.scratch SET UNLOGGED;
SELECT shown('s');
SELECT kafka_sink.execute(format(:'shop', 'shop.scratch'));
ALTER TABLE shop.scratch SET LOGGED;
ALTER TABLE shop.cache SET LOGGED;
SELECT source FROM kafka_sink.tables ORDER BY source::text COLLATE "C";
SELECT kafka_sink.drop_sink('s');

-- A table that leaves needs the registry for its last changes.
SELECT kafka_sink.execute($$
    CREATE SINK s FROM shop.users, shop.log
    WITH (bootstrap.servers = 127.0.0.1:1, envelope = append,
          format = avro, schema.registry.url = http://127.0.0.1:1);
    ALTER SINK s PAUSE$$);
SELECT kafka_sink.execute('CREATE OR REPLACE SINK s FROM shop.users WITH (server = kafka)');
SELECT kafka_sink.alter_table('s', 'shop.log', '{"format": "avro"}');
SELECT kafka_sink.remove_table('s', 'shop.log');
SELECT kafka_sink.execute('CREATE OR REPLACE SINK s FROM shop.users WITH (server = kafka)');
SELECT kafka_sink.alter_sink('s', '{"format": null, "schema.registry.url": null}');
SELECT kafka_sink.drop_sink('s');

-- Secrets
SELECT kafka_sink.execute($$
    CREATE SINK "A b" FROM NULL WITH (
        bootstrap.servers = 127.0.0.1:1, 127.0.0.1:2, envelope = append,
        security.protocol = sasl_plaintext, sasl.mechanism = PLAIN,
        sasl.username = me, sasl.password = hunter2,
        schema.registry.url = http://127.0.0.1:1, schema.registry.basic.auth.user.info = me:hunter2)$$);
SELECT shown('A b');
SELECT replace(line, 'CREATE', 'CREATE OR REPLACE') AS statement
  FROM kafka_sink.execute('SHOW CREATE SINK "A b"') line \gset
SELECT kafka_sink.execute(replace(:'statement', 'password = ''********''', 'password = hunter2'));
SELECT kafka_sink.drop_sink('A b');
SELECT kafka_sink.execute(:'statement');
SELECT kafka_sink.execute(replace(:'statement', '********', 'me:hunter3'));

-- The stars keep a secret in alter_sink() and ALTER SINK too.
SELECT kafka_sink.alter_sink(name, options || '{"linger.ms": 7}') FROM kafka_sink.sinks;
SELECT kafka_sink.execute($$ALTER SINK "A b" SET (sasl.password = '********', linger.ms = NULL)$$);
SELECT kafka_sink.execute(replace(:'statement', '********', 'me:hunter3'));

-- Missing secrets fail no check, and spare no other option from one.
BEGIN;
SET LOCAL client_min_messages = error;
SELECT kafka_sink.create_sink('stars', NULL, '{"bootstrap.servers": "127.0.0.1:1",
    "security.protocol": "sasl_ssl", "sasl.mechanism": "PLAIN", "sasl.username": "********",
    "sasl.password": "********", "ssl.key.pem": "encrypted", "ssl.key.password": "********",
    "ssl.keystore.location": "encrypted.p12", "ssl.keystore.password": "********",
    "sasl.oauthbearer.token.endpoint.url": "********", "schema.registry.bearer.token": "********",
    "schema.registry.ssl.certificate.pem": "x", "schema.registry.ssl.key.pem": "********"}');
\set VERBOSITY terse
\set ON_ERROR_ROLLBACK on
SELECT kafka_sink.alter_sink('stars', '{"security.protocol": "bogus"}');
SELECT kafka_sink.alter_sink('stars', '{"sasl.mechanism": "bogus"}');
SELECT kafka_sink.alter_sink('stars', '{"basic.auth.user.info": "me:hunter2"}');
\set ON_ERROR_ROLLBACK off
\set VERBOSITY default
ROLLBACK;
SELECT kafka_sink.execute('CREATE OR REPLACE SINK "A b" FROM NULL WITH (server = kafka)');
SELECT count(*) FROM kafka_sink.history WHERE detail LIKE '%hunter%';

-- Privileges: the user must manage the sink, and its owner must own the tables and use the server.
CREATE ROLE regress_definer;
GRANT USAGE ON FOREIGN DATA WRAPPER kafka_sink TO regress_definer;
SELECT 'CREATE OR REPLACE SINK own FROM %s WITH (envelope = append, bootstrap.servers = %s)' AS own \gset
SET ROLE regress_definer;
SELECT kafka_sink.execute('CREATE OR REPLACE SINK "A b" FROM NULL WITH (server = kafka)');
SELECT kafka_sink.execute('SHOW CREATE SINK "A b"');
SELECT kafka_sink.execute(format(:'own', 'NULL', '127.0.0.1:1'));
SELECT kafka_sink.execute(format(:'own', 'NULL', '127.0.0.1:1, ssl.ca.location = probe'));
RESET ROLE;
\set VERBOSITY terse
SELECT kafka_sink.execute(format(:'own', 'parent', '127.0.0.1:1'));
SELECT kafka_sink.execute('CREATE OR REPLACE SINK own FROM NULL WITH (server = kafka)');
\set VERBOSITY default
SELECT kafka_sink.execute(format(:'own', 'NULL', '127.0.0.1:1, ssl.ca.location = probe'));
SET ROLE regress_definer;
SELECT kafka_sink.execute(format(:'own', 'NULL', '127.0.0.1:1, ssl.ca.location = probe'));
SELECT kafka_sink.execute(format(:'own', 'NULL', '127.0.0.1:2, ssl.ca.location = probe'));
SELECT name, owner, definition IS NOT NULL FROM kafka_sink.sinks;
RESET ROLE;
SELECT kafka_sink.execute('DROP SINK own; DROP SINK "A b"');

-- A sink table is created once, and never altered.
SELECT 'CREATE OR REPLACE SINK TABLE events (%s) WITH (server = kafka)' AS events \gset
SELECT kafka_sink.execute(format(:'events', 'id serial, price numeric(5, 2), PRIMARY KEY (id)'));
SELECT kafka_sink.execute(format(:'events', 'id serial, price numeric(5, 2), PRIMARY KEY (id)'));
SELECT kafka_sink.execute(format(:'events', 'id serial, price numeric(6, 2)'));
SELECT kafka_sink.execute(format(:'events', 'id int'));
SELECT kafka_sink.execute(format(:'events', 'LIKE parent'));
SELECT kafka_sink.execute('DROP SINK TABLE events');

SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
DROP TABLE "Audit", parent, child, whole;
DROP FUNCTION shown;
DROP OWNED BY regress_definer;
DROP ROLE regress_definer;
DROP SERVER kafka;
DROP EXTENSION kafka_sink;
DROP SCHEMA kafka_sink;
