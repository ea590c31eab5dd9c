-- The demo's script. tools/demo.sh sets the variable "options".
\set ECHO queries

CREATE EXTENSION kafka_sink;
CREATE TABLE orders (id bigint PRIMARY KEY, item text, amount numeric(12,2), tags text[]);
INSERT INTO orders VALUES (1, 'kettle', 24.90, '{kitchen}');

\echo
\echo '-- A sink sends the rows that exist, then every row that is committed.'
SELECT kafka_sink.create_sink('orders', 'orders',
  :'options');

INSERT INTO orders VALUES
  (2, 'teapot', 18.00, '{kitchen,gift}'),
  (3, 'sencha, 100 g', 7.50, NULL),
  (4, 'two cups', 12.00, '{gift}');

\echo
\echo '-- Wait until Kafka has them, and read them back from it.'
SELECT kafka_sink.flush('orders');
SELECT topic, partition, message_offset, key, value FROM kafka_sink.peek('orders');
SELECT name, state, healthy, lag, brokers_up, problem FROM kafka_sink.health;
