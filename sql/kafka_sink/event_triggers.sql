/*
 * event_triggers.sql
 *		The event triggers that follow DDL on a sink's tables, its foreign server and the extension.
 *
 * They fire whatever session_replication_role is.  This file is the last, so that they do not fire
 * for the rest of the script.
 */

CREATE FUNCTION kafka_sink.after_alter()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_after_alter';

CREATE FUNCTION kafka_sink.after_reshape()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_after_reshape';

CREATE FUNCTION kafka_sink.after_publication()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_after_publication';

CREATE FUNCTION kafka_sink.after_drop()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_after_drop';

-- The library drops the slots with the extension, so it has to be loaded even where it is no
-- longer preloaded.  If its file is gone too, the extension must still be droppable.
CREATE FUNCTION kafka_sink.before_drop()
RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM kafka_sink.option_is_secret('topic');
EXCEPTION WHEN undefined_file THEN
    RAISE WARNING 'the kafka_sink library is missing'
        USING HINT = 'Drop the replication slots that have the plugin kafka_sink.';
END
$$;

CREATE EVENT TRIGGER kafka_sink_before_drop ON ddl_command_start
WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
EXECUTE FUNCTION kafka_sink.before_drop();
ALTER EVENT TRIGGER kafka_sink_before_drop ENABLE ALWAYS;

-- The server lets the statements for indexes and views rename a table or its columns.
CREATE EVENT TRIGGER kafka_sink_after_alter ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER TYPE', 'ALTER INDEX', 'ALTER VIEW',
             'ALTER MATERIALIZED VIEW', 'CREATE TABLE', 'CREATE FOREIGN TABLE', 'CREATE SCHEMA',
             'CREATE TABLE AS', 'SELECT INTO', 'CREATE MATERIALIZED VIEW',
             'REFRESH MATERIALIZED VIEW')
EXECUTE FUNCTION kafka_sink.after_alter();
ALTER EVENT TRIGGER kafka_sink_after_alter ENABLE ALWAYS;

-- Triggers fire in the order of their names, so this one sees only what was not refused.
CREATE EVENT TRIGGER kafka_sink_after_reshape ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER TYPE', 'ALTER INDEX', 'ALTER VIEW',
             'ALTER MATERIALIZED VIEW', 'ALTER DOMAIN', 'ALTER SCHEMA', 'ALTER EXTENSION',
             'COMMENT', 'CREATE INDEX', 'CREATE VIEW')
EXECUTE FUNCTION kafka_sink.after_reshape();
ALTER EVENT TRIGGER kafka_sink_after_reshape ENABLE ALWAYS;

CREATE EVENT TRIGGER kafka_sink_after_publication ON ddl_command_end
WHEN TAG IN ('CREATE PUBLICATION', 'ALTER PUBLICATION', 'DROP PUBLICATION')
EXECUTE FUNCTION kafka_sink.after_publication();
ALTER EVENT TRIGGER kafka_sink_after_publication ENABLE ALWAYS;

CREATE EVENT TRIGGER kafka_sink_after_drop ON sql_drop EXECUTE FUNCTION kafka_sink.after_drop();
ALTER EVENT TRIGGER kafka_sink_after_drop ENABLE ALWAYS;

CREATE FUNCTION kafka_sink.before_server_change()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_before_server_change';

CREATE EVENT TRIGGER kafka_sink_before_server_change ON ddl_command_start
WHEN TAG IN ('ALTER SERVER')
EXECUTE FUNCTION kafka_sink.before_server_change();
ALTER EVENT TRIGGER kafka_sink_before_server_change ENABLE ALWAYS;

CREATE FUNCTION kafka_sink.after_server_change()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_after_server_change';

CREATE EVENT TRIGGER kafka_sink_after_server_change ON ddl_command_end
WHEN TAG IN ('ALTER SERVER', 'CREATE USER MAPPING', 'ALTER USER MAPPING', 'DROP USER MAPPING',
             'REVOKE')
EXECUTE FUNCTION kafka_sink.after_server_change();
ALTER EVENT TRIGGER kafka_sink_after_server_change ENABLE ALWAYS;

CREATE FUNCTION kafka_sink.after_server_drop()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ks_sql_after_server_drop';

CREATE EVENT TRIGGER kafka_sink_after_server_drop ON sql_drop
WHEN TAG IN ('DROP SERVER', 'DROP OWNED')
EXECUTE FUNCTION kafka_sink.after_server_drop();
ALTER EVENT TRIGGER kafka_sink_after_server_drop ENABLE ALWAYS;
