"""A mirror that may differ from its table is repaired with no command, and flush waits for that."""

import pytest
from confluent_kafka.admin import NewPartitions

from rig import assert_same_rows, mirror, wait_for

UPSERT = {"envelope": "upsert", "topic.partitions": 1}
TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
REPAIR_WORKERS = """
    SELECT pid FROM pg_stat_activity
     WHERE backend_type = 'kafka_sink repair' AND datname = current_database()
"""


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def create_table(db, rows):
    db.sql(f"{TABLE}; INSERT INTO t SELECT g, 'v' FROM generate_series(1, {rows}) g")


def rewrite(db, ids):
    """Change these rows with no events."""
    db.sql(f"ALTER TABLE t ALTER v TYPE text USING CASE WHEN {ids} THEN v || '!' ELSE v END")


def wait_for_repair(sink, state):
    return wait_for(
        lambda: next((row for row in sink.view("tables") if row["repair_state"] == state), None),
        f"a repair that is {state}",
    )


def begin_slow_repair(db, rows=2000):
    """A sink whose repair has begun to compare, and would take minutes."""
    create_table(db, rows)
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    sink.alter({"snapshot.rows.per.second": 10})
    rewrite(db, "id <= 3")
    wait_for_repair(sink, "comparing")
    return sink


@pytest.mark.parametrize("guarantee", ["at-least-once", slow("exactly-once")])
def test_only_what_differs_is_sent(db, kafka, guarantee):
    create_table(db, 1000)
    sink = db.create_sink("t", UPSERT | {"delivery.guarantee": guarantee})
    sink.flush()
    rewrite(db, "id % 100 = 0")
    mirror.assert_healthy_and_equal(kafka, sink)
    assert kafka.read_ids(sink.topic)[1000:] == list(range(100, 1001, 100))

    for _ in range(2):
        db.sql("BEGIN; TRUNCATE t; INSERT INTO t VALUES (1, 'v'); COMMIT")
        mirror.assert_healthy_and_equal(kafka, sink)
    assert len(kafka.read(sink.topic)) == 1010 + 2 + 999
    assert sum("truncated" in entry["detail"] for entry in sink.view("history")) == 2


@pytest.mark.slow
def test_a_repair_begins_unasked_after_a_prepared_transaction(new_postgres, kafka):
    db = new_postgres({"max_prepared_transactions": 1}).create_database()
    create_table(db, 3)
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    db.sql(f"BEGIN; ALTER TABLE t ADD n int DEFAULT 7; PREPARE TRANSACTION '{db.name}'")
    db.sql(f"COMMIT PREPARED '{db.name}'")
    sink.wait_until(healthy=True)
    assert_same_rows(mirror.fold(kafka, sink.topic).values(), db.rows_as_json("t"))
    wait_for(lambda: not db.rows(REPAIR_WORKERS), "the repair worker to exit")


@pytest.mark.parametrize(
    ("envelope", "format_name"),
    [
        ("upsert", "json"),
        ("upsert", "avro"),
        slow("upsert", "protobuf"),
        slow("debezium", "avro"),
        slow("change-event", "json"),
        slow("flat", "avro"),
    ],
)
def test_only_the_columns_that_are_sent_count(db, kafka, registry, envelope, format_name):
    db.sql("""
        CREATE TABLE t (id int PRIMARY KEY, "a b" text, n int, gone text);
        INSERT INTO t VALUES (1, 'a', 1, 'x'), (2, 'b', 2, 'x')
    """)
    options = {"envelope": envelope, "topic.config.cleanup.policy": "compact"}
    sink = db.create_sink("t", registry.options(format_name) | options)
    sink.flush()
    db.sql("ALTER TABLE t DROP gone, ALTER n TYPE bigint")
    sink.flush()
    assert sink.verify() == [(0, 0, 0)]
    assert len(kafka.read(sink.topic)) == 2

    db.sql("""ALTER TABLE t ALTER "a b" TYPE text USING nullif("a b", 'b')""")
    sink.flush()
    assert sink.health()["healthy"]
    assert len(kafka.read(sink.topic)) == 3


