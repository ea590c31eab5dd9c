"""A copy of a database leaves the original's sinks alone, unless it is told to take over."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from rig import EXACTLY_ONCE, assert_same_rows, wait_for


@pytest.fixture
def dead_ports():
    """Two ports of our own, on which no broker listens."""
    with socket.socket() as first, socket.socket() as second:
        for end in (first, second):
            end.bind(("127.0.0.1", 0))
        yield [end.getsockname()[1] for end in (first, second)]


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


def assert_refused(sink, shared):
    """Also checks that `health` offers what resync() does, if it knows of the copy."""
    error = sink.database.error("SELECT kafka_sink.resync(%s)", [sink.name])
    assert "is a copy" in error.message_primary
    assert shared in error.message_detail
    assert "take_over => true" in error.message_hint
    health = sink.health()
    if health["state"] == "failed":
        assert error.message_hint in health["hint"]


def use_and_drop(copy, kafka, problem):
    """Do all that an operator might to the copies of the sinks "plain" and "exact"."""
    copy.insert("orders", 5)
    plain, exact = copy.sink("plain"), copy.sink("exact")
    for sink in (plain, exact):
        sink.wait_for_failure(problem)
        assert_refused(sink, sink.topic)
        assert problem in copy.error("SELECT kafka_sink.flush(%s)", [sink.name]).message_primary
        sink.pause()
        sink.resume()
        sink.alter({"topic": f"{copy.topic(sink.name)}.copy"})
        assert f"resync('{sink.name}');" in sink.wait_for_failure(problem)["hint"]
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


def test_a_copy_is_refused_while_it_shares_anything(db, new_db, kafka, dead_ports):
    spare, other = dead_ports
    db.create_orders(rows=10)
    db.create_orders("more")
    db.create_server("kafka", {"bootstrap.servers": f"{kafka.bootstrap},127.0.0.1:{spare}"})
    names = ["dlq.topic", "schema.changes.topic", "progress.topic", "transactional.id"]
    options = {name: db.topic(name) for name in names}
    original = db.create_sink("orders", EXACTLY_ONCE | options | {"server": "kafka"})
    db.sql(f"""SELECT kafka_sink.add_table('orders', 'more', '{{"topic": "{db.topic("more")}"}}');
               SELECT kafka_sink.emit('orders', '{db.topic("emitted")}', 'x'::text)""")
    original.flush()
    copy = new_db(extension=False)
    db.dump_into(copy)
    sink = copy.sink("orders")

    def set_brokers(brokers):
        copy.sql(f"""ALTER SERVER kafka OPTIONS (SET "bootstrap.servers" '{brokers}')""")

    set_brokers(f"127.0.0.1:{other}")
    assert "take_over" not in sink.health()["hint"]
    set_brokers(f"127.0.0.1:{other} , LocalHost:{spare}")
    assert_refused(sink, f"on broker localhost:{spare}")
    set_brokers(kafka.bootstrap)

    for name in ["topic", *names]:
        if name != "transactional.id":
            assert_refused(sink, "topic")
        sink.alter({name: copy.topic(name)})
    assert_refused(sink, db.topic("more"))
    copy.sql("SELECT kafka_sink.remove_table('orders', 'more')")
    assert_refused(sink, db.topic("emitted"))
    sink.alter({"topics.allowed": copy.topic("*")})
    for name, value in (options | {"topic": db.topic("orders")}).items():
        sink.alter({name: value})
        assert_refused(sink, value)
        sink.alter({name: copy.topic(name)})

    sink.resync()
    sink.flush()
    assert_same_rows(kafka.read_committed(copy.topic("topic")), copy.rows_as_json("orders"))
    assert not any("taken over" in entry["detail"] for entry in sink.view("history"))


def test_a_copy_takes_over_when_told_to(db, new_db, kafka):
    db.create_orders(rows=10)
    original = db.create_sink("orders")
    original.flush()
    copy = new_db(extension=False)
    db.dump_into(copy)
    original.drop()

    sink = copy.sink("orders")
    sink.resync(snapshot=False, take_over=True)
    copy.insert("orders", 5)
    sink.flush()
    assert_same_rows(kafka.read_committed(db.topic("orders")), copy.rows_as_json("orders"))
    [entry] = [entry for entry in sink.view("history") if "taken over" in entry["detail"]]
    assert db.topic("orders") in entry["detail"]
    sink.resync()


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
        assert_refused(copy.sink("dropped_unseen"), "Its progress topic shows")
        copy.sink("dropped_unseen").drop()
        server.reload({"kafka_sink.enabled": "on"})
        for name in names[:2]:
            copy.sink(name).wait_for_failure("restored from a disk snapshot")
        assert_refused(copy.sink("dropped"), "restored from a disk snapshot")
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


def test_disk_snapshot_leaves_an_idle_original_its_progress_topic(original, new_postgres, kafka):
    with undisturbed(original, kafka, [original.create_sink("orders", EXACTLY_ONCE)]):
        server = new_postgres({"kafka_sink.enabled": "off"}, snapshot_of=original.server)
        server.database(original.name).sink("orders").drop()
        wait_for(lambda: "left as it is: the sink last ran on another" in server.log.text())


def test_with_kafka_down_only_the_original_is_resynchronized(original, new_postgres, dead_ports):
    """It was altered while it was paused, so it remembers a topic that is no longer its own."""
    sink = original.create_paused_sink(
        "orders", {"bootstrap.servers": f"127.0.0.1:{dead_ports[0]}"}
    )
    sink.alter({"topic": "second"})
    copy = new_postgres(snapshot_of=original.server).database(original.name)
    original.server.restart()
    with ThreadPoolExecutor() as pool:
        resynced = pool.submit(sink.resync)
        assert_refused(copy.sink("orders"), "Kafka has not confirmed")
        resynced.result()


@pytest.mark.slow
def test_calling_off_an_upgrade_does_not_make_a_copy_the_original(
    original, new_postgres, kafka, closed_port
):
    sink = original.create_sink("orders")
    sink.flush()
    sink.pause_and_wait()
    sink.alter({"bootstrap.servers": closed_port})
    copy = new_postgres(snapshot_of=original.server).database(original.name)
    copy.sql("SELECT kafka_sink.prepare_upgrade()")
    copy.sql("SELECT kafka_sink.finish_upgrade()")
    assert_refused(copy.sink("orders"), "Kafka has not confirmed")


def test_home_markers_do_not_pile_up(db):
    directory = db.server.data / "pg_replslot"
    db.create_orders()
    first = db.create_sink("orders").slot_name
    marker = directory / f"{first}.home"

    # As a former primary has it, of a sink that was dropped while this server was a standby.
    stale = directory / f"{first}0.home"
    stale.write_text("0" + marker.read_text().lstrip("0123456789"))
    second = db.create_sink("orders", name="second").slot_name
    assert marker.exists()
    assert not stale.exists()

    db.sql("DROP EXTENSION kafka_sink")
    wait_for(lambda: not [*directory.glob(f"{first}*"), *directory.glob(f"{second}*")])


def test_disk_snapshot_that_starts_first_takes_over_with_no_duel(original, new_postgres, kafka):
    loser = original.create_sink("orders", EXACTLY_ONCE)
    loser.flush()
    copy = new_postgres(snapshot_of=original.server).database(original.name)
    with undisturbed(copy, kafka, [copy.sink("orders")]):
        original.insert("orders", 5)
        loser.wait_for_failure("another writer has taken over")
        loser.drop()
