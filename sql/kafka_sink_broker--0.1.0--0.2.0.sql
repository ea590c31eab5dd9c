\echo Use "ALTER EXTENSION kafka_sink_broker UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

--
-- A shadow copies its topics' retention.
--

ALTER TABLE kafka.messages ADD topic_retention_ms bigint;
ALTER TABLE kafka.shadow_backlog ADD topic_retention_ms bigint;

CREATE OR REPLACE FUNCTION kafka.copy_to_backlog(shadow text, pattern text, done jsonb)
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

CREATE OR REPLACE FUNCTION kafka.shadow(name text, options jsonb, topics text DEFAULT '*')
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

-- With "$libdir/" in a function, pg_upgrade would not look for the library in dynamic_library_path.
DO $$
DECLARE
    definition text;
BEGIN
    FOR definition IN
        SELECT pg_catalog.pg_get_functiondef(p.oid)
          FROM pg_catalog.pg_proc p
          JOIN pg_catalog.pg_depend d ON (d.classid, d.objid, d.deptype) = (p.tableoid, p.oid, 'e')
          JOIN pg_catalog.pg_extension e ON e.oid = d.refobjid
         WHERE e.extname = 'kafka_sink_broker' AND p.probin = '$libdir/kafka_sink_broker'
    LOOP
        EXECUTE pg_catalog.replace(definition, '$libdir/', '');
    END LOOP;
END
$$;
