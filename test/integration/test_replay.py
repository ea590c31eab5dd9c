"""A replay sends each dead letter once, and then lets go of its contents."""

from rig import wait_for

SMALL_MESSAGES = {"envelope": "upsert", "on.error": "dead-letter", "message.max.bytes": 1000}
REPLAY = "SELECT kafka_sink.replay_dead_letters('s')"
CONTENTS = """
    SELECT status, num_nonnulls(value, new_row) > 0 FROM kafka_sink.dead_letter ORDER BY id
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
    db.sql("UPDATE kafka_sink.dead_letter SET failed_at = now() - interval '31 days' WHERE id = 1")
    db.sql(REPLAY)
    db.sql("SELECT kafka_sink.discard_dead_letters('s')")
    expected = [("superseded", False), ("replayed", False)]
    wait_for(lambda: db.rows(CONTENTS) == expected, lambda: str(db.rows(CONTENTS)), timeout_s=10)
    assert sorted(row["id"] for row in kafka.read_committed(sink.topic)) == [1, 2, 3]
