"""While DDL makes many dead catalog rows, a sink's slot does not keep them for 15 s at a time."""

import time

import pytest

from rig import EXACTLY_ONCE, assert_delivered, wait_for

CHURN = "BEGIN; CREATE TEMP TABLE scratch (n int); DROP TABLE scratch; COMMIT;" * 40


def start_sink(db):
    db.sql("CREATE TABLE own (id int)")
    sink = db.create_sink("own")
    sink.flush()
    return sink


def churn(db, sink, is_done):
    """Until `is_done` accepts how often the slot has moved on, which this returns."""
    query = "SELECT catalog_xmin::text FROM pg_replication_slots WHERE slot_name = %s"
    horizons = set()

    def step():
        horizons.add(db.value(query, [sink.slot_name]))
        db.sql(CHURN)
        return is_done(len(horizons) - 1)

    wait_for(step, lambda: f"more horizons than {horizons}", timeout_s=28)
    return len(horizons) - 1


def test_slot_lets_go_of_dead_catalog_rows_and_sends_what_was_open(new_postgres, kafka):
    db = new_postgres().create_database()
    sink = start_sink(db)

    # The server's own records would take 150 s.
    churn(db, sink, lambda moves: moves >= 10)
    with db.connect() as session, session.transaction():
        session.execute("INSERT INTO own VALUES (1)")
        for _ in range(5):
            db.sql(CHURN)
            sink.flush()
        sink.pause_and_wait()
        sink.resume()
    sink.flush()
    assert kafka.read_ids(sink.topic) == [1]


def test_slot_lets_go_of_dead_catalog_rows_with_no_statistics(new_postgres):
    db = new_postgres({"track_counts": "off", "autovacuum": "off"}).create_database()
    assert churn(db, start_sink(db), lambda moves: moves >= 10) >= 10


@pytest.mark.parametrize(
    "hold",
    [
        "SELECT pg_create_logical_replication_slot('unread', 'pgoutput')",
        "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1",
    ],
    ids=["slot", "snapshot"],
)
def test_records_get_rarer_while_something_else_keeps_the_rows(new_postgres, hold):
    db = new_postgres().create_database()
    sink = start_sink(db)
    with db.connect() as session:
        session.execute(hold)
        ends_at = time.monotonic() + 4

        # The pauses double from 100 ms, so 4 s have room for seven records and the server's.
        assert 1 <= churn(db, sink, lambda moves: moves > 0 and time.monotonic() > ends_at) <= 9


def test_promoted_standby_goes_on_from_a_slot_that_moved_often(new_postgres, kafka):
    db = new_postgres().create_database()
    db.create_orders(rows=10)
    standby = new_postgres(standby_of=db.server)
    sink = db.create_sink("orders", EXACTLY_ONCE)
    sink.wait_until(failover_ready=True)
    with db.inserting("orders"):
        churn(db, sink, lambda moves: moves >= 10)
        sink.pause_and_wait()
        db.sql("ALTER TABLE orders ALTER note SET DEFAULT 'new'")
        db.sql(CHURN)
        db.sql("VACUUM")
    db.server.stop()
    standby.promote()

    sink = standby.database(db.name).sink(sink.name)
    sink.resume()
    assert_delivered(kafka, sink)
    churn(sink.database, sink, lambda moves: moves >= 10)
