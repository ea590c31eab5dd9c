"""What an at-least-once sink keeps in its progress topic, and how that exposes a disk snapshot."""

import time
from pathlib import Path

import pytest

from rig import GUARANTEES, assert_delivered, assert_same_rows, mirror, processes, wait_for
from rig.proxy import Proxy


def records(kafka, sink):
    return [message.json() for message in kafka.read(sink.progress_topic)]


def pass_idle_wal_in_an_outage(sink):
    """Restart the sink with no way to Kafka, and see its slot let go of WAL that has no rows."""
    db = sink.database
    sink.alter({"bootstrap.servers": f"127.0.0.1:{processes.free_port()}"})
    sink.wait_until(state="retrying")
    db.sql("CREATE TABLE other AS SELECT generate_series(1, 20000)")
    lsn = db.value("SELECT pg_current_wal_lsn()")
    query = "SELECT restart_lsn >= %s::pg_lsn FROM pg_replication_slots WHERE slot_name = %s"

    def has_let_go():
        db.sql("SELECT pg_current_xact_id()")
        db.sql("CHECKPOINT")
        return db.value(query, [lsn, sink.slot_name])

    wait_for(has_let_go)
    assert not sink.health()["healthy"]


def test_records_come_at_a_start_and_at_most_once_a_second(db, kafka):
    db.create_orders()
    sink = db.create_sink("orders")
    sink.flush()
    sink.flush()
    [first] = records(kafka, sink)

    def covers_last_insert():
        query = "SELECT %s::pg_lsn >= %s::pg_lsn"
        return db.value(query, [records(kafka, sink)[-1]["commit_lsn"], before_commit])

    started = time.monotonic()
    for count in range(1, 21):
        with db.connection.transaction():
            db.insert("orders")
            before_commit = db.value("SELECT pg_current_wal_insert_lsn()")
        sink.wait_until(records_written=count)
    wait_for(covers_last_insert)
    assert len(records(kafka, sink)) <= 2 + time.monotonic() - started

    for count, finish in enumerate([sink.flush, sink.pause_and_wait], 21):
        with db.connection.transaction():
            db.insert("orders")
            before_commit = db.value("SELECT pg_current_wal_insert_lsn()")
        sink.wait_until(records_written=count)
        finish()
        assert covers_last_insert()
    sink.resume()
    sink.flush()
    assert int(records(kafka, sink)[-1]["token"], 16) > int(first["token"], 16)


@pytest.mark.slow
def test_an_idle_sink_closes_the_client_for_its_records(db, kafka):
    db.create_orders()
    sink = db.create_sink("orders")
    sink.flush()
    writer_pid = sink.writer_pid

    def clients():
        names = [path.read_text() for path in Path(f"/proc/{writer_pid}/task").glob("*/comm")]
        return names.count("rdk:main\n")

    wait_for(lambda: clients() == 1, ignoring=(OSError,))
    db.insert("orders")
    sink.flush()
    assert len(records(kafka, sink)) > 1
    assert sink.writer_pid == writer_pid


def test_the_topic_may_be_lost_and_goes_with_the_sink(db, kafka):
    db.create_orders(rows=5)
    sink = db.create_sink("orders")
    sink.flush()
    sink.pause_and_wait()
    kafka.delete_topics(sink.progress_topic)
    sink.resume()
    db.insert("orders")
    assert_delivered(kafka, sink)
    assert records(kafka, sink)

    topic = sink.progress_topic
    sink.drop()
    wait_for(lambda: topic not in kafka.topics())


