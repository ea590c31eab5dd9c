\echo Use "CREATE EXTENSION kafka_sink_broker" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- Whoever owns the schema could put other definitions in the place of ours.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper
              FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_roles r ON r.oid = n.nspowner
             WHERE n.nspname = 'kafka') THEN
        RAISE EXCEPTION 'schema "kafka" must be owned by a superuser'
            USING ERRCODE = 'insufficient_privilege',
                  HINT = 'Drop or rename the schema, and create the extension again.';
    END IF;
END
$$;

GRANT USAGE ON SCHEMA kafka TO PUBLIC;

--
-- Tables.  src/broker/store reaches topics, partitions and messages without the executor, so it
-- knows their columns by number and their indexes by name.
--

CREATE TABLE kafka.topics (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text COLLATE "C" NOT NULL UNIQUE
        CONSTRAINT valid_name CHECK (name ~ '^[a-zA-Z0-9._-]{1,249}$' AND name NOT IN ('.', '..')),
    partitions integer NOT NULL DEFAULT 1
        CONSTRAINT valid_partitions CHECK (partitions BETWEEN 1 AND 10000),
    retention interval
        CONSTRAINT valid_retention CHECK (retention BETWEEN '0' AND '100 years')
);
GRANT SELECT ON kafka.topics TO PUBLIC;

-- The worker deletes these topics' messages, a few at a time.  Mere absence from kafka.topics would
-- not do, since a restore may load the messages first.  An id stays, for late commits.
CREATE TABLE kafka.dropped_topics (
    id integer PRIMARY KEY
);

-- A partition gets its row with its first message.  Only the holder of the topic's lock writes it.
CREATE TABLE kafka.partitions (
    topic_id integer,
    partition_id integer,
    first_offset bigint NOT NULL,
    next_offset bigint NOT NULL,
    latest_at timestamptz NOT NULL,
    PRIMARY KEY (topic_id, partition_id)
) WITH (fillfactor = 50);

-- latest_at is the greatest created_at in the partition up to this message.  It never falls, so
-- bisecting the primary key finds a time, and no second index is needed.  The last three columns
-- are for kafka.shadow(), since a sink sees only the row.
--
-- Retention deletes at one end what producers add at the other, so vacuum comes early and the
-- space is used again.  Cutting the file short would lock producers out.
CREATE TABLE kafka.messages (
    topic_id integer,
    partition_id integer,
    global_offset bigint NOT NULL,
    partition_offset bigint,
    key bytea,
    value bytea,
    headers bytea,
    created_at timestamptz NOT NULL,
    latest_at timestamptz NOT NULL,
    topic text COLLATE "C" NOT NULL,
    topic_partitions integer NOT NULL,
    topic_retention_ms bigint,
    PRIMARY KEY (topic_id, partition_id, partition_offset)
) WITH (
    autovacuum_vacuum_scale_factor = 0.05,
    autovacuum_vacuum_threshold = 1000,
    autovacuum_vacuum_cost_limit = 2000,
    vacuum_truncate = false
);
CREATE SEQUENCE kafka.global_offsets;

-- Some clients end their metadata with a zero byte and need it back, and text cannot hold one.
CREATE TABLE kafka.consumer_offsets (
    group_id text COLLATE "C",
    topic_id integer,
    partition_id integer,
    committed_offset bigint NOT NULL,
    metadata text NOT NULL DEFAULT '',
    commit_timestamp timestamptz NOT NULL DEFAULT now(),
    metadata_terminated boolean NOT NULL DEFAULT false,
    PRIMARY KEY (group_id, topic_id, partition_id)
) WITH (fillfactor = 50);

-- An idempotent producer's last batches, newest first: first sequence, count and offset of each.
CREATE TABLE kafka.producers (
    producer_id bigint,
    topic_id integer,
    partition_id integer,
    epoch integer NOT NULL,
    batches bigint[] NOT NULL,
    used_at timestamptz NOT NULL,
    PRIMARY KEY (producer_id, topic_id, partition_id)
) WITH (fillfactor = 50);
CREATE SEQUENCE kafka.producer_ids;

