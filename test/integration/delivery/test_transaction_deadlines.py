"""A Kafka transaction ends in time, whatever holds up the worker and however slow the link is."""

from contextlib import contextmanager

import pytest

from rig import EXACTLY_ONCE, assert_same_rows, wait_for
from torture.stop_points import StopPoints

SHORT_TIMEOUT = EXACTLY_ONCE | {"transaction.timeout.ms": 2000}


def assert_delivered_at_first_try(db, kafka, sink, table, timeout_s=60):
    sink.flush(timeout_s)
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json(table))
    assert sink.stats()["epochs_rolled_back"] == 0


def was_split(sink):
    return any("was split" in entry["detail"] for entry in sink.view("history"))


def create_moods(db):
    """To print a row of this table, a worker reads pg_enum. So a lock on that holds it up there."""
    db.sql("CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE moods (id int PRIMARY KEY, mood mood)")


@pytest.mark.parametrize(
    "options",
    [SHORT_TIMEOUT, pytest.param(EXACTLY_ONCE, marks=pytest.mark.slow)],
    ids=["short timeout", "default timeout"],
)
def test_rows_are_committed_while_the_worker_waits_for_a_lock(db, kafka, options):
    db.create_orders()
    create_moods(db)
    sink = db.create_sink("orders, moods", options | {"topic": db.topic("{table}")})
    sink.flush()
    sink.pause_and_wait()
    with db.connection.transaction():
        db.insert("orders", 2500)
        db.sql("INSERT INTO moods VALUES (1, 'calm')")

    with db.connect() as holder, holder.transaction():
        holder.execute("LOCK pg_enum")
        sink.resume()
        kafka.wait_for_messages(db.topic("orders"), 2000, timeout_s=59)
    sink.flush()
    assert_same_rows(kafka.read_committed(db.topic("orders")), db.rows_as_json("orders"))
    assert sink.stats()["epochs_rolled_back"] == 0
    assert was_split(sink)


@pytest.mark.parametrize("heard", [False, True], ids=["before", "after"])
def test_a_split_is_noted_if_the_worker_crashes_as_it_hears_of_it(new_postgres, kafka, heard):
    server = new_postgres(start=False)
    stop_points = StopPoints(server)
    server.start()
    db = server.create_database()
    db.create_orders()
    create_moods(db)
    sink = db.create_paused_sink("orders, moods", SHORT_TIMEOUT | {"topic": db.topic("{table}")})
    with db.connection.transaction():
        db.insert("orders", 2500)
        db.sql("INSERT INTO moods VALUES (1, 'calm')")
        db.insert("orders", 2500)
        db.sql("SAVEPOINT s; DELETE FROM orders; ROLLBACK TO s")

    point = "worker-after-confirm" if heard else "worker-before-confirm"
    stop_points.arm(point)
    with db.connect() as holder, holder.transaction():
        holder.execute("LOCK pg_enum")
        sink.resume()
        kafka.wait_for_messages(db.topic("orders"), 1)
    server.crash(wait_for(lambda: stop_points.caught(point)).pid)
    sink.flush()
    assert_same_rows(kafka.read_committed(db.topic("orders")), db.rows_as_json("orders"))
    assert was_split(sink)


def test_a_scan_does_not_pass_over_the_rest_of_a_split_transaction(db, kafka):
    db.create_orders()
    db.create_orders("old", rows=30_000)
    create_moods(db)
    options = SHORT_TIMEOUT | {"topic": db.topic("{table}"), "epoch.interval.ms": 1}
    with db.connection.transaction():
        sink = db.create_sink("orders, old, moods", options)
        sink.pause()
    with db.connection.transaction():
        db.insert("orders", 2500)
        db.sql("INSERT INTO moods VALUES (1, 'calm')")

    def restart_worker():
        db.sql("SELECT pg_terminate_backend(%s, 60000)", [sink.worker_pid])

    # Each worker gets stuck in the transaction.  The second first sends a part of the scan.
    with db.connect() as holder, holder.transaction():
        holder.execute("LOCK pg_enum")
        with db.connect() as blocker, blocker.transaction():
            blocker.execute("LOCK old")
            sink.resume()
            kafka.wait_for_messages(db.topic("orders"), 2000)
        restart_worker()
        kafka.wait_for_messages(db.topic("old"), 1)
        restart_worker()
    sink.flush()
    assert_same_rows(kafka.read_committed(db.topic("orders")), db.rows_as_json("orders"))
    assert len(kafka.read(db.topic("old"))) == 30_000


