\echo Use "ALTER EXTENSION kafka_sink UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;