def test_a_key_is_deleted_in_a_partition_where_it_does_not_belong(db, kafka):
    create_table(db, 20)
    sink = db.create_sink("t", UPSERT | {"topic.partitions": 2, "repair": "manual"})
    sink.flush()
    producer = kafka.producer()
    for message in kafka.read(sink.topic)[:3]:
        producer.produce(sink.topic, message.value, message.key, partition=1 - message.partition)
    assert producer.flush(30) == 0
    assert sink.verify(repair=True) == [(0, 0, 3)]
    mirror.assert_healthy_and_equal(kafka, sink)


def test_rows_move_to_their_partitions_once_there_are_more(db, kafka):
    create_table(db, 100)
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    sink.pause_and_wait()
    kafka.admin.create_partitions([NewPartitions(sink.topic, 4)])[sink.topic].result()
    wait_for(lambda: len(kafka.partitions(sink.topic)) == 4, "the partitions")
    db.sql("UPDATE t SET v = 'new' WHERE id <= 30; DELETE FROM t WHERE id > 70")
    rewrite(db, "false")
    sink.resume()
    mirror.assert_healthy_and_equal(kafka, sink)


def test_rows_that_move_between_slices_are_neither_lost_nor_deleted(db, kafka):
    create_table(db, 3000)
    db.sql("DELETE FROM t WHERE id <= 1500")
    db.sql("VACUUM t")
    sink = db.create_sink("t", UPSERT | {"snapshot.rows.per.second": 3000})
    sink.flush()
    rewrite(db, "id % 10 = 0")
    with db.repeating("UPDATE t SET v = v WHERE id = (SELECT 1501 + (random() * 1500)::int)"):
        sink.flush()
    mirror.assert_healthy_and_equal(kafka, sink)
    assert all(message.value for message in kafka.read(sink.topic))


def test_a_repair_shows_its_progress_and_holds_up_nothing(db, kafka):
    sink = begin_slow_repair(db)
    health = sink.health()
    assert (health["healthy"], health["needs_action"]) == (False, False)
    assert "is being repaired" in health["problem"]
    assert 0 < wait_for_repair(sink, "comparing")["repair_rows_compared"] < 2000
    assert "is being repaired" in db.error("SELECT kafka_sink.flush('t', '0.3 s')").message_primary

    db.sql("SET statement_timeout = '20s'; INSERT INTO t VALUES (0, 'streamed')")
    kafka.wait_for_messages(sink.topic, 2001)
    db.sql("CREATE INDEX CONCURRENTLY ON t (v)")
    db.sql("VACUUM FULL t")
    db.sql("ALTER TABLE t ADD n int DEFAULT 1")
    sink.pause_and_wait()
    wait_for(lambda: not db.rows(REPAIR_WORKERS), "the repair worker to exit")

    sink.alter({"snapshot.rows.per.second": 0})
    sink.resume()
    mirror.assert_healthy_and_equal(kafka, sink)


def test_a_repair_gives_way_to_verify(db, kafka):
    sink = begin_slow_repair(db)
    assert sink.verify(repair=True) == [(0, 3, 0)]
    mirror.assert_healthy_and_equal(kafka, sink)


@pytest.mark.parametrize("command", ["SELECT kafka_sink.drop_sink('t')", slow("DROP DATABASE {}")])
def test_a_repair_ends_with_its_sink(db, command):
    begin_slow_repair(db)
    [pid] = db.column(REPAIR_WORKERS)
    if command.startswith("SELECT"):
        db.sql(f"{command}; DROP EXTENSION kafka_sink")
    else:
        db.close()
        db.server.admin.sql(command.format(db.name))
    alive = "SELECT FROM pg_stat_activity WHERE pid = %s"
    wait_for(lambda: not db.server.admin.rows(alive, [pid]), "the repair worker to exit")


