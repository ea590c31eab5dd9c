"""The event envelopes send a table that has no key with a null key."""

import pytest

TABLE = "CREATE TABLE t (n int, note text); ALTER TABLE t REPLICA IDENTITY FULL"


@pytest.mark.parametrize(
    ("envelope", "format_name"),
    [
        ("flat", "json"),
        ("flat", "avro"),
        ("flat", "protobuf"),
        ("change-event", "json"),
        ("change-event", "avro"),
    ],
)
def test_changes_have_a_null_key_and_stay_in_order(db, kafka, registry, envelope, format_name):
    db.sql(f"{TABLE}; INSERT INTO t VALUES (1, 'a')")
    options = registry.options(format_name) | {"envelope": envelope, "topic.partitions": 3}
    sink = db.create_sink("t", options)
    for statement in ["", "INSERT INTO t VALUES (2)", "UPDATE t SET n = 3 WHERE n = 1"]:
        db.sql(statement)
        sink.flush()
    assert db.rows("SELECT DISTINCT key, partition FROM kafka_sink.preview('t')") == [(None, 0)]
    db.sql("DELETE FROM t WHERE n = 2")
    sink.flush()

    messages = kafka.read(sink.topic)
    assert [(m.key, m.partition) for m in messages] == [(None, 0)] * 4
    assert all("trace_id" in dict(m.headers) for m in messages)
    values = [m.json() if format_name == "json" else registry.decode(m.value) for m in messages]
    if envelope == "change-event":
        rows = [[v[row] and v[row]["n"] for row in ("before", "after")] for v in values]
        assert rows == [[None, 1], [None, 2], [1, 3], [2, None]]
    else:
        assert [v.n if format_name == "protobuf" else v["n"] for v in values] == [1, 2, 3, 2]
    assert [row["key"] for row in sink.peek()] == [None] * 4
    assert sink.topic + "-key" not in registry.subjects()
    assert "nothing to verify" in db.error("SELECT kafka_sink.verify('t')").message_primary


@pytest.mark.parametrize("envelope", ["change-event", "debezium"])
def test_dead_letters_are_replayed_with_their_old_rows(db, kafka, envelope):
    db.sql(TABLE)
    options = {"on.error": "dead-letter", "message.max.bytes": 1500, "topic.partitions": 1}
    sink = db.create_sink("t", options | {"envelope": envelope})
    db.sql("INSERT INTO t VALUES (1, repeat('x', 1600)); UPDATE t SET n = 2; DELETE FROM t")
    assert len(sink.dead_letters()) == 3

    sink.alter({"message.max.bytes": None})
    assert db.value("SELECT kafka_sink.replay_dead_letters('t')") == 3
    sink.flush()
    first, second = ({"n": n, "note": "x" * 1600} for n in (1, 2))
    sent = [(v["before"], v["after"]) for v in kafka.read_committed(sink.topic) if v]
    assert sent == [(None, first), (first, second), (second, None)]