@pytest.mark.slow
def test_transaction_that_goes_on_in_another_table_is_delivered(db, kafka):
    db.create_orders()
    db.sql("CREATE TABLE other (id int)")
    sink = db.create_sink("orders", SHORT_TIMEOUT)
    with db.connection.transaction():
        db.insert("orders", 2000)
        db.sql("INSERT INTO other SELECT generate_series(1, 7000000)")
    assert_delivered_at_first_try(db, kafka, sink, "orders", timeout_s=180)


@contextmanager
def quota(kafka, client_id, bytes_per_second):
    def alter(*arguments):
        client = ("--entity-type", "clients", "--entity-name", client_id)
        kafka.run_tool("ConfigCommand", "--alter", *client, *arguments)

    alter("--add-config", f"producer_byte_rate={bytes_per_second}")
    try:
        yield
    finally:
        alter("--delete-config", "producer_byte_rate")


def fill(db, megabytes, rows_per_transaction):
    for first in range(0, megabytes * 1000, rows_per_transaction):
        db.sql(
            "INSERT INTO t SELECT g, repeat('p', 980) FROM generate_series(%s::int, %s::int) g",
            [first + 1, first + rows_per_transaction],
        )


def test_quota_slows_a_sink_down_and_health_says_so(db, kafka, topic):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, pad text)")
    with quota(kafka, topic, 100_000):
        sink = db.create_sink("t", EXACTLY_ONCE | {"client.id": topic})
        sink.pause()
        fill(db, 25, rows_per_transaction=250)
        sink.resume()
        status = sink.wait_until(records_written=bool, problem=bool)
        assert "throttl" in status["problem"]
        assert "producer_byte_rate" in status["hint"]
        assert (status["state"], status["needs_action"]) == ("streaming", False)
    assert_delivered_at_first_try(db, kafka, sink, "t")
    assert not was_split(sink)
    assert all(epoch["records"] % 250 == 0 for epoch in sink.view("epochs"))


@pytest.mark.slow
def test_quota_splits_no_small_transaction(db, kafka, topic):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, pad text)")
    with quota(kafka, topic, 100_000):
        sink = db.create_paused_sink("t", EXACTLY_ONCE | {"client.id": topic})
        fill(db, 8, rows_per_transaction=250)
        sink.resume()
        assert_delivered_at_first_try(db, kafka, sink, "t", timeout_s=240)
    assert not was_split(sink)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "megabytes"),
    [
        (EXACTLY_ONCE, 25),
        ({}, 8),
        (EXACTLY_ONCE | {"transaction.timeout.ms": 10_000}, 8),
    ],
    ids=["exactly-once", "at-least-once", "short timeout"],
)
@pytest.mark.parametrize("part", ["stream", "snapshot"])
def test_large_load_gets_through_a_quota(db, kafka, topic, options, megabytes, part):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, pad text)")
    with quota(kafka, topic, 100_000):
        if part == "snapshot":
            megabytes = 8
            fill(db, megabytes, rows_per_transaction=1000)
        sink = db.create_sink("t", options | {"client.id": topic})
        if part == "stream":
            fill(db, megabytes, rows_per_transaction=megabytes * 1000)
        sink.flush(timeout_s=600)
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("t"))
    assert sum(epoch["records"] > 0 for epoch in sink.view("epochs")) > 1

    # A broker can mute a client for as long as the short timeout.
    assert "transaction.timeout.ms" in options or sink.stats()["errors_total"] == 0