def test_a_locked_table_keeps_no_other_waiting(db, kafka):
    create_table(db, 3)
    db.sql("CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t")
    sink = db.create_sink("t, u", UPSERT | {"topic": db.topic("{table}")}, name="s")
    sink.flush()
    sink.pause_and_wait()
    db.sql("TRUNCATE t; TRUNCATE u")
    with db.connect() as other, other.transaction():
        other.execute("LOCK t")
        sink.resume()
        kafka.wait_for_messages(db.topic("u"), 6)
        assert not sink.health()["healthy"]
    sink.wait_until(healthy=True)
    assert mirror.fold(kafka, db.topic("t")) == {}


@pytest.mark.slow
@pytest.mark.parametrize("guarantee", ["at-least-once", "exactly-once"])
def test_a_repair_that_is_cut_short_while_it_sends_is_taken_up(new_postgres, kafka, guarantee):
    server = new_postgres()
    db = server.create_database()
    create_table(db, 100)
    sink = db.create_sink("t", UPSERT | {"delivery.guarantee": guarantee})
    sink.flush()
    sink.alter({"snapshot.rows.per.second": 10})
    db.sql("TRUNCATE t")
    wait_for_repair(sink, "sending")
    db.sql("INSERT INTO t SELECT g, 'back' FROM generate_series(1, 5) g")
    sink.kill_writer()
    sink.wait_until(restarts=1)
    server.restart("immediate")

    db = server.database(db.name)
    sink = db.sink("t")
    sink.alter({"snapshot.rows.per.second": 0})
    mirror.assert_healthy_and_equal(kafka, sink)


@pytest.mark.slow
def test_with_no_free_worker_health_and_flush_say_so(new_postgres, kafka):
    settings = {"max_worker_processes": 3, "max_logical_replication_workers": 0}
    db = new_postgres(settings).create_database()
    create_table(db, 3)
    sink = db.create_sink("t", UPSERT)
    other = db.create_sink("t", name="other")
    other.flush()
    sink.flush()
    db.sql("TRUNCATE t")
    error = db.error("SELECT kafka_sink.flush('t')")
    assert "no background worker is free" in error.message_primary
    assert "max_worker_processes" in sink.wait_until(healthy=False, needs_action=True)["hint"]
    other.drop()
    sink.wait_until(healthy=True)
    assert mirror.fold(kafka, sink.topic) == {}


@pytest.mark.slow
def test_orphans_go_however_many_keys_are_sent_meanwhile(db, kafka):
    create_table(db, 1000)
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    sink.alter({"repair": "manual"})
    db.sql("TRUNCATE t")
    with db.connect() as repairer, repairer.transaction():
        repairer.execute("SELECT kafka_sink.verify('t', repair => true)")
        db.sql("INSERT INTO t SELECT g FROM generate_series(3000000, 991, -1) g")
        sink.flush(300)
    sink.alter({"repair": "auto"})
    sink.flush(300)
    tombstones = {int(m.key) for m in kafka.scan(sink.topic) if m.value is None}
    assert tombstones == set(range(1, 991))


def test_a_shared_topic_is_left_alone_until_the_table_has_it_to_itself(db, kafka):
    create_table(db, 3)
    db.sql("CREATE TABLE log (id int PRIMARY KEY)")
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    other = db.create_sink("log", {"topic": sink.topic, "key.column": "id"})
    db.sql("TRUNCATE t")
    assert "another table's too" in db.error("SELECT kafka_sink.flush('t')").message_primary
    assert sink.health()["needs_action"]
    assert wait_for_repair(sink, "failing")
    other.drop()
    mirror.assert_healthy_and_equal(kafka, sink)


def test_a_manual_repair_waits_for_its_command_or_for_the_option(db, kafka):
    create_table(db, 3)
    sink = db.create_sink("t", UPSERT | {"repair": "manual"})
    sink.flush()
    db.sql("TRUNCATE t")
    sink.flush()
    health = sink.health()
    assert (health["healthy"], health["needs_action"]) == (False, True)
    assert [table["repair_state"] for table in sink.view("tables")] == ["manual"]
    assert len(kafka.read(sink.topic)) == 3

    db.sql("""SELECT kafka_sink.alter_table('t', 't', '{"repair": "auto"}')""")
    sink.wait_until(healthy=True)
    assert mirror.fold(kafka, sink.topic) == {}


