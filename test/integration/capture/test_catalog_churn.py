"""While DDL makes many dead catalog rows, a sink's slot does not keep them for 15 s at a time."""

import time

from rig import wait_for

CHURN = "BEGIN; CREATE TEMP TABLE scratch (n int); DROP TABLE scratch; COMMIT;" * 40


def start_sink(db):
    db.sql("CREATE TABLE own (id int)")
    sink = db.create_sink("own")
    sink.flush()
    return sink


def churn_until_slot_has_moved(db, sink, times):
    """The server's own records would move it twice in this time at most."""
    query = "SELECT catalog_xmin::text FROM pg_replication_slots WHERE slot_name = %s"
    horizons = set()

    def has_moved():
        horizons.add(db.value(query, [sink.slot_name]))
        db.sql(CHURN)
        return len(horizons) > times

    wait_for(has_moved, lambda: f"more horizons than {horizons}", timeout_s=28)


def test_slot_lets_go_of_dead_catalog_rows_and_sends_what_was_open(new_postgres, kafka):
    db = new_postgres().create_database()
    sink = start_sink(db)
    churn_until_slot_has_moved(db, sink, 10)
    with db.connect() as session, session.transaction():
        session.execute("INSERT INTO own VALUES (1)")
        for _ in range(5):
            db.sql(CHURN)
            sink.flush()
        sink.pause_and_wait()
        sink.resume()
    sink.flush()
    assert kafka.read_ids(sink.topic) == [1]


def test_records_get_rarer_while_another_slot_keeps_the_rows(new_postgres):
    db = new_postgres().create_database()
    db.sql("SELECT pg_create_logical_replication_slot('unread', 'pgoutput')")
    sink = start_sink(db)
    started_at = time.monotonic()
    churn_until_slot_has_moved(db, sink, 7)

    # The pauses double from 100 ms. Two of the moves may be the server's own doing.
    assert time.monotonic() - started_at > 0.1 + 0.2 + 0.4 + 0.8
