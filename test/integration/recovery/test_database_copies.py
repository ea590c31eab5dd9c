"""A copy of a database leaves the original's sinks alone, and pg_upgrade loses no row."""

import os
from contextlib import contextmanager

import pytest

from rig import EXACTLY_ONCE, Installation, assert_same_rows, wait_for


@contextmanager
def undisturbed(db, kafka, sinks):
    """Afterwards the sinks have the same slots and writers, and have sent each row once."""

    def parts(sink):
        sink.flush()
        return sink.slot_name, sink.writer_pid

    before = [parts(sink) for sink in sinks]
    yield
    db.insert("orders", 10)
    assert [parts(sink) for sink in sinks] == before
    for sink in sinks:
        assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))
        if sink.view("sinks")[0]["delivery_guarantee"] == "exactly-once":
            assert kafka.partitions(sink.progress_topic)


def use_and_drop(copy, kafka, problem):
    """Do all that an operator might to the copies of the sinks "plain" and "exact"."""
    copy.insert("orders", 5)
    plain, exact = copy.sink("plain"), copy.sink("exact")
    for sink in (plain, exact):
        assert "resync" in sink.wait_for_failure(problem)["hint"]
        assert problem in copy.error("SELECT kafka_sink.flush(%s)", [sink.name]).message_primary
        sink.pause()
        sink.resume()
        sink.alter({"topic": f"{copy.topic(sink.name)}.copy"})
        sink.wait_for_failure(problem)
    plain.drop()
    exact.resync()
    exact.flush()
    assert_same_rows(kafka.read_committed(exact.topic), copy.rows_as_json("orders"))
    copy.sql("DROP EXTENSION kafka_sink")


def test_restored_dump_stays_quiet(db, new_db, kafka):
    db.create_orders(rows=100)
    sinks = db.create_sinks("orders")
    copy = new_db(extension=False)
    run = db.server.installation.run
    with undisturbed(db, kafka, sinks):
        dump = run("pg_dump", db.server.conninfo(db.name))
        run("psql", "--set=ON_ERROR_STOP=1", db.server.conninfo(copy.name), stdin=dump)
        definitions = "SELECT name, owner, source, topic, options FROM kafka_sink.sinks ORDER BY 1"
        assert copy.rows(definitions) == db.rows(definitions)
        use_and_drop(copy, kafka, "restored from a dump")


def test_database_made_from_a_template_stays_quiet(db, new_db, kafka):
    db.create_orders(rows=100)
    sinks = db.create_sinks("orders")
    for sink in sinks:
        sink.flush()
    db.close()
    copies = [new_db(extension=False), new_db(extension=False)]
    for copy in copies:
        db.server.admin.sql(f"DROP DATABASE {copy.name}")
        db.server.admin.sql(f"CREATE DATABASE {copy.name} TEMPLATE {db.name}")

    with undisturbed(db, kafka, sinks):
        use_and_drop(copies[0], kafka, "a copy of one in another database")
        copies[1].sink("exact").drop()
        copies[1].close()
        db.server.admin.sql(f"DROP DATABASE {copies[1].name}")


@pytest.fixture
def original(new_postgres):
    db = new_postgres().create_database()
    db.create_orders(rows=100)
    return db


def test_restored_base_backup_stays_quiet(original, new_postgres, kafka):
    sinks = original.create_sinks("orders")
    sinks.append(original.create_sink("orders", EXACTLY_ONCE, name="dropped"))
    with undisturbed(original, kafka, sinks):
        copy = new_postgres(copy_of=original.server).database(original.name)
        copy.sink("dropped").drop()
        use_and_drop(copy, kafka, "restored backup")


def test_disk_snapshot_gives_way_once_the_original_has_moved_on(original, new_postgres, kafka):
    names = ["resynced", "dropped", "dropped_unseen"]
    sinks = [original.create_sink("orders", EXACTLY_ONCE, name=name) for name in names]
    with undisturbed(original, kafka, sinks):
        server = new_postgres({"kafka_sink.enabled": "off"}, snapshot_of=original.server)
        original.insert("orders", 10)
        for sink in sinks:
            sink.flush()

        copy = server.database(original.name)
        copy.insert("orders", 5000)
        copy.sink("dropped_unseen").drop()
        server.reload({"kafka_sink.enabled": "on"})
        for name in names[:2]:
            copy.sink(name).wait_for_failure("restored from a disk snapshot")
        copy.sink("dropped").drop()

        # Nor is a weaker guarantee a way round the check.
        sink = copy.sink("resynced")
        sink.alter({"delivery.guarantee": "at-least-once", "topic": copy.topic("copy")})
        sink.resume()
        sink.wait_for_failure("restored from a disk snapshot")
        sink.resync()
        sink.flush()
        assert_same_rows(kafka.read_committed(sink.topic), copy.rows_as_json("orders"))
        wait_for(lambda: server.log.text().count("database, wrote to it last") == 3)


