"""A replay or a repair sends each row once, and a replayed dead letter lets go of its contents."""

import re

import pytest

from rig import GUARANTEES, storage, wait_for
from rig.mirror import fold

SMALL_MESSAGES = {"envelope": "upsert", "on.error": "dead-letter", "message.max.bytes": 1000}
REPLAY = "SELECT kafka_sink.replay_dead_letters('s')"
CONTENTS = """
    SELECT status, num_nonnulls(value, new_row) > 0 FROM kafka_sink_internal.dead_letter ORDER BY id
"""


def add_large_rows(db, table, count):
    db.sql(f"INSERT INTO {table} (note) SELECT repeat('x', 1500) FROM generate_series(1, {count})")


def test_contents_go_once_kafka_has_the_replay_and_no_sooner(db, kafka):
    db.create_orders()
    sink = db.create_sink("orders", SMALL_MESSAGES, name="s")
    add_large_rows(db, "orders", 2)
    db.sql("INSERT INTO orders (note) VALUES (repeat('x', 9000))")
    db.sql("UPDATE orders SET note = 'short' WHERE id = 2")
    sink.flush()

    sink.alter({"message.max.bytes": 5000})
    db.sql(REPLAY)
    expected = [("replayed", False), ("superseded", True), ("open", True)]
    wait_for(lambda: db.rows(CONTENTS) == expected, lambda: str(db.rows(CONTENTS)), timeout_s=10)

    sink.alter({"message.max.bytes": None})
    storage.edit(
        db, "dead_letter", "UPDATE {} SET failed_at = now() - interval '31 days' WHERE id = 1"
    )
    db.sql(REPLAY)
    db.sql("SELECT kafka_sink.discard_dead_letters('s')")
    expected = [("superseded", False), ("replayed", False)]
    wait_for(lambda: db.rows(CONTENTS) == expected, lambda: str(db.rows(CONTENTS)), timeout_s=10)
    assert sorted(row["id"] for row in kafka.read_committed(sink.topic)) == [1, 2, 3]


@pytest.mark.parametrize("guarantee", GUARANTEES)
def test_an_interrupted_repair_keeps_its_event_ids(db, kafka, guarantee):
    db.create_orders(rows=4)
    db.sql("UPDATE orders SET note = repeat('x', 1500) WHERE id = 3")
    options = {"on.error": None, "snapshot": "never", "delivery.guarantee": guarantee}
    sink = db.create_sink("orders", SMALL_MESSAGES | options, name="s")
    db.insert("orders")
    sink.flush()

    def offered_skip():
        return re.search(r"SELECT kafka_sink.skip.*", sink.wait_for_failure("(id)=(3)")["hint"])[0]

    db.sql("SELECT kafka_sink.verify('s', repair => true)")
    skip = offered_skip()
    db.sql("DELETE FROM orders WHERE id IN (1, 2, 4)")
    sink.resume()
    assert offered_skip() == skip

    db.sql(skip)
    sink.flush()
    assert list(fold(kafka, sink.topic)) == [b"5"]
    assert db.value("SELECT count(*) FROM kafka_sink.dead_letters") == 1


def test_a_replay_that_is_cut_short_goes_on_where_it_was(db, kafka):
    db.create_orders("first")
    db.create_orders("second")
    options = {"topic": db.topic("{table}"), "delivery.guarantee": "exactly-once"}
    options |= {"transaction.timeout.ms": 2000}
    sink = db.create_sink("first, second", SMALL_MESSAGES | options, name="s")
    add_large_rows(db, "first", 3)
    add_large_rows(db, "second", 3)
    sink.flush()
    sink.alter({"message.max.bytes": None})
    sink.pause()
    sink.wait_until(worker_pid=None)
    db.sql(REPLAY)

    with db.connect() as locker, locker.transaction():
        locker.execute("LOCK second")
        sink.resume()
        kafka.wait_for_messages(db.topic("first"), 3)
        sink.kill_writer()
    sink.flush()

    for table in "first", "second":
        assert sorted(row["id"] for row in kafka.read_committed(db.topic(table))) == [1, 2, 3]


def test_an_update_that_is_not_sent_supersedes_no_dead_letter(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
    options = {"envelope": "debezium", "skipped.operations": "u", "on.error": "dead-letter"}
    sink = db.create_sink("t", options | {"message.max.bytes": 10000})
    db.sql("INSERT INTO t VALUES (1, repeat('x', 20000)); UPDATE t SET v = 'small'")
    sink.flush()
    db.sql("SELECT kafka_sink.replay_dead_letters('t')")
    assert [dead_letter["status"] for dead_letter in sink.dead_letters()] == ["open"]
