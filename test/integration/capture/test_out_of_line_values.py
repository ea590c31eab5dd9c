"""An update that leaves an out-of-line value alone arrives with it, or says that it is gone."""

import pytest

from rig import assert_same_rows, mirror, storage, wait_for

TABLE = """
    CREATE TABLE t (id int PRIMARY KEY, n int, doc text, packed text)
        WITH (autovacuum_enabled = off, toast.autovacuum_enabled = off);
    ALTER TABLE t ALTER doc SET STORAGE EXTERNAL
"""
DOC = "x" * 9000

# Compressed, and still too large to stay in line.
PACKED = "(SELECT string_agg(repeat(md5(g::text), 4), '') FROM generate_series(1, 400) g)"

PLACEHOLDER = "__debezium_unavailable_value"


def create_paused(db, options, name="t", source="t"):
    """A sink that has sent the table's rows, and none of the changes that follow."""
    sink = db.create_sink(source, {"topic.partitions": 1} | options, name=name)
    sink.flush()
    wait_for(
        lambda: db.value(
            "SELECT count(xmin) = 0 FROM pg_replication_slots WHERE slot_name = %s",
            [sink.slot_name],
        )
    )
    sink.pause_and_wait()
    return sink


def read_values(kafka, sink, registry=None):
    sink.resume()
    sink.flush()
    return [
        registry.decode(message.value) if registry else message.json()
        for message in kafka.read(sink.topic)
    ]


def read_rows(kafka, sink, registry=None):
    """The new row of each message, whatever its envelope."""
    return [value and value.get("after", value) for value in read_values(kafka, sink, registry)]


def dead_letter_rows(sink):
    query = """
        SELECT convert_from(value, 'UTF8')::json FROM kafka_sink.dead_letters
         WHERE name = %s AND error LIKE '%%no longer available%%' ORDER BY id
    """
    return sink.database.column(query, [sink.name])


def vacuum_until_empty(db):
    toast = db.value("SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 't'")

    def vacuumed():
        db.sql("VACUUM t")
        return db.value("SELECT pg_relation_size(%s) = 0", [toast])

    wait_for(vacuumed, "the old values to be gone")


def test_the_value_outlasts_rewrites_in_every_envelope(db, kafka, registry):
    db.sql(TABLE)
    db.sql(f"INSERT INTO t VALUES (1, 0, %s, {PACKED})", [DOC])
    sinks = [
        create_paused(db, {"envelope": envelope} | registry.options(), name=f"s{number}")
        for number, envelope in enumerate(["upsert", "debezium", "change-event", "flat"])
    ]
    db.sql("UPDATE t SET n = 1")
    db.sql("VACUUM FULL t")
    db.sql("UPDATE t SET n = 2")
    db.sql("CLUSTER t USING t_pkey")

    packed = db.value(f"SELECT {PACKED}")
    for sink in sinks:
        rows = read_rows(kafka, sink, registry)
        assert [(row["n"], row["doc"], row["packed"]) for row in rows] == [
            (n, DOC, packed) for n in range(3)
        ]


@pytest.mark.parametrize(
    "command",
    ["REINDEX TABLE t", "REINDEX TABLE CONCURRENTLY t", "ALTER TABLE t SET TABLESPACE {space}"],
)
def test_the_value_outlasts_new_files(db, kafka, command):
    space = f"{db.name}_space"
    db.sql(TABLE)
    db.sql("INSERT INTO t SELECT g, 0, %s || g FROM generate_series(1, 20) g", [DOC])
    sink = create_paused(db, {"envelope": "debezium"})
    db.sql("UPDATE t SET n = 1")
    if "TABLESPACE" in command:
        db.sql("SET allow_in_place_tablespaces = on")
        db.sql(f"CREATE TABLESPACE {space} LOCATION ''")
    db.sql(command.format(space=space))
    try:
        assert read_rows(kafka, sink)[20:] == db.rows_as_json("t")
    finally:
        db.sql("DROP TABLE t")
        db.sql(f"DROP TABLESPACE IF EXISTS {space}")


