"""prepare_upgrade() and finish_upgrade() carry sinks across pg_upgrade, and lose no row."""

import os
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from rig import EXACTLY_ONCE, Installation, assert_delivered, assert_same_rows, mirror, wait_for

PREPARE = "SELECT kafka_sink.prepare_upgrade()"
FINISH = "SELECT kafka_sink.finish_upgrade()"


@pytest.fixture
def old_installation(installation, scratch):
    pg_config = os.environ.get("KAFKA_SINK_TEST_OLD_PG_CONFIG")
    if not pg_config:
        return installation
    (scratch / "old").mkdir()
    return Installation(scratch / "old", pg_config)


# What an upgrade keeps, whichever OIDs it changes.
STORED = [
    "SELECT name, owner, definition FROM kafka_sink.sinks ORDER BY 1",
    "SELECT umoptions FROM pg_user_mapping",
    """SELECT pg_describe_object(classid, objid, 0), pg_describe_object(refclassid, refobjid, 0),
              deptype
       FROM pg_depend
       WHERE classid IN ('pg_foreign_server'::regclass, 'pg_user_mapping'::regclass)
       ORDER BY 1, 2""",
]


def upgrade(db, new_postgres, settings=None):
    """Returns the database in the new cluster."""
    if os.environ.get("KAFKA_SINK_TEST_OLD_PG_CONFIG"):
        # Some minor releases give every column this option, and others refuse to restore it.
        db.sql("UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ 'pg_attver='")
    db.server.stop()
    new = new_postgres(settings, start=False, own_identity=True)
    new.upgrade_from(db.server)
    new.start()
    return new.database(db.name)


def history(sink):
    return "\n".join(entry["detail"] for entry in sink.view("history"))


def assert_each_row_once(kafka, sink):
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), sink.database.rows_as_json("orders"))
    assert sink.health()["healthy"]
    assert "repair" not in history(sink)


@pytest.mark.timeout(900)  # It may have to build for the old server.
def test_two_calls_carry_all_sinks_across(new_postgres, old_installation, kafka):
    db = new_postgres(installation=old_installation).create_database()
    db.create_orders(rows=100)
    db.sql("ALTER TABLE orders DROP status")
    db.create_server("kafka", {"bootstrap.servers": kafka.bootstrap})
    sinks = db.create_sinks("orders", {"key.column": "note", "server": "kafka"})
    sinks.append(db.create_sink("orders", {"envelope": "upsert"}, name="mirror"))

    owner = db.create_role("owner")
    db.sql(f"""CREATE TABLE notes AS SELECT repeat('x', 30000) AS body;
               ALTER TABLE notes OWNER TO {owner.role};
               GRANT USAGE ON FOREIGN DATA WRAPPER kafka_sink TO {owner.role}""")
    options = {"on.error": "dead-letter", "message.max.bytes": 20_000, "ssl.key.password": "Xq7"}
    [dead_letter] = owner.create_sink("notes", options).dead_letters()
    db.sink("notes").pause()
    stored = [db.rows(query) for query in STORED]
    epochs = {sink.name: sink.flush() for sink in sinks}
    progress_topic = db.sink("exact").progress_topic
    db.insert("orders", 10)

    db.sql(PREPARE)
    assert db.slot_names() == []

    # It is easy to forget the settings of the new cluster.
    db = upgrade(db, new_postgres, {"shared_preload_libraries": ""})
    assert "suspended for pg_upgrade" in db.error("DELETE FROM orders").message_primary
    assert "shared_preload_libraries" in str(db.error(FINISH).message_hint)
    db.server.restart(settings={"shared_preload_libraries": "kafka_sink"})
    assert "finish_upgrade" in db.sink("exact").health()["hint"]
    db.sql(FINISH)

    assert [db.rows(query) for query in STORED] == stored
    db.insert("orders", 10)
    for name, epoch in epochs.items():
        assert db.sink(name).flush() > epoch
        assert_each_row_once(kafka, db.sink(name))
        assert "carried across pg_upgrade" in history(db.sink(name))
    sink = db.sink("exact")
    assert all(message.key.decode() == message.json()["note"] for message in kafka.read(sink.topic))
    sink.drop()
    wait_for(lambda: progress_topic not in kafka.topics(), "the progress topic to be deleted")

    sink = db.sink("notes")
    sink.wait_until(state="paused")
    assert sink.view("dead_letters") == [dead_letter]
    sink.alter({"message.max.bytes": None})
    sink.resume()
    db.sql("SELECT kafka_sink.replay_dead_letters('notes')")
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("notes", "body")