@pytest.mark.parametrize(
    "options",
    [
        {"envelope": "flat"},
        {
            "envelope": "debezium",
            "skipped.operations": "d",
            "topic.config.cleanup.policy": "compact",
        },
    ],
)
def test_nothing_is_invented_for_a_topic_that_is_no_mirror(db, kafka, options):
    create_table(db, 3)
    sink = db.create_sink("t", options)
    sink.flush()
    sink.resync(snapshot=False)
    sink.flush()
    assert sink.health()["healthy"]

    rewrite(db, "true")
    sink.flush()
    health = sink.health()
    assert health["needs_action"]
    assert "no longer matches table public.t" in health["problem"]
    assert len(kafka.read(sink.topic)) == 3


@pytest.mark.parametrize("snapshot", [True, False])
def test_resync_closes_the_gap(db, kafka, snapshot):
    create_table(db, 3)
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    sink.pause_and_wait()
    db.sql("DELETE FROM t WHERE id = 1; UPDATE t SET v = 'new' WHERE id = 2")
    sink.resync(snapshot=snapshot)
    sink.resume()
    mirror.assert_healthy_and_equal(kafka, sink)


def test_a_bad_record_keeps_a_mirror_unhealthy_and_stops_nothing(db, kafka):
    create_table(db, 3)
    sink = db.create_sink("t", UPSERT | {"row.max.bytes": 10000})
    sink.flush()
    db.sql(
        "ALTER TABLE t ALTER v TYPE text USING repeat('w', CASE id WHEN 2 THEN 20000 ELSE 1 END)"
    )
    assert [letter["status"] for letter in sink.dead_letters()] == ["open"]
    health = sink.health()
    assert (health["state"], health["healthy"]) == ("streaming", False)
    assert "replay_dead_letters" in health["hint"]

    db.sql("SELECT kafka_sink.discard_dead_letters('t')")
    assert [letter["status"] for letter in sink.dead_letters()] == ["discarded", "open"]

    sink.alter({"row.max.bytes": None})
    db.sql("SELECT kafka_sink.discard_dead_letters('t')")
    mirror.assert_healthy_and_equal(kafka, sink)


@pytest.mark.parametrize("command", ["TRUNCATE t", "ALTER TABLE t ALTER id TYPE bigint"])
def test_a_repair_supersedes_an_update_that_has_lost_its_large_value(db, kafka, command):
    db.sql("""
        CREATE TABLE t (id int PRIMARY KEY, n int, v text);
        ALTER TABLE t ALTER v SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 0, repeat('v', 10000))
    """)
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    sink.pause_and_wait()
    db.sql("UPDATE t SET n = 1")
    db.sql(command)
    sink.resume()
    mirror.assert_healthy_and_equal(kafka, sink)
    assert [letter["status"] for letter in sink.dead_letters()] == ["superseded"]


def test_a_stopped_table_is_repaired_once_it_goes_on(db, kafka):
    app = db.create_role("app", "SUPERUSER")
    create_table(app, 3)
    app.sql("CREATE TABLE u (id int PRIMARY KEY)")
    sink = app.create_sink("t, u", UPSERT | {"topic": db.topic("{table}")}, name="s")
    sink.flush()
    db.sql(f"""
        GRANT USAGE ON FOREIGN DATA WRAPPER kafka_sink TO {app.role};
        ALTER ROLE {app.role} NOSUPERUSER;
        ALTER TABLE t OWNER TO CURRENT_USER
    """)
    db.sql("DELETE FROM t WHERE id = 1")
    sink.flush()
    wait_for_repair(sink, "pending")
    wait_for(lambda: not db.rows(REPAIR_WORKERS), "the repair worker to exit")
    db.sql(f"ALTER TABLE t OWNER TO {app.role}")
    sink.wait_until(healthy=True)
    assert sorted(mirror.fold(kafka, db.topic("t"))) == [b"2", b"3"]