def test_disk_snapshot_that_starts_first_takes_over_with_no_duel(original, new_postgres, kafka):
    loser = original.create_sink("orders", EXACTLY_ONCE)
    loser.flush()
    copy = new_postgres(snapshot_of=original.server).database(original.name)
    with undisturbed(copy, kafka, [copy.sink("orders")]):
        original.insert("orders", 5)
        loser.wait_for_failure("another writer has taken over")
        loser.drop()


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


def upgrade_with_paused_sinks(db, new_postgres):
    """Returns the database in the new cluster."""
    db.server.restart(settings={"shared_preload_libraries": ""})
    db.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
    if os.environ.get("KAFKA_SINK_TEST_OLD_PG_CONFIG"):
        # Some minor releases give every column this option, and others refuse to restore it.
        db.sql("UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ 'pg_attver='")
    db.server.stop()
    new = new_postgres(start=False, own_identity=True)
    new.upgrade_from(db.server)
    new.start()
    return new.database(db.name)


def test_pg_upgrade_by_the_documented_steps_sends_each_row_once(
    new_postgres, old_installation, kafka
):
    old = new_postgres(installation=old_installation)
    db = old.create_database()
    db.create_orders(rows=100)
    db.sql("ALTER TABLE orders DROP status")
    db.create_server("kafka", {"bootstrap.servers": kafka.bootstrap})
    sinks = db.create_sinks("orders", {"key.column": "note", "server": "kafka"})
    db.insert("orders", 10)

    owner = db.create_role("owner")
    db.sql(f"""CREATE TABLE notes AS SELECT repeat('x', 30000) AS body;
               ALTER TABLE notes OWNER TO {owner.role};
               GRANT USAGE ON FOREIGN DATA WRAPPER kafka_sink TO {owner.role}""")
    options = {"on.error": "dead-letter", "message.max.bytes": 20_000, "ssl.key.password": "Xq7"}
    [dead_letter] = owner.create_sink("notes", options).dead_letters()
    stored = [db.rows(query) for query in STORED]

    epochs = dict(db.rows("SELECT name, kafka_sink.flush(name, '1 hour') FROM kafka_sink.sinks"))
    db.sql("SELECT kafka_sink.pause_sink(name) FROM kafka_sink.sinks")
    for sink in [*sinks, db.sink("notes")]:
        sink.wait_until(state="paused")
    db = upgrade_with_paused_sinks(db, new_postgres)

    assert [db.rows(query) for query in STORED] == stored
    assert db.sink("notes").view("dead_letters") == [dead_letter]
    sinks = [db.sink(sink.name) for sink in sinks]
    for sink in sinks:
        sink.wait_for_failure("as after pg_upgrade")
        sink.resync(snapshot=False)
        sink.resume()
    db.insert("orders", 10)
    for sink in sinks:
        assert sink.flush() > epochs[sink.name]
        messages = kafka.read(sink.topic)
        assert_same_rows([message.json() for message in messages], db.rows_as_json("orders"))
        assert all(message.key.decode() == message.json()["note"] for message in messages)
        assert any("without a snapshot" in entry["detail"] for entry in sink.view("history"))

    sink = db.sink("notes")
    sink.alter({"message.max.bytes": None})
    sink.resync(snapshot=False)
    sink.resume()
    db.sql("SELECT kafka_sink.replay_dead_letters('notes')")
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("notes", "body")


@pytest.mark.timeout(900)
def test_pg_upgrade_before_the_extension_is_updated(new_postgres, scratch, topic, kafka):
    pg_config = os.environ.get("KAFKA_SINK_TEST_OLD_PG_CONFIG")
    old = new_postgres(installation=Installation(scratch / topic, pg_config, release="0.1.0"))
    db = old.create_database()
    db.create_orders(rows=10)
    sink = db.create_sink("orders", EXACTLY_ONCE | {"ssl.key.password": "Xq7"})
    sink.flush()
    sink.pause_and_wait()
    db = upgrade_with_paused_sinks(db, new_postgres)

    db.sql("ALTER EXTENSION kafka_sink UPDATE")
    assert db.value("SELECT umoptions FROM pg_user_mapping") == ["ssl.key.password=Xq7"]
    sink = db.sink("orders")
    sink.resync(snapshot=False)
    sink.resume()
    db.insert("orders", 10)
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))