def test_a_value_that_has_taken_over_the_oid_is_not_sent(new_postgres, kafka):
    server = new_postgres()
    db = server.create_database()
    db.sql(TABLE)

    def set_oid_counter(oid):
        db.close()
        server.stop()
        server.installation.run("pg_resetwal", "--next-oid", str(oid), str(server.data))
        server.start()

    set_oid_counter(1_020_000)
    db.sql("INSERT INTO t VALUES (1, 0, %s)", [DOC])
    toast = db.value("SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 't'")
    value_id = db.value(f"SELECT DISTINCT chunk_id FROM {toast}")

    # As if it had wrapped around.
    set_oid_counter(1_000_000)
    sink = create_paused(db, {"envelope": "debezium"})
    db.sql("SELECT lo_create(0) FROM generate_series(1, 8192)")
    db.sql("UPDATE t SET n = 1")
    db.sql("UPDATE t SET doc = 'short'")
    vacuum_until_empty(db)
    db.sql(f"DO $$BEGIN WHILE lo_create(0) < {value_id - 1} LOOP END LOOP; END$$")
    db.sql("INSERT INTO t VALUES (2, 0, %s)", ["y" * len(DOC)])
    assert db.value(f"SELECT DISTINCT chunk_id FROM {toast}") == value_id
    db.sql("VACUUM FULL t")
    docs = [row["doc"] for row in read_rows(kafka, sink) if row["id"] == 1]
    assert (docs[:2], docs[-1]) == ([DOC, PLACEHOLDER], "short")


@pytest.mark.slow
def test_the_value_is_found_while_a_transaction_outlasts_millions(new_postgres, kafka):
    db = new_postgres({"synchronous_commit": "off"}).create_database()
    db.sql(TABLE)
    sink = db.create_sink("t", {"envelope": "debezium"})
    sink.flush()
    with db.connect() as old, old.transaction():
        old.execute("SELECT pg_current_xact_id()")
        db.sql("""
            DO $$BEGIN
                FOR i IN 1..4300000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP;
            END$$
        """)
        db.sql("INSERT INTO t VALUES (1, 0, %s)", [DOC])
        db.sql("UPDATE t SET n = 1")
        sink.flush(600)
    db.sql("CHECKPOINT")
    db.sql("UPDATE t SET n = 2")
    assert [(row["n"], row["doc"]) for row in read_rows(kafka, sink)] == [
        (n, DOC) for n in range(3)
    ]


def test_a_row_is_read_again_when_its_values_have_moved(db, kafka, registry):
    db.sql(TABLE)
    db.sql("INSERT INTO t VALUES (1, 0, %s)", [DOC])
    upsert = create_paused(db, {"envelope": "upsert"}, name="upsert")
    debezium = create_paused(db, {"envelope": "debezium"}, name="debezium")
    events = create_paused(db, {"envelope": "change-event"}, name="events")
    flat = create_paused(db, {"envelope": "flat"} | registry.options(), name="flat")
    db.sql("UPDATE t SET n = 1")
    db.sql("ALTER TABLE t ALTER n TYPE int USING n + 0")

    assert read_rows(kafka, upsert)[1:] == db.rows_as_json("t")
    assert [(event["op"], event["after"]["doc"]) for event in read_values(kafka, debezium)] == [
        ("r", DOC),
        ("u", PLACEHOLDER),
        ("r", DOC),
    ]
    assert [(row["n"], row["doc"]) for row in read_rows(kafka, flat, registry)] == [
        (0, DOC),
        (1, DOC),
    ]
    assert [row.get("doc") for row in read_rows(kafka, events)] == [DOC, None, DOC]
    assert [dead_letter_rows(sink) for sink in (upsert, debezium, events)] == [[], [], []]
    assert dead_letter_rows(flat) == [{"id": 1, "n": 1, "packed": None}]

    db.sql("SELECT kafka_sink.replay_dead_letters('flat')")
    assert [(row["n"], row["doc"]) for row in read_rows(kafka, flat, registry)[2:]] == [(1, DOC)]


def test_a_row_is_read_again_by_the_worker_after_the_one_that_sent_the_placeholder(db, kafka):
    db.sql(f"{TABLE}; INSERT INTO t VALUES (1, 0, '{DOC}')")
    sink = create_paused(db, {"envelope": "debezium"})
    db.sql("UPDATE t SET n = 1")
    db.sql("ALTER TABLE t ALTER n TYPE int USING n + 0")
    with db.connect() as migration, migration.transaction():
        migration.execute("LOCK t")
        sink.resume()
        wait_for(lambda: len(kafka.read(sink.topic)) == 2, "the placeholder")
        sink.pause_and_wait()
    assert [row["doc"] for row in read_rows(kafka, sink)] == [DOC, PLACEHOLDER, DOC]