@pytest.mark.parametrize("options", [{"filter": "id > 2"}, slow({"key.column": "id, v"})])
def test_new_options_meet_the_deletes_that_emptied_the_table(db, kafka, options):
    create_table(db, 3)
    db.sql("ALTER TABLE t ALTER v SET NOT NULL, REPLICA IDENTITY FULL")
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    sink.pause_and_wait()
    db.sql("DELETE FROM t")
    db.sql("ALTER TABLE t ALTER id TYPE bigint")
    assert db.value("SELECT pg_relation_size('t')") == 0
    sink.alter(options)
    sink.resume()
    mirror.assert_healthy_and_equal(kafka, sink)


def test_a_row_whose_key_is_null_keeps_its_mirror_unhealthy(db, kafka):
    create_table(db, 3)
    db.sql("ALTER TABLE t ADD k serial UNIQUE")
    sink = db.create_sink("t", UPSERT | {"key.column": "k"})
    sink.flush()
    db.sql("ALTER TABLE t ALTER k DROP NOT NULL, ALTER k TYPE int USING nullif(k, 1)")
    assert "key is null in 1 of" in db.error("SELECT kafka_sink.flush('t')").message_primary
    assert sorted(mirror.fold(kafka, sink.topic)) == [b"2", b"3"]
    assert sink.verify(repair=True) == [(1, 0, 0)]
    assert not sink.health()["healthy"]

    db.sql("UPDATE t SET k = 7 WHERE k IS NULL")
    mirror.assert_healthy_and_equal(kafka, sink)


@pytest.mark.slow
def test_a_topic_of_the_same_name_in_another_cluster_is_not_shared(db, kafka, new_kafka):
    create_table(db, 3)
    clusters = {"here": kafka, "there": new_kafka()}
    options = UPSERT | {"topic": db.topic("t")}
    sinks = [
        db.create_sink("t", options | {"bootstrap.servers": cluster.bootstrap}, name=name)
        for name, cluster in clusters.items()
    ]
    for sink in sinks:
        sink.flush()
    db.sql("TRUNCATE t")
    for sink, cluster in zip(sinks, clusters.values(), strict=True):
        mirror.assert_healthy_and_equal(cluster, sink)


def test_only_a_person_has_the_keys_of_emit_deleted(db, kafka):
    create_table(db, 3)
    sink = db.create_sink("t", UPSERT | {"topics.allowed": db.topic("t")})
    db.sql("SELECT kafka_sink.emit('t', %s, '{}'::text, 'note')", [sink.topic])
    sink.flush()
    rewrite(db, "true")
    assert "those of emit()" in db.error("SELECT kafka_sink.flush('t')").message_primary
    assert b"note" in mirror.fold(kafka, sink.topic)
    assert sink.verify(repair=True) == [(0, 3, 1)]
    mirror.assert_healthy_and_equal(kafka, sink)


def test_a_row_that_names_another_partition_leaves_no_key_behind(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, p int); INSERT INTO t VALUES (1, 0), (2, 1)")
    routed = {"topic.partitions": 2, "partitioner": "explicit", "partition.column": "p"}
    sink = db.create_sink("t", UPSERT | routed)
    sink.flush()
    db.sql("UPDATE t SET p = 1; DELETE FROM t WHERE id = 2")
    mirror.assert_healthy_and_equal(kafka, sink)


def test_a_default_that_its_own_statement_takes_back_is_a_cause(db, kafka):
    create_table(db, 3)
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    db.sql("ALTER TABLE t ADD n int DEFAULT random() * 9, ALTER n SET DEFAULT NULL")
    mirror.assert_healthy_and_equal(kafka, sink)


@pytest.mark.slow
def test_a_repair_that_crashes_the_server_twice_is_not_tried_again(new_postgres, kafka):
    server = new_postgres()
    db = server.create_database()
    name = begin_slow_repair(db).name
    for _ in range(2):
        wait_for_repair(db.sink(name), "comparing")
        server.crash(db.value(REPAIR_WORKERS))
        db = server.database(db.name)

    sink = db.sink(name)
    sink.alter({"snapshot.rows.per.second": None})
    wait_for_repair(sink, "failing")
    assert "crashed the server twice" in sink.health()["problem"]
    sink.resume()
    mirror.assert_healthy_and_equal(kafka, sink)