@pytest.mark.slow
def test_an_upgrade_may_follow_a_failover(pair, new_postgres, kafka):
    pair.db.create_sinks("orders")
    pair.wait_until_ready()
    db = pair.fail_over()
    db.sql(PREPARE)
    db = upgrade(db, new_postgres)
    db.sql(FINISH)

    # The topics hold the old cluster's records too, which have the higher timeline.
    for _ in range(3):
        db.insert("orders", 10)
        for sink in map(db.sink, ["exact", "plain"]):
            sink.flush()
            sink.resume()
    assert_each_row_once(kafka, db.sink("exact"))
    assert_delivered(kafka, db.sink("plain"), allow_repeats=True)


def test_an_upgrade_under_load_is_called_off(db, kafka):
    db.create_orders(rows=100)
    sinks = db.create_sinks("orders")

    def insert_until_refused():
        with db.connect() as session:
            while True:
                session.execute("INSERT INTO orders DEFAULT VALUES")

    with ThreadPoolExecutor() as pool:
        inserts = pool.submit(insert_until_refused)
        db.sql(PREPARE)
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState):
            inserts.result()
    db.sql(f"BEGIN; {FINISH}; ROLLBACK")
    assert db.slot_names() == []
    db.sql(PREPARE)
    db.sql(FINISH)

    db.insert("orders", 10)
    for sink in sinks:
        assert_each_row_once(kafka, sink)
    assert db.column("SELECT tgname FROM pg_trigger WHERE tgrelid = 'orders'::regclass") == []