def test_a_value_that_is_gone_never_looks_like_null(db, kafka, registry):
    db.sql(TABLE)
    db.sql("INSERT INTO t VALUES (1, 0, %s)", [DOC])
    no_nulls = {"json.include.nulls": False}
    sinks = {
        name: create_paused(db, options, name=name)
        for name, options in {
            "flat_json": {"envelope": "flat"},
            "map_avro": {"envelope": "change-event"} | registry.options(),
            "flat_terse": {"envelope": "flat"} | no_nulls,
            "map_terse": {"envelope": "change-event"} | no_nulls,
            "flat_avro": {"envelope": "flat"} | registry.options(),
            "flat_protobuf": {"envelope": "flat"} | registry.options("protobuf"),
        }.items()
    }
    db.sql("UPDATE t SET n = 1, id = 2")
    db.sql("UPDATE t SET n = 2, doc = 'short'")
    vacuum_until_empty(db)

    # These say it by leaving the column out, which they never do for a null.
    for name, decoder in [("flat_json", None), ("map_avro", registry)]:
        row = read_rows(kafka, sinks[name], decoder)[2]
        assert (row["n"], row["packed"], "doc" in row) == (1, None, False)
        assert ("__unavailable", b'["doc"]') in kafka.read(sinks[name].topic)[2].headers
        assert dead_letter_rows(sinks[name]) == []

    # The old key is deleted all the same.
    for name, decoder in [("flat_terse", None), ("flat_avro", registry)]:
        rows = read_rows(kafka, sinks[name], decoder)
        assert [(row["id"], row.get("doc"), row.get("__deleted") is True) for row in rows] == [
            (1, DOC, False),
            (1, None, True),
            (2, "short", False),
        ]
    rows = read_values(kafka, sinks["flat_protobuf"], registry)
    assert [(row.id, row.doc) for row in rows] == [(1, DOC), (1, ""), (2, "short")]
    operations = [event["operation"] for event in read_values(kafka, sinks["map_terse"])]
    assert operations == ["CREATE", "DELETE", "UPDATE"]
    for name in ["flat_terse", "map_terse", "flat_avro", "flat_protobuf"]:
        assert dead_letter_rows(sinks[name]) == [{"id": 2, "n": 1, "packed": None}]


def test_debezium_sends_no_null_for_a_type_that_has_no_placeholder(db, kafka):
    db.sql("""
        CREATE TABLE t (id int PRIMARY KEY, n int, vector float8[]);
        ALTER TABLE t ALTER vector SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 0, array_fill(0.5, ARRAY[2000]))
    """)
    sink = create_paused(db, {"envelope": "debezium"})
    db.sql("UPDATE t SET n = 1")
    db.sql("UPDATE t SET n = 2, vector = '{1}'")
    vacuum_until_empty(db)
    assert [(row["n"], len(row["vector"] or [])) for row in read_rows(kafka, sink)] == [
        (0, 2000),
        (2, 1),
    ]
    assert dead_letter_rows(sink) == [{"id": 1, "n": 1}]


def test_a_message_is_not_sent_without_headers_that_are_gone(db, kafka):
    db.sql(f"""
        CREATE TABLE t (id int PRIMARY KEY, n int, extra jsonb);
        ALTER TABLE t ALTER extra SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 0, jsonb_build_object('h', '{DOC}'))
    """)
    sink = create_paused(db, {"envelope": "debezium", "headers.column": "extra"})
    db.sql("UPDATE t SET n = 1")
    db.sql("ALTER TABLE t ALTER n TYPE int USING n + 0")
    assert [event["op"] for event in read_values(kafka, sink)] == ["r", "r"]
    assert dead_letter_rows(sink) == [{"id": 1, "n": 1}]


@pytest.mark.parametrize(
    ("command", "guarantee"),
    [
        ("DROP TABLE t", "at-least-once"),
        ("DROP TABLE part", "exactly-once"),
        ("TRUNCATE t", "exactly-once"),
        ("ALTER TABLE t ALTER id TYPE bigint", "at-least-once"),
    ],
)
def test_an_update_whose_row_cannot_be_had_is_a_dead_letter(db, kafka, command, guarantee):
    db.sql(f"""
        CREATE TABLE t (id int PRIMARY KEY, n int, doc text)
        {"PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF t DEFAULT" * ("part" in command)};
        ALTER TABLE t ALTER doc SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 0, '{DOC}')
    """)
    options = {"envelope": "upsert", "on.error": "stop", "delivery.guarantee": guarantee}
    sink = create_paused(db, options | {"repair": "manual"})
    db.sql("UPDATE t SET n = 1")
    db.sql("INSERT INTO t VALUES (2, 0, 'short')")
    topic = sink.topic
    db.sql(command)
    sink.resume()
    sink.flush()
    assert [row["id"] for row in kafka.read_committed(topic)] == [1, 2]
    assert dead_letter_rows(sink) == [{"id": 1, "n": 1}]

    if "bigint" in command:
        db.sql("SELECT kafka_sink.replay_dead_letters('t')")
        sink.flush()
        assert_same_rows(mirror.fold(kafka, topic).values(), db.rows_as_json("t"))