-- A copy of what the worker holds in memory, for kafka.groups.  The two arrays run in step.
CREATE TABLE kafka.group_members (
    group_id text COLLATE "C",
    member_id text COLLATE "C",
    state text NOT NULL,
    generation integer NOT NULL,
    assignor text NOT NULL,
    client_id text NOT NULL,
    client_host text NOT NULL,
    topics text[] COLLATE "C" NOT NULL,
    partition_ids integer[] NOT NULL,
    PRIMARY KEY (group_id, member_id)
);

SELECT pg_catalog.pg_extension_config_dump('kafka.topics', '');
SELECT pg_catalog.pg_extension_config_dump('kafka.topics_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('kafka.dropped_topics', '');
SELECT pg_catalog.pg_extension_config_dump('kafka.partitions', '');
SELECT pg_catalog.pg_extension_config_dump('kafka.messages', '');
SELECT pg_catalog.pg_extension_config_dump('kafka.global_offsets', '');
SELECT pg_catalog.pg_extension_config_dump('kafka.consumer_offsets', '');
SELECT pg_catalog.pg_extension_config_dump('kafka.producers', '');
SELECT pg_catalog.pg_extension_config_dump('kafka.producer_ids', '');

--
-- Triggers.
--

CREATE FUNCTION kafka.note_dropped_topic() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO kafka.dropped_topics VALUES (OLD.id) ON CONFLICT DO NOTHING;
    DELETE FROM kafka.consumer_offsets WHERE topic_id = OLD.id;
    RETURN NULL;
END
$$;
REVOKE ALL ON FUNCTION kafka.note_dropped_topic() FROM PUBLIC;

-- The worker fires only the triggers that are enabled always.
CREATE TRIGGER note_drop AFTER DELETE ON kafka.topics
    FOR EACH ROW EXECUTE FUNCTION kafka.note_dropped_topic();
ALTER TABLE kafka.topics ENABLE ALWAYS TRIGGER note_drop;

CREATE FUNCTION kafka.refuse_topic_change() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE EXCEPTION 'cannot rename topic "%" or take partitions from it', OLD.name
        USING ERRCODE = 'feature_not_supported',
              HINT = 'A topic can get more partitions or another retention.';
END
$$;

CREATE TRIGGER refuse_change BEFORE UPDATE ON kafka.topics FOR EACH ROW
    WHEN (NEW.id <> OLD.id OR NEW.name <> OLD.name OR NEW.partitions < OLD.partitions)
    EXECUTE FUNCTION kafka.refuse_topic_change();

-- A row with an offset of its writer's choosing would block its partition.  A restore must pass.
CREATE FUNCTION kafka.refuse_direct_write() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = TG_RELID), 'USAGE') THEN
        RAISE EXCEPTION 'cannot write to kafka.messages directly'
            USING ERRCODE = 'insufficient_privilege', HINT = 'Use kafka.produce().';
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER refuse_direct_write BEFORE INSERT OR UPDATE ON kafka.messages
    FOR EACH STATEMENT EXECUTE FUNCTION kafka.refuse_direct_write();

--
-- Functions.  All run with their caller's privileges.
--