def test_a_disk_snapshot_stays_quiet_once_the_original_has_moved_on(new_postgres, kafka):
    db = new_postgres().create_database()
    db.create_orders(rows=10)
    sinks = [
        db.create_sink("orders", {"envelope": "upsert", "delivery.guarantee": value}, name=name)
        for name, value in zip(["plain", "exact"], GUARANTEES, strict=True)
    ]
    for sink in sinks:
        sink.flush()
    unstarted = db.create_paused_sink("orders", {"envelope": "upsert"})
    server = new_postgres({"kafka_sink.enabled": "off"}, snapshot_of=db.server)
    db.insert("orders", 10)
    unstarted.resume()
    sinks.append(unstarted)
    for sink in sinks:
        sink.flush()

    copy = server.database(db.name)
    copy.sql("DELETE FROM orders")
    copy.insert("orders", 1000)
    copy.sink(unstarted.name).resume()
    server.reload({"kafka_sink.enabled": "on"})
    for sink in sinks:
        status = copy.sink(sink.name).wait_for_failure("restored from a disk snapshot")
        assert f"resync('{sink.name}', take_over => true)" in status["hint"]
        assert len(kafka.read(sink.topic)) == 20

    # The verdict outlasts its evidence.
    topic = sinks[0].progress_topic
    sinks[0].drop()
    wait_for(lambda: topic not in kafka.topics())
    sink = copy.sink("plain")
    sink.resume()
    assert "disk snapshot" in copy.error("SELECT kafka_sink.flush('plain')").message_primary
    assert len(kafka.read(sink.topic)) == 20


def test_of_two_live_writers_one_stops_and_the_other_repairs(new_postgres, kafka):
    db = new_postgres().create_database()
    db.create_orders(rows=10)
    loser = db.create_sink("orders", {"envelope": "upsert"})
    loser.flush()
    copy = new_postgres(snapshot_of=db.server).database(db.name)
    winner = copy.sink("orders")
    winner.flush()

    db.insert("orders", 5)
    loser.wait_for_failure("another writer has taken over")
    copy.sql("DELETE FROM orders WHERE id = 1")
    winner.flush()
    assert_same_rows(mirror.fold(kafka, winner.topic).values(), copy.rows_as_json("orders"))
    assert winner.health()["healthy"]


def test_an_idle_sink_that_restarts_in_an_outage_keeps_no_wal(db, kafka):
    db.create_orders(rows=5)
    sink = db.create_sink("orders")
    sink.flush()
    pass_idle_wal_in_an_outage(sink)
    db.insert("orders", 5)
    sink.alter({"bootstrap.servers": kafka.bootstrap})
    assert_delivered(kafka, sink)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [0, 5])
def test_such_a_sink_goes_on_by_itself_after_the_outage(db, new_kafka, rows):
    port = processes.free_port()
    with Proxy([port]) as proxy:
        cluster = new_kafka(ports=[port], advertised_ports=proxy.ports)
        db.create_orders(rows=5)
        sink = db.create_sink("orders", {"bootstrap.servers": cluster.bootstrap})
        sink.flush()
        with proxy.outage():
            sink.resume()
            lsn = db.value("SELECT pg_logical_emit_message(true, 'test', '')")
            query = """SELECT confirmed_flush_lsn >= %s::pg_lsn FROM pg_replication_slots
                       WHERE slot_name = %s"""
            wait_for(lambda: db.value(query, [lsn, sink.slot_name]))
            sink.wait_until(state="retrying")
            db.insert("orders", rows)
        sink.wait_until(state="streaming")
        assert_delivered(cluster, sink)


@pytest.mark.slow
def test_a_disk_snapshot_is_known_after_its_slot_has_moved_in_an_outage(new_postgres, kafka):
    db = new_postgres().create_database()
    db.create_orders(rows=10)
    original = db.create_sink("orders")
    original.flush()
    server = new_postgres({"kafka_sink.enabled": "off"}, snapshot_of=db.server)
    db.insert("orders", 100)
    original.flush()

    sink = server.database(db.name).sink("orders")
    sink.pause()
    sink.alter({"bootstrap.servers": f"127.0.0.1:{processes.free_port()}"})
    server.reload({"kafka_sink.enabled": "on"})
    sink.resume()
    pass_idle_wal_in_an_outage(sink)
    sink.database.insert("orders")
    server.restart()
    sink = server.database(db.name).sink("orders")
    sink.alter({"bootstrap.servers": kafka.bootstrap})
    sink.wait_for_failure("restored from a disk snapshot")
    assert len(kafka.read(sink.topic)) == 110