def test_nothing_is_written_unseen_between_the_calls(db, kafka):
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
              CREATE TABLE part PARTITION OF t FOR VALUES FROM (0) TO (10);
              CREATE TABLE other (id int PRIMARY KEY);
              INSERT INTO t VALUES (1, 1)""")
    sink = db.create_sink("t", {"envelope": "upsert"})
    db.sql(PREPARE)
    health = sink.health()
    assert (health["state"], health["needs_action"]) == ("paused", True)

    for statement in [
        "INSERT INTO t VALUES (2)",
        "SET LOCAL session_replication_role = replica; UPDATE part SET v = 2",
        "TRUNCATE t",
        "ALTER TABLE t ADD w int",
        "ALTER TABLE part DISABLE TRIGGER ALL",
        "CREATE TABLE more PARTITION OF t DEFAULT",
        "DROP TABLE t",
        "SELECT kafka_sink.emit('t', 'topic', 'x'::text)",
        "SELECT kafka_sink.add_table('t', 'other')",
        "SELECT kafka_sink.snapshot('t')",
        "SELECT kafka_sink.resync('t', take_over => true)",
    ]:
        assert "finish_upgrade" in db.error(statement).message_hint, statement
    db.sql("INSERT INTO other VALUES (1)")

    db.sql("DROP TRIGGER kafka_sink_upgrade ON part; UPDATE t SET v = 3")
    db.sql(FINISH)
    sink.flush()
    mirror.assert_holds(kafka, sink.topic, db.rows_as_json("t"), "id")


def test_what_cannot_be_delivered_leaves_all_as_it_was(db, kafka):
    db.create_orders(rows=10)
    running, paused = db.create_sinks("orders")
    paused.flush()
    paused.pause_and_wait()
    slots = sorted(db.slot_names())

    db.sql(f"SELECT kafka_sink.emit('{paused.name}', '{db.topic('emitted')}', 'x'::text)")
    assert "it has changes to deliver" in db.error(PREPARE).message_primary
    paused.resume()
    paused.flush()
    paused.pause_and_wait()
    db.sql("BEGIN; SAVEPOINT s; INSERT INTO orders DEFAULT VALUES; RELEASE s; COMMIT")
    assert "it has changes to deliver" in db.error(PREPARE).message_primary
    paused.resume()

    with db.connect() as writer, writer.transaction():
        writer.execute("INSERT INTO orders DEFAULT VALUES")
        assert "time" in db.error("SELECT kafka_sink.prepare_upgrade('0.5 s')").message_primary
    assert "superuser" in db.create_role("other").error(PREPARE).message_primary

    assert sorted(db.slot_names()) == slots
    db.insert("orders", 10)
    for sink in (running, paused):
        assert_each_row_once(kafka, sink)


def test_no_trigger_outlasts_the_last_suspended_sink(db):
    db.create_orders()
    first, second = db.create_sinks("orders")
    db.sql(PREPARE)
    first.drop()
    assert "finish_upgrade" in db.error("INSERT INTO orders DEFAULT VALUES").message_hint
    second.drop()
    assert db.column("SELECT tgname FROM pg_trigger WHERE tgrelid = 'orders'::regclass") == []


@pytest.mark.slow
def test_with_kafka_down_nothing_is_suspended(db, kafka, closed_port):
    db.create_orders(rows=10)
    sink = db.create_sink("orders", EXACTLY_ONCE)
    sink.flush()
    sink.alter({"bootstrap.servers": closed_port})
    db.insert("orders", 10)
    assert "timed out" in db.error("SELECT kafka_sink.prepare_upgrade('1 s')").message_primary

    db.insert("orders", 10)
    sink.alter({"bootstrap.servers": kafka.bootstrap})
    assert_each_row_once(kafka, sink)


@pytest.mark.slow
def test_upgrade_of_a_promoted_server_that_has_a_standby(pair, new_postgres, kafka):
    names = [sink.name for sink in pair.db.create_sinks("orders")]
    for name in names:
        pair.db.sink(name).flush()
    pair.wait_until_ready()
    db = pair.fail_over()
    standby = new_postgres({"primary_slot_name": ""}, standby_of=db.server)
    db.insert("orders", 10)
    held = "SELECT count(*) FROM pg_replication_slots WHERE catalog_xmin IS NOT NULL"
    wait_for(lambda: standby.admin.value(held) == 1)

    db.sql(PREPARE)
    wait_for(lambda: standby.admin.value(held) == 0)
    db = upgrade(db, new_postgres)
    db.sql(FINISH)

    # The second worker finds a record of the new cluster, whose timeline is the earlier one.
    for _ in range(2):
        db.insert("orders", 10)
        for name in names:
            assert_each_row_once(kafka, db.sink(name))
        db.server.restart()


@pytest.mark.slow
def test_a_sink_that_has_failed_stays_so(db, kafka):
    db.create_orders(rows=10)
    sink = db.create_sink("orders", EXACTLY_ONCE)
    sink.flush()
    kafka.delete_topics(sink.progress_topic)
    sink.alter({"linger.ms": 1})
    problem = sink.wait_for_failure("was deleted or emptied")["problem"]
    sink.wait_until(worker_pid=None)
    db.sql(PREPARE)
    db.sql(FINISH)
    assert sink.wait_until(state="failed", worker_pid=None)["problem"] == problem


@pytest.mark.slow
def test_only_one_of_the_clusters_and_their_copies_goes_on(new_postgres, kafka):
    db = new_postgres().create_database()
    db.create_orders(rows=10)
    names = [sink.name for sink in db.create_sinks("orders")]
    other = db.server.create_database()
    other.create_orders()
    other.create_sink("orders")
    db.sql(PREPARE)
    assert db.notices[-1].endswith(f"in these databases: {other.name}")
    other.sql(PREPARE)

    old = new_postgres(snapshot_of=db.server).database(db.name)
    backup = new_postgres(copy_of=db.server).database(db.name)
    backup.sql(FINISH)
    backup.insert("orders", 5)
    assert backup.slot_names() == []

    db = upgrade(db, new_postgres)
    db.sql(FINISH)
    db.insert("orders", 10)
    for name in names:
        db.sink(name).flush()
    old.sql(FINISH)
    old.insert("orders", 5)
    for name in names:
        for copy in (old, backup):
            assert "take_over" in copy.sink(name).wait_until(state="failed")["hint"]
        assert_each_row_once(kafka, db.sink(name))


@pytest.mark.timeout(900)
def test_pg_upgrade_before_the_extension_is_updated(new_postgres, scratch, topic, kafka):
    pg_config = os.environ.get("KAFKA_SINK_TEST_OLD_PG_CONFIG")
    old = new_postgres(installation=Installation(scratch / topic, pg_config, release="0.1.0"))
    db = old.create_database()
    db.create_orders(rows=10)
    sink = db.create_sink("orders", EXACTLY_ONCE | {"ssl.key.password": "Xq7"})
    sink.flush()
    sink.pause_and_wait()
    db.sql("SELECT pg_drop_replication_slot(slot_name) FROM kafka_sink.sinks")
    db = upgrade(db, new_postgres)

    assert "ALTER EXTENSION" in db.error("SELECT kafka_sink.resync('orders', false)").message_hint
    db.sql("ALTER EXTENSION kafka_sink UPDATE")
    assert db.value("SELECT umoptions FROM pg_user_mapping") == ["ssl.key.password=Xq7"]
    sink = db.sink("orders")
    sink.resync(snapshot=False, take_over=True)
    sink.resume()
    db.insert("orders", 10)
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))