def test_the_dead_letters_of_a_dropped_schema_have_each_row_as_it_would_have_been_sent(db, kafka):
    db.sql(f"""
        CREATE SCHEMA s;
        CREATE TYPE s.mood AS ENUM ('sad', 'glad');
        CREATE TABLE s.t (id int PRIMARY KEY, moods s.mood[], secret text, doc text);
        ALTER TABLE s.t ALTER doc SET STORAGE EXTERNAL;
        INSERT INTO s.t SELECT g, NULL, 'hush', '{DOC}' FROM generate_series(1, 3) g
    """)
    options = {"envelope": "upsert", "columns.exclude": "secret", "filter": "id < 3"}
    sink = create_paused(db, options, source="s.t")
    db.sql("""
        UPDATE s.t SET moods = '{glad,NULL}' WHERE id <> 2;
        ALTER TABLE s.t ADD late int;
        UPDATE s.t SET late = 7 WHERE id = 2;
        DROP SCHEMA s CASCADE
    """)
    sink.resume()
    sink.flush()
    assert dead_letter_rows(sink) == [
        {"id": 1, "moods": ["glad", None]},
        {"id": 2, "moods": None, "late": 7},
    ]
    assert 'key (id)=(1) of table "s.t"' in sink.view("dead_letters")[0]["error"]


def test_an_update_is_a_dead_letter_if_its_table_left_before_the_value_was_replaced(db, kafka):
    db.sql(f"{TABLE}; INSERT INTO t VALUES (1, 0, '{DOC}')")
    sink = create_paused(db, {"envelope": "upsert"})
    db.sql("UPDATE t SET n = 1")
    db.sql("SELECT kafka_sink.remove_table('t', 't')")
    db.sql("UPDATE t SET doc = 'short'")
    vacuum_until_empty(db)
    sink.resume()
    sink.flush()
    assert dead_letter_rows(sink) == [{"id": 1, "n": 1, "packed": None}]


def test_a_mirror_ends_equal_when_its_rows_are_read_again(db, kafka):
    db.sql(TABLE)
    db.sql("INSERT INTO t SELECT g, 0, %s || g FROM generate_series(1, 30) g", [DOC])
    options = {"envelope": "upsert", "delivery.guarantee": "exactly-once", "flush.batch.size": 7}
    sink = create_paused(db, options)
    db.sql("UPDATE t SET n = 1, id = CASE WHEN id % 3 = 0 THEN -id ELSE id END")
    db.sql("DELETE FROM t WHERE id = 1")
    db.sql("ALTER TABLE t ALTER n TYPE int USING n + 0")
    sink.resume()
    sink.flush()
    assert_same_rows(mirror.fold(kafka, sink.topic).values(), db.rows_as_json("t"))

    # Nothing tells a row that was deleted from one that went with a TRUNCATE.
    assert dead_letter_rows(sink) == [{"id": 1, "n": 1, "packed": None}]


def test_a_row_that_shares_its_key_is_not_guessed_at(db, kafka):
    db.sql(
        f"{TABLE}; ALTER TABLE t DROP CONSTRAINT t_pkey, ADD shop int, ADD PRIMARY KEY (shop, id)"
    )
    db.sql(
        "INSERT INTO t (shop, id, n, doc) SELECT 7, g, 0, %s FROM generate_series(1, 3) g", [DOC]
    )
    sink = create_paused(db, {"envelope": "debezium", "key.column": "shop"})
    db.sql("UPDATE t SET n = 1 WHERE id = 2")
    db.sql("ALTER TABLE t ALTER n TYPE int USING n + 0")
    storage.edit(db, "repair_cause", "DELETE FROM {}")

    assert [row["doc"] for row in read_rows(kafka, sink)[3:]] == [PLACEHOLDER]
    assert "shares its key" in sink.health()["problem"]
