/*
 * definitions.sql
 *		The relations that say what each sink is: its options, its tables and their versions.
 *
 * Only SQL functions and event triggers write them, except where a comment says otherwise.  A dump
 * has a copy of them, in the servers of wrapper kafka_sink_definition.  Options are objects whose
 * members are all strings, in their canonical spelling.
 */

CREATE MATERIALIZED VIEW kafka_sink_internal.sink_definition AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    id uuid,
    name text,
    server name,                    -- its definition server, which has its owner and its secrets
    options jsonb,                  -- with '********' for each secret
    paused boolean,
    lc_monetary text,               -- fixes the scale of money
    schemas name[],                 -- of "schema.*"; pg_upgrade changes their OIDs
    patterns jsonb,                 -- all others, each with what it is since its schema's rename
    excluded regclass[],            -- removed, but in a schema or under a parent
    left_out text[],                -- the names that those have had
    created_table regclass,         -- made by CREATE SINK TABLE; else null
    created_at timestamptz,
    only_by_default boolean         -- for "source.only"; true if it is from 0.1.0
);
CREATE UNIQUE INDEX ON kafka_sink_internal.sink_definition (id);
CREATE UNIQUE INDEX ON kafka_sink_internal.sink_definition (name);

CREATE MATERIALIZED VIEW kafka_sink_internal.table_definition AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    source regclass,
    topic text,                     -- resolved, so that a rename does not move it
    first_schema text,              -- the table's names when it was added, which name its records
    first_name text,
    options jsonb,                  -- only those that differ from the sink's
    column_names text[],            -- the latest, by attribute number; '' for a dropped column
    numbering bigint[],             -- where field numbers are not attribute numbers
    default_key text[],             -- the primary key, else a unique index
    turns pg_lsn[],                 -- where it left the sink and joined it, by turns
    dropped boolean,                -- or removed; kept until the last rows are delivered
    is_stopped boolean,             -- at the last commit that judged it
    names text[],                   -- the one that it joined by, and those that it has had since

    -- Its column history.
    former_names text[],            -- that columns have given up, oldest first
    former_columns integer[],       -- for each of those, the column's attribute number
    former_until pg_lsn[],          -- and where in the WAL it did
    hidden_until pg_lsn[],          -- by attribute number: changes before this go without it
    inherited_exclusions text[]     -- from other tables, if it joined by itself
);
CREATE UNIQUE INDEX ON kafka_sink_internal.table_definition (sink_id, source);
CREATE INDEX ON kafka_sink_internal.table_definition (source);
CREATE INDEX ON kafka_sink_internal.table_definition (sink_id, topic);
CREATE INDEX ON kafka_sink_internal.table_definition USING gin (names) WITH (fastupdate = off);
CREATE INDEX ON kafka_sink_internal.table_definition (sink_id)
    WHERE options ?| '{columns, columns.exclude}' OR former_names <> '{}';

/*
 * Definitions that are no table's now.  One with "until" is that of a table before it took another
 * place in its sink, for the changes that it had written by then.  Any other is a vacancy, which
 * waits for a table to take one of its names.
 */
CREATE MATERIALIZED VIEW kafka_sink_internal.former_definition AS
SELECT * FROM kafka_sink_internal.table_definition, pg_catalog.jsonb_to_recordset('[]') AS more (
    until pg_lsn,
    is_named boolean,               -- the rest are null except in a vacancy
    versions jsonb,                 -- an array that begins with the table's latest
    server text                     -- its definition server; null if no dump needs it
);
CREATE INDEX ON kafka_sink_internal.former_definition (sink_id, until);
CREATE INDEX ON kafka_sink_internal.former_definition USING gin (names) WITH (fastupdate = off);

-- A row is inserted by the DDL that makes the table version.  A dump has the latest 100.
CREATE MATERIALIZED VIEW kafka_sink_internal.table_version AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    source regclass,
    version integer,
    effective_from timestamptz,
    schema_name text,
    table_name text,
    fields jsonb,                   -- the columns, and the attributes nested in them
    indexes jsonb,                  -- their names
    changes jsonb,                  -- since the version before; objects whose members are strings
    highest_column_number integer,  -- of the field numbers that were ever used
    highest_nested_number integer,
    full_xid bigint,                -- the transaction and the command that inserted the row
    command_id integer
);
CREATE UNIQUE INDEX ON kafka_sink_internal.table_version (sink_id, source, version);

-- The schemas under which a version's rows were last sent.  Only the worker writes them.
CREATE MATERIALIZED VIEW kafka_sink_internal.registered_schema AS
SELECT * FROM pg_catalog.jsonb_to_recordset('[]') AS (
    sink_id uuid,
    source regclass,
    version integer,
    is_key boolean,
    subject text,
    registry_id integer,            -- null if the registry refused it
    definition text
);
CREATE UNIQUE INDEX ON kafka_sink_internal.registered_schema (sink_id, source, version, is_key);