CREATE FUNCTION kafka.create_topic(
    name text, partitions integer DEFAULT 1, retention interval DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO kafka.topics (name, partitions, retention) VALUES ($1, $2, $3);
EXCEPTION
    WHEN unique_violation THEN
        RAISE EXCEPTION 'topic "%" already exists', name USING ERRCODE = 'duplicate_object';
    WHEN check_violation OR not_null_violation THEN
        RAISE EXCEPTION 'invalid definition of topic "%"', name
            USING ERRCODE = 'invalid_parameter_value',
                  DETAIL = SQLERRM,
                  HINT = 'A name has up to 249 ASCII letters, digits, ".", "_" and "-". A topic '
                         'has 1 to 10000 partitions, and a retention of up to 100 years, or null.';
END
$$;

CREATE FUNCTION kafka.drop_topic(name text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM kafka.topics t WHERE t.name = $1;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'topic "%" does not exist', name USING ERRCODE = 'undefined_object';
    END IF;
END
$$;

-- Only a text key has a default, so that a call with no key is not ambiguous.
DO $$
DECLARE
    value_type text;
    key_type text;
BEGIN
    FOREACH value_type IN ARRAY ARRAY['text', 'json', 'jsonb', 'bytea'] LOOP
        FOREACH key_type IN ARRAY ARRAY['text DEFAULT NULL', 'bytea'] LOOP
            EXECUTE pg_catalog.format(
                'CREATE FUNCTION kafka.produce(topic text, value %s, key %s, '
                'headers jsonb DEFAULT NULL, partition_id integer DEFAULT NULL) '
                'RETURNS void LANGUAGE c AS %L, %L',
                value_type, key_type, 'MODULE_PATHNAME', 'kb_sql_produce');
        END LOOP;
    END LOOP;
END
$$;

CREATE FUNCTION kafka.each_header(headers bytea, OUT name text, OUT value bytea)
RETURNS SETOF record LANGUAGE c STABLE STRICT PARALLEL SAFE ROWS 4
AS 'MODULE_PATHNAME', 'kb_sql_each_header';

--
-- Views.
--

CREATE VIEW kafka.groups AS
WITH assigned AS (
    SELECT m.group_id, m.member_id, m.state, m.generation, m.assignor, m.client_id, m.client_host,
           t.id AS topic_id, a.partition_id
      FROM kafka.group_members m
           LEFT JOIN LATERAL ROWS FROM (unnest(m.topics), unnest(m.partition_ids))
                AS a (topic, partition_id) ON true
           LEFT JOIN kafka.topics t ON t.name = a.topic)
SELECT group_id,
       coalesce(a.state, (SELECT m.state FROM kafka.group_members m
                           WHERE m.group_id = o.group_id LIMIT 1), 'empty') AS state,
       a.generation, a.assignor, a.member_id, a.client_id, a.client_host,
       t.name AS topic, partition_id, o.committed_offset,
       CASE WHEN t.id IS NOT NULL THEN coalesce(p.next_offset, 0) END AS end_offset,
       CASE WHEN t.id IS NOT NULL
            THEN greatest(p.next_offset - greatest(o.committed_offset, p.first_offset), 0)
       END AS lag
  FROM assigned a
       FULL JOIN kafka.consumer_offsets o USING (group_id, topic_id, partition_id)
       LEFT JOIN kafka.partitions p USING (topic_id, partition_id)
       LEFT JOIN kafka.topics t ON t.id = topic_id;
GRANT SELECT ON kafka.groups TO pg_monitor;

--
-- Shadow mode.
--
-- A sink's snapshot reads a table in its physical order, and may take turns with new rows.  Neither
-- keeps a partition's order.  So the existing messages are written again, in order, to this table,
-- which the sink follows too.  It needs only their WAL, and the table is empty by the commit.
--

CREATE TABLE kafka.shadow_backlog (
    shadow text COLLATE "C" NOT NULL,
    topic text COLLATE "C" NOT NULL,
    topic_partitions integer NOT NULL,
    partition_id integer NOT NULL,
    key bytea,
    value bytea,
    headers bytea,
    created_at timestamptz NOT NULL,
    topic_retention_ms bigint
);

-- "done" has each partition's offset to go on from.  Returns the same for the next pass.
CREATE FUNCTION kafka.copy_to_backlog(shadow text, pattern text, done jsonb)
RETURNS jsonb LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    part record;
    names text[] := '{}';
    offsets text[] := '{}';
BEGIN
    FOR part IN SELECT p.*, t.name, t.partitions, t.retention,
                       p.topic_id || '/' || p.partition_id AS label
                  FROM kafka.partitions p JOIN kafka.topics t ON t.id = p.topic_id
                 WHERE t.name ~ pattern
    LOOP
        INSERT INTO kafka.shadow_backlog
        SELECT $1, part.name, part.partitions, m.partition_id, m.key, m.value, m.headers,
               m.created_at, extract(epoch FROM part.retention) * 1000
          FROM kafka.messages m
         WHERE m.topic_id = part.topic_id AND m.partition_id = part.partition_id
           AND m.partition_offset >= coalesce((done ->> part.label)::bigint, part.first_offset)
           AND m.partition_offset < part.next_offset
         ORDER BY m.partition_offset;
        names := names || part.label;
        offsets := offsets || part.next_offset::text;
    END LOOP;
    RETURN jsonb_object(names, offsets);
END
$$;

-- From a list such as "orders, logs.*" to a regular expression.
CREATE FUNCTION kafka.topics_pattern(topics text)
RETURNS text LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (topics COLLATE "C" ~ '^\s*[a-zA-Z0-9._*-]+(\s*,\s*[a-zA-Z0-9._*-]+)*\s*$') IS NOT TRUE THEN
        RAISE EXCEPTION 'invalid list of topics "%"', topics
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Separate names with commas. "*" stands for any characters.';
    END IF;
    topics := regexp_replace(topics, '\s', '', 'g');
    RETURN '^(' || replace(replace(replace(topics, '.', '[.]'), '*', '.*'), ',', '|') || ')$';
END
$$;

CREATE FUNCTION kafka.shadow(name text, options jsonb, topics text DEFAULT '*')
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    fixed CONSTANT jsonb := '{
        "envelope": "append", "snapshot": "never", "format": "raw", "value.column": "value",
        "key.format": "raw", "key.column": "key", "headers.column": "headers",
        "timestamp.column": "created_at", "topic.column": "topic",
        "topic.partitions.column": "topic_partitions",
        "partitioner": "explicit", "partition.column": "partition_id"}';
    pattern CONSTANT text := kafka.topics_pattern(topics);
    taken text;
    done jsonb := '{}';
BEGIN
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'kafka_sink') THEN
        RAISE EXCEPTION 'shadow mode needs the extension kafka_sink'
            USING ERRCODE = 'undefined_object', HINT = 'Run CREATE EXTENSION kafka_sink.';
    END IF;
    IF jsonb_typeof(options) IS DISTINCT FROM 'object' THEN
        RAISE EXCEPTION 'the options must be a JSON object'
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    SELECT k INTO taken FROM jsonb_object_keys(options) k
     WHERE fixed ? k OR k IN ('filter', 'topic.retention.column');
    IF FOUND THEN
        RAISE EXCEPTION 'option "%" cannot be set for a shadow', taken
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'A shadow copies messages as they are. Leave the option out.';
    END IF;

    -- After a write the sink could start only at the commit, and so would miss the backlog.  With
    -- one snapshot for the whole transaction, the last pass would miss the latest messages.
    IF pg_current_xact_id_if_assigned() IS NOT NULL
            OR current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE EXCEPTION 'kafka.shadow() needs a READ COMMITTED transaction that has not written'
            USING ERRCODE = 'active_sql_transaction', HINT = 'Call it in a transaction of its own.';
    END IF;

    -- A topic with no retention has a null there, and must not get Kafka's default.
    IF options ->> 'topic.config.retention.ms' IS NULL THEN
        options := options || '{"topic.retention.column": "topic_retention_ms",
                                "topic.config.retention.ms": -1}';
    END IF;

    PERFORM kafka_sink.create_sink(name, 'kafka.shadow_backlog', options || fixed
                || jsonb_build_object('filter', format('shadow = %L', name)));
    LOCK kafka.shadow_backlog;

    -- Each pass has less to do.  Producers wait only for the last one, and for the commit.
    FOR pass IN 1..3 LOOP
        done := kafka.copy_to_backlog(name, pattern, done);
    END LOOP;
    LOCK kafka.messages IN SHARE ROW EXCLUSIVE MODE;
    PERFORM kafka.copy_to_backlog(name, pattern, done);
    PERFORM kafka_sink.add_table(name, 'kafka.messages',
                jsonb_build_object('filter', format('topic ~ %L', pattern)));
    TRUNCATE kafka.shadow_backlog;
END
$$;
