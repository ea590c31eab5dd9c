/*
 * control.sql
 *		The functions that create, change and drop a sink, or wait for it.
 */

CREATE FUNCTION kafka_sink.create_sink(
    name text, source text, options jsonb DEFAULT '{}', if_not_exists boolean DEFAULT false,
    or_replace boolean DEFAULT false, tables jsonb DEFAULT '{}')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_create_sink';

CREATE FUNCTION kafka_sink.alter_sink(name text, options jsonb)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_alter_sink';

CREATE FUNCTION kafka_sink.rename_sink(name text, new_name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_rename_sink';

CREATE FUNCTION kafka_sink.set_owner(name text, new_owner regrole)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_set_owner';

CREATE FUNCTION kafka_sink.drop_sink(name text, if_exists boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_drop_sink';

CREATE FUNCTION kafka_sink.add_table(name text, source regclass, options jsonb DEFAULT '{}')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_add_table';

-- A literal comes here, and so may also be a pattern such as 'shop.*'.
CREATE FUNCTION kafka_sink.add_table(name text, source text, options jsonb DEFAULT '{}')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_add_table_by_name';

CREATE FUNCTION kafka_sink.alter_table(name text, source regclass, options jsonb)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_alter_table';

CREATE FUNCTION kafka_sink.remove_table(name text, source regclass)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_remove_table';

CREATE FUNCTION kafka_sink.remove_table(name text, source text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_remove_table_by_name';

CREATE FUNCTION kafka_sink.snapshot(name text, source regclass DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_snapshot';

CREATE FUNCTION kafka_sink.pause_sink(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_pause_sink';

CREATE FUNCTION kafka_sink.resume_sink(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_resume_sink';

CREATE FUNCTION kafka_sink.resync(
    name text, snapshot boolean DEFAULT true, take_over boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_resync';

CREATE FUNCTION kafka_sink.execute(ddl text)
RETURNS SETOF text LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'ks_sql_execute';

CREATE FUNCTION kafka_sink.flush(name text, timeout interval DEFAULT '30 s')
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_flush';

CREATE FUNCTION kafka_sink.prepare_upgrade(timeout interval DEFAULT '10 min')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_prepare_upgrade';

CREATE FUNCTION kafka_sink.finish_upgrade()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_finish_upgrade';

-- Between those two, it is a trigger on the sinks' tables.
CREATE FUNCTION kafka_sink.guard_upgrade()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_guard_upgrade';
