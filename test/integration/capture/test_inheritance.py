"""A sink's table includes those that inherit from it, and rows that come with a table are sent."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import assert_same_rows, mirror, wait_for

UPSERT = {"envelope": "upsert", "repair": "manual"}
APPEND = {"envelope": "append", "delivery.guarantee": "exactly-once"}
PARENT = "CREATE TABLE m (id int PRIMARY KEY, v text)"


def sent_ids(kafka, sink):
    sink.flush()
    return sorted(kafka.read_ids(sink.topic))


def assert_equal(kafka, sink, table="m"):
    assert sink.tables_to_repair() == []
    assert_same_rows(
        sorted(mirror.fold(kafka, sink.topic).values(), key=lambda row: row["id"]),
        sink.database.rows_as_json(table),
    )
    assert sink.verify() == [(0, 0, 0)]
    assert sink.health()["healthy"]


def test_a_mirror_has_the_rows_of_children_now_and_later(db, kafka):
    db.sql(f"""{PARENT};
        CREATE TABLE early (extra text, v text, id int NOT NULL);
        ALTER TABLE early INHERIT m;
        INSERT INTO m VALUES (1, 'parent');
        INSERT INTO early VALUES ('not sent', 'early', 2), ('not sent', 'early', 3)
    """)
    sink = db.create_sink("m", UPSERT)
    db.sql("CREATE TABLE m1 () INHERITS (m); INSERT INTO m1 VALUES (4, 'late'), (5, 'late')")
    db.sql("CREATE TABLE m2 (PRIMARY KEY (id)) INHERITS (m1); INSERT INTO m2 VALUES (6, 'deep')")
    sink.flush()
    assert len(mirror.fold(kafka, sink.topic)) == 6

    db.sql("DELETE FROM m WHERE id IN (2, 4)")
    db.sql("UPDATE m SET id = id + 10, v = upper(v)")
    db.sql("ALTER TABLE m2 DROP CONSTRAINT m2_pkey; DELETE FROM m2")
    assert_equal(kafka, sink)
    assert len(db.rows("SELECT FROM kafka_sink.preview('m')")) == 3
    assert sink.validate() == []


@pytest.mark.parametrize("envelope", ["debezium", "change-event", "flat"])
def test_a_childs_events_are_its_parents(db, kafka, registry, envelope):
    db.sql(PARENT)
    options = {"envelope": envelope, "topic.partitions": 1} | registry.options()
    sink = db.create_sink("m", options)
    db.sql("CREATE TABLE m1 (extra int) INHERITS (m)")
    for table in ["m1", "ONLY m"]:
        db.sql(f"INSERT INTO {table.removeprefix('ONLY')} VALUES (1, 'a')")
        db.sql(f"UPDATE {table} SET v = 'b'")
        db.sql(f"DELETE FROM {table}")
    sink.flush()
    messages = kafka.read(sink.topic)
    half = len(messages) // 2
    assert half >= 3
    assert [m.key for m in messages[:half]] == [m.key for m in messages[half:]]
    assert len({m.value[:5] for m in messages if m.value}) == 1, "one schema"


def test_only_and_children_added_by_name_are_left_out(db, kafka):
    db.sql(f"""{PARENT};
        CREATE TABLE m1 (extra int) INHERITS (m);
        CREATE TABLE m2 () INHERITS (m);
        CREATE TABLE m11 () INHERITS (m1)
    """)

    def insert(offset):
        for number, table in enumerate(["m", "m1", "m2", "m11"]):
            db.sql(f"INSERT INTO {table} VALUES ({offset + number})")

    insert(0)
    expected = {
        "ONLY m": {"m": [0]},
        "m, m1": {"m": [0, 2], "m1": [1, 3]},
        "m *, only (m1)": {"m": [0, 2, 3], "m1": [1]},
        "public.*": {"m": [0], "m1": [1], "m2": [2], "m11": [3]},
    }
    sinks = [
        db.create_sink(source, APPEND | {"topic": db.topic(f"{n}.{{table}}")}, name=f"s{n}")
        for n, source in enumerate(expected)
    ]
    insert(10)
    for n, (sink, tables) in enumerate(zip(sinks, expected.values(), strict=True)):
        sink.flush()
        for table, numbers in tables.items():
            ids = sorted(kafka.read_ids(db.topic(f"{n}.{table}")))
            assert ids == numbers + [10 + i for i in numbers]
    assert sinks[2].view("sinks")[0]["source"] == "m, ONLY m1"


def test_a_child_that_is_added_by_name_leaves_its_parent_for_good(db, kafka):
    db.sql(f"{PARENT}; CREATE TABLE m1 (PRIMARY KEY (id)) INHERITS (m)")
    sink = db.create_sink("m", UPSERT | {"topic": db.topic("{table}")})
    sink.pause()
    db.sql("INSERT INTO m1 VALUES (1)")
    db.sql("SELECT kafka_sink.add_table('m', 'm1')")
    db.sql("INSERT INTO m1 VALUES (2)")
    sink.resume()
    assert sink.tables_to_repair() == ["m"]
    db.sql("SELECT kafka_sink.remove_table('m', 'm1')")
    db.sql("INSERT INTO m1 VALUES (3)")
    wait_for(lambda: db.value("SELECT count(*) = 1 FROM kafka_sink_internal.table_definition"))
    db.sql("INSERT INTO m1 VALUES (4)")
    sink.flush()
    assert kafka.read_ids(db.topic("m")) == [1]
    assert sorted(kafka.read_ids(db.topic("m1"))) == [1, 2]
    assert sink.verify() == [(0, 0, 1)]


@pytest.mark.parametrize(
    ("parent", "join"),
    [
        ("PARTITION BY RANGE (id)", "ALTER TABLE m ATTACH PARTITION loaded DEFAULT"),
        ("", "ALTER TABLE loaded INHERIT m"),
    ],
)
def test_rows_that_come_with_a_table_are_sent_once(db, kafka, parent, join):
    db.sql(f"""{PARENT} {parent};
        CREATE TABLE loaded (LIKE m INCLUDING ALL) {parent};
        CREATE TABLE below {"PARTITION OF loaded DEFAULT" if parent else "() INHERITS (loaded)"};
        INSERT INTO below SELECT generate_series(1, 100)
    """)
    log = db.create_sink("m", APPEND | {"snapshot": "never"}, name="log")
    table = db.create_sink("m", UPSERT)
    db.sql(f"BEGIN; SAVEPOINT s; {join}; ROLLBACK TO s; INSERT INTO below VALUES (101); COMMIT")
    assert sent_ids(kafka, log) == []

    db.sql(f"BEGIN; INSERT INTO below VALUES (102); {join}; INSERT INTO below VALUES (103); COMMIT")
    db.sql("INSERT INTO below VALUES (104)")
    assert sent_ids(kafka, log) == list(range(1, 105))
    db.sql("DELETE FROM m WHERE id = 1")
    assert_equal(kafka, table)


def test_a_partition_is_attached_while_it_is_written_to(db, kafka):
    db.sql("""
        CREATE TABLE t (id serial) PARTITION BY RANGE (id);
        CREATE TABLE loaded (LIKE t INCLUDING ALL)
    """)
    sink = db.create_sink("t", APPEND)
    with db.inserting("loaded"):
        db.sql("ALTER TABLE t ATTACH PARTITION loaded DEFAULT")
        sink.kill_writer()
        sink.flush()
    assert sent_ids(kafka, sink) == db.column("SELECT id FROM t ORDER BY id")


def test_a_second_way_to_the_same_parent_sends_nothing_again(db, kafka):
    db.sql(f"""{PARENT};
        CREATE TABLE a () INHERITS (m);  CREATE TABLE b () INHERITS (m);
        CREATE TABLE ab () INHERITS (a);  INSERT INTO ab VALUES (1)
    """)
    log, table = db.create_sink("m", APPEND, name="log"), db.create_sink("m", UPSERT)
    db.sql("ALTER TABLE ab INHERIT b; ALTER TABLE ab NO INHERIT a; ALTER TABLE ab SET LOGGED")
    assert sent_ids(kafka, log) == [1]
    assert_equal(kafka, table)


def test_rows_that_go_with_a_child_need_repair(db, kafka):
    db.sql(PARENT)
    sink = db.create_sink("m", UPSERT)
    commands = ["ALTER TABLE {} NO INHERIT m", "DROP TABLE {}", "TRUNCATE {}"]
    for number, command in enumerate(commands):
        db.sql(f"CREATE TABLE m{number} () INHERITS (m); INSERT INTO m{number} VALUES ({number})")
        db.sql(command.format(f"m{number}"))
        assert sink.tables_to_repair() == ["m"], command
        assert sink.verify(repair=True) == [(0, 0, 1)]
        assert_equal(kafka, sink)


def test_a_repair_and_a_large_value_are_read_from_a_child(db, kafka):
    db.sql(f"""{PARENT}; ALTER TABLE m ADD n int, ALTER v SET STORAGE EXTERNAL;
        CREATE TABLE m1 (extra int, PRIMARY KEY (id)) INHERITS (m);
        INSERT INTO m1 VALUES (1, repeat('x', 9000), 0), (2, 'short', 0)
    """)
    sink = db.create_sink("m", UPSERT)
    sink.flush()
    sink.pause_and_wait()
    db.sql("UPDATE m SET n = 1 WHERE id = 1")
    db.sql("ALTER TABLE m ALTER n TYPE int USING n + 1")
    sink.resume()
    assert sink.verify(repair=True) == [(0, 1, 0)]
    sink.flush()
    assert_equal(kafka, sink)


def test_truncate_only_is_no_event_while_children_keep_rows(db, kafka):
    db.sql(f"{PARENT}; CREATE TABLE m1 () INHERITS (m)")
    sink = db.create_sink("m", {"envelope": "debezium", "skipped.operations": "none"})
    db.sql("INSERT INTO m1 VALUES (1)")
    db.sql("TRUNCATE ONLY m")
    db.sql("TRUNCATE m")
    assert sink.tables_to_repair() == ["m"]
    events = [message.json() for message in kafka.read(sink.topic)]
    assert sorted(event.get("payload", event)["op"] for event in events) == ["c", "t"]


def test_a_child_that_cannot_be_read_is_named_and_joins_once_it_can(db, kafka):
    db.sql(PARENT)
    sink = db.create_sink("m", UPSERT)
    db.sql("CREATE TEMP TABLE mine () INHERITS (m); INSERT INTO mine VALUES (0)")
    db.sql("CREATE UNLOGGED TABLE m1 () INHERITS (m); INSERT INTO m1 VALUES (1), (2)")
    assert [row["fix"] for row in sink.validate()] == ["ALTER TABLE public.m1 SET LOGGED;"]
    assert sink.verify() == [(0, 0, 0)]
    db.sql("ALTER TABLE m1 SET LOGGED")
    db.sql("DELETE FROM m1 WHERE id = 1")
    assert_equal(kafka, sink)
    assert 'because sink "m" sends it' in db.error("ALTER TABLE m1 SET UNLOGGED").message_primary


def test_a_null_that_only_a_child_allows_is_a_bad_record(db, kafka, registry):
    db.sql("""
        CREATE TABLE m (id int PRIMARY KEY, n int NOT NULL);
        CREATE TABLE m1 () INHERITS (m)
    """)
    if db.value("SELECT current_setting('server_version_num')::int") >= 180000:
        pytest.skip("a child can no longer drop NOT NULL")
    options = {"envelope": "debezium", "on.error": "dead-letter"}
    sink = db.create_sink("m", options | registry.options())
    db.sql("ALTER TABLE m1 ALTER n DROP NOT NULL; INSERT INTO m1 VALUES (1, NULL), (2, 2)")
    sink.flush()
    assert [registry.decode(m.value)["after"] for m in kafka.read(sink.topic)] == [
        {"id": 2, "n": 2}
    ]
    assert len(sink.view("dead_letters")) == 1


def test_a_child_waits_for_a_sink_that_is_being_created(db, kafka):
    db.sql(f"{PARENT}; CREATE TABLE loaded (LIKE m); INSERT INTO loaded VALUES (1), (2)")
    with db.connect() as other, ThreadPoolExecutor(1) as pool:
        with db.connection.transaction():
            sink = db.create_sink("m", UPSERT)
            join = pool.submit(other.execute, "ALTER TABLE loaded INHERIT m")
            wait_for(lambda: join.done() or db.rows("SELECT FROM pg_locks WHERE NOT granted"))
        join.result()
    db.sql("DELETE FROM m WHERE id = 1")
    assert_equal(kafka, sink)


def test_a_late_table_is_sent_whole_where_nothing_old_is(db, kafka):
    db.sql("""
        CREATE SCHEMA n;
        CREATE TABLE n.a (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE n.old PARTITION OF n.a DEFAULT;  INSERT INTO n.a VALUES (0)
    """)
    sinks = {
        envelope: db.create_sink(
            "n.*",
            {"envelope": envelope, "snapshot": "never", "topic": db.topic(envelope + ".{table}")},
            name=envelope,
        )
        for envelope in ["append", "upsert"]
    }
    db.sql("CREATE TABLE n.b AS SELECT 1 AS id")
    db.sql("ALTER TABLE n.b ADD PRIMARY KEY (id)")
    db.sql("CREATE TABLE c (id int PRIMARY KEY); INSERT INTO c VALUES (2)")
    db.sql("ALTER TABLE c SET SCHEMA n")
    db.sql("ALTER TABLE n.a DETACH PARTITION n.old")
    db.sql("INSERT INTO n.old VALUES (3)")
    for envelope, sink in sinks.items():
        sink.flush()
        sent = [
            sorted(kafka.read_ids(db.topic(f"{envelope}.{table}"))) for table in ["b", "c", "old"]
        ]
        assert sent == [[1], [2], [3]]


@pytest.mark.parametrize(
    ("create", "alter"),
    [
        ("TABLE c (LIKE m)", "INHERIT a, INHERIT b"),
        ("TABLE c () INHERITS (a)", "NO INHERIT a, INHERIT b"),
        ("UNLOGGED TABLE c (LIKE m)", "INHERIT a, SET LOGGED"),
        ("TABLE c (x int) INHERITS (a)", "SET LOGGED, ALTER x TYPE bigint"),
        ("TABLE c (LIKE m)", "INHERIT a; ALTER TABLE c NO INHERIT a; ALTER TABLE c INHERIT b"),
    ],
)
def test_several_commands_together_send_a_child_once(db, kafka, create, alter):
    db.sql(f"""{PARENT}; CREATE TABLE a () INHERITS (m); CREATE TABLE b () INHERITS (m);
        CREATE {create}; INSERT INTO c VALUES (1)
    """)
    sink = db.create_sink("m", APPEND)
    sink.flush()
    db.sql(f"DO $$ BEGIN ALTER TABLE c {alter}; END $$")
    assert sent_ids(kafka, sink) == [1]


def test_a_child_that_leaves_its_first_parent_goes_to_its_second(db, kafka):
    db.sql(f"""{PARENT}; CREATE TABLE n (LIKE m INCLUDING ALL);
        CREATE TABLE c () INHERITS (m, n); INSERT INTO c VALUES (1)
    """)
    sink = db.create_sink("m, n", UPSERT | {"topic": db.topic("{table}")}, name="s")
    sink.flush()
    db.sql("ALTER TABLE c NO INHERIT m")
    assert sink.tables_to_repair() == ["m"]
    assert sorted(kafka.read_ids(db.topic("n"))) == [1]


def test_inherit_waits_for_those_who_write_to_a_grandchild(db, kafka):
    db.sql(f"{PARENT}; CREATE TABLE loaded (LIKE m); CREATE TABLE below () INHERITS (loaded)")
    sink = db.create_sink("m", APPEND)
    with db.connect() as other, ThreadPoolExecutor(1) as pool:
        with db.connection.transaction():
            db.sql("INSERT INTO below VALUES (1)")
            join = pool.submit(other.execute, "ALTER TABLE loaded INHERIT m")
            wait_for(lambda: join.done() or db.rows("SELECT FROM pg_locks WHERE NOT granted"))
        join.result()
    assert sent_ids(kafka, sink) == [1]


def test_partitions_come_and_go_in_two_phases(new_postgres, kafka):
    db = new_postgres({"max_prepared_transactions": 1}).create_database()
    db.sql(f"""{PARENT} PARTITION BY RANGE (id);
        CREATE TABLE c (LIKE m INCLUDING ALL); INSERT INTO c VALUES (1)
    """)
    sink = db.create_sink("m", UPSERT)
    db.sql("""BEGIN; ALTER TABLE m ATTACH PARTITION c FOR VALUES FROM (0) TO (9);
              INSERT INTO m VALUES (2); PREPARE TRANSACTION 'attach'""")
    db.sql("COMMIT PREPARED 'attach'")
    assert_equal(kafka, sink)
    db.sql("ALTER TABLE m DETACH PARTITION c CONCURRENTLY")
    assert sink.tables_to_repair() == ["m"]


def test_a_child_follows_its_parents_in_and_out_of_a_sink(db, kafka):
    db.sql(f"""{PARENT}; CREATE TABLE n (LIKE m INCLUDING ALL);
        CREATE TABLE c () INHERITS (m, n); INSERT INTO c VALUES (1), (2)
    """)
    sink = db.create_sink("n", UPSERT | {"topic": db.topic("{table}")}, name="s")
    sink.flush()
    db.sql("SELECT kafka_sink.add_table('s', 'm')")
    assert sink.tables_to_repair() == ["n"]
    sink.verify(repair=True)
    db.sql("SELECT kafka_sink.remove_table('s', 'm')")
    assert sink.tables_to_repair() == []
    assert len(mirror.fold(kafka, db.topic("n"))) == 2


def test_removing_only_a_child_takes_those_below_it_from_its_parent(db):
    db.sql(f"""{PARENT}; CREATE TABLE a (PRIMARY KEY (id)) INHERITS (m);
        CREATE TABLE below () INHERITS (a); INSERT INTO a VALUES (1); INSERT INTO below VALUES (2)
    """)
    sink = db.create_sink("m, ONLY a", UPSERT | {"topic": db.topic("{table}")}, name="s")
    db.sql("SELECT kafka_sink.remove_table('s', 'a')")
    assert sink.tables_to_repair() == ["m"]
    sink.verify(repair=True)
    db.sql("SELECT kafka_sink.add_table('s', 'a')")
    assert sink.tables_to_repair() == []


def test_a_sink_that_is_behind_knows_when_a_child_was_out(db, kafka):
    db.sql(f"{PARENT}; CREATE TABLE a () INHERITS (m); CREATE TABLE b () INHERITS (m)")
    options = APPEND | {"topic": db.topic("{table}"), "snapshot": "never"}
    sink = db.create_sink("m, b", options, name="s")
    db.sql("SELECT kafka_sink.remove_table('s', 'b')")
    wait_for(lambda: db.value("SELECT count(*) = 1 FROM kafka_sink_internal.table_definition"))
    sink.pause_and_wait()
    for number, step in enumerate(["add_table", "remove_table", "add_table"], 1):
        db.sql(f"INSERT INTO a VALUES ({number})")
        db.sql(f"SELECT kafka_sink.{step}('s', 'a')")
    db.sql("INSERT INTO b VALUES (4)")
    db.sql("SELECT kafka_sink.add_table('s', 'b')")
    db.sql("INSERT INTO a VALUES (5); INSERT INTO b VALUES (6)")
    db.sql("SELECT kafka_sink.remove_table('s', 'a')")
    sink.resume()
    sink.flush()
    assert [sorted(kafka.read_ids(db.topic(table))) for table in "mab"] == [[1], [2, 5], [6]]


def test_a_table_that_only_looks_like_timescales_changes_nothing(db, kafka):
    db.sql(f"""{PARENT}; CREATE TABLE c () INHERITS (m);
        CREATE TABLE _hyper_1 (LIKE m, _ts_meta_count int)
    """)
    sink = db.create_sink("m", UPSERT)
    db.sql("INSERT INTO _hyper_1 VALUES (1)")
    assert sink.tables_to_repair() == []
    assert kafka.read(sink.topic) == []


@pytest.mark.parametrize("end", ["ALTER TABLE m DETACH PARTITION c FINALIZE", "DROP TABLE c"])
def test_a_half_detached_partition_needs_repair_once_it_goes(db, end):
    db.sql(f"""{PARENT} PARTITION BY LIST (id);
        CREATE TABLE c PARTITION OF m FOR VALUES IN (1); INSERT INTO m VALUES (1)
    """)
    sink = db.create_sink("m", UPSERT)
    sink.flush()
    with db.connect() as reader, reader.transaction():
        reader.execute("SELECT FROM m")
        db.sql("SET lock_timeout = 100")
        db.error("ALTER TABLE m DETACH PARTITION c CONCURRENTLY")
        db.sql("RESET lock_timeout")
    assert db.value("SELECT bool_or(inhdetachpending) FROM pg_inherits")
    db.sql(end)
    assert sink.tables_to_repair() == ["m"]
