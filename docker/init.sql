-- Runs once, when the Compose file's database is created.
CREATE EXTENSION kafka_sink;
CREATE SERVER kafka FOREIGN DATA WRAPPER kafka_sink
    OPTIONS ("bootstrap.servers" 'kafka:19092', "schema.registry.url" 'http://registry:8081');
