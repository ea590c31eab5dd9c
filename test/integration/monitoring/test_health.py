"""`health` says so when a sink gets no further, and what to do about it."""

import os
import re
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from rig import Installation, assert_delivered, assert_same_rows, processes, wait_for


def metric(db, name):
    text = db.value("SELECT kafka_sink.metrics()")
    return float(re.search(rf"^kafka_sink_{name}{{.*}} (\S+)$", text, re.MULTILINE)[1])


def assert_waits_for_lock(db, sink, holder, table):
    status = sink.wait_until(problem=lambda problem: "lock" in (problem or ""))
    assert f"{table}, behind process {holder.info.backend_pid}" in status["problem"]
    assert f"pg_terminate_backend({holder.info.backend_pid})" in status["hint"]
    assert not status["healthy"]
    assert metric(db, "lock_wait_seconds") >= 2


def assert_recovers(db, kafka, sink, table):
    sink.flush()
    sink.wait_until(healthy=True, needs_action=False)
    assert metric(db, "lock_wait_seconds") == 0
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json(table))


def test_worker_in_the_queue_for_a_lock(db, kafka):
    db.sql("CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t (id int PRIMARY KEY, mood mood)")
    sink = db.create_sink("t")
    sink.pause_and_wait()
    db.sql("INSERT INTO t VALUES (1, 'calm')")
    with db.connect() as holder, holder.transaction():
        holder.execute("LOCK pg_enum")
        sink.resume()
        assert_waits_for_lock(db, sink, holder, "pg_enum")
    assert_recovers(db, kafka, sink, "t")


def test_scan_of_a_locked_table(db, kafka):
    db.create_orders(rows=1000)
    sink = db.create_sink("orders", {"snapshot.rows.per.second": 10})
    sink.wait_until(records_written=bool)
    with db.connect() as holder, holder.transaction():
        holder.execute("LOCK orders")
        assert_waits_for_lock(db, sink, holder, "orders")
        assert metric(db, "vacuum_held_seconds") >= 2
    sink.alter({"snapshot.rows.per.second": 0})
    assert_recovers(db, kafka, sink, "orders")
    wait_for(lambda: metric(db, "vacuum_held_seconds") == 0)


def test_error_that_keeps_coming_back_needs_action(db, kafka):
    db.create_orders()
    sink = db.create_sink("orders")
    sink.flush()
    writer = sink.writer_pid
    db.sql(f"""
        CREATE FUNCTION refuse(bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
            IF pg_backend_pid() <> {db.connection.info.backend_pid} THEN
                RAISE EXCEPTION 'no room' USING ERRCODE = 'disk_full';
            END IF;
            RETURN $1;
        END$$;
        CREATE INDEX refuse ON kafka_sink_internal.sink_state (refuse(next_epoch))""")
    # The worker may have met the error already, and then it has ended its writer.
    with suppress(FileNotFoundError, ProcessLookupError):
        db.server.send_signal(writer, signal.SIGKILL)
    db.insert("orders", 10)
    status = sink.wait_until(needs_action=True, timeout_s=20)
    assert (status["state"], status["problem"]) == ("retrying", "no room")
    assert "Mend the cause" in status["hint"]
    assert metric(db, "needs_action") == 1

    db.sql("DROP INDEX kafka_sink_internal.refuse")
    assert_recovers(db, kafka, sink, "orders")


@pytest.mark.slow
def test_broker_that_stays_away_needs_action(db):
    db.create_orders()
    address = f"{processes.LOOPBACK}:{processes.free_port()}"
    sink = db.create_sink("orders", {"bootstrap.servers": address})
    assert not sink.wait_until(state="retrying")["needs_action"]
    assert "bootstrap.servers" in sink.wait_until(needs_action=True, timeout_s=90)["hint"]


def test_build_that_waits_for_a_restart_needs_action(new_postgres, kafka, scratch, topic):
    own = Installation(scratch / topic, release=os.environ.get("KAFKA_SINK_TEST_RELEASE"))
    db = new_postgres(installation=own).create_database()
    db.create_orders()
    sink = db.create_sink("orders")
    sink.wait_until(healthy=True)

    control = Path(own.run("pg_config", "--sharedir").strip()) / "extension/kafka_sink.control"
    later = re.sub("default_version.*", "default_version = '99.0.0'", control.read_text())
    control.unlink()
    control.write_text(later)
    health = sink.health()
    assert health["needs_action"]
    assert "99.0.0 is installed" in health["problem"]
    assert "Restart the server" in health["hint"]
    db.insert("orders")
    assert_delivered(kafka, sink)


@pytest.mark.slow
def test_pause_of_the_whole_machine_replaces_no_writer(db):
    db.create_orders()
    sink = db.create_sink("orders")
    sink.flush()
    worker, writer = sink.worker_pid, sink.writer_pid
    for pid in (writer, worker):
        db.server.send_signal(pid, signal.SIGSTOP)
    try:
        sink.wait_until(problem="the sink's worker has stopped reporting")
        db.server.send_signal(worker, signal.SIGCONT)
        sink.wait_until(problem=lambda problem: "reporting" not in (problem or ""))
        assert sink.health()["writer_pid"] == writer
    finally:
        db.server.send_signal(writer, signal.SIGCONT)
    sink.flush()
    assert sink.health()["restarts"] == 0
