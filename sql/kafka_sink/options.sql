/*
 * options.sql
 *		Shows the library's tables of options and of traits to SQL.
 */

CREATE FUNCTION kafka_sink.option_table()
RETURNS TABLE (option text, type text, default_value text, per_table boolean, description text)
LANGUAGE c STABLE ROWS 100 AS 'MODULE_PATHNAME', 'ks_sql_option_table';

CREATE FUNCTION kafka_sink.option_is_secret(option text)
RETURNS boolean LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'ks_sql_option_is_secret';

-- Views ask these, and name no envelope or format themselves.
CREATE FUNCTION kafka_sink.envelope_traits()
RETURNS TABLE (envelope text, is_keyed boolean, topic_pattern text, takes_topic_prefix boolean)
LANGUAGE c STABLE ROWS 5 AS 'MODULE_PATHNAME', 'ks_sql_envelope_traits';

CREATE FUNCTION kafka_sink.format_traits()
RETURNS TABLE (format text, has_schema boolean)
LANGUAGE c STABLE ROWS 5 AS 'MODULE_PATHNAME', 'ks_sql_format_traits';

CREATE VIEW kafka_sink.options AS SELECT * FROM kafka_sink.option_table();
