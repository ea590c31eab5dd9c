"""With "flat.sequence", a field of each message sorts a key's changes."""

import pytest

OPTIONS = {"envelope": "flat", "topic.partitions": 1, "key.format": "text"}


@pytest.mark.parametrize("format_name", ["json", "avro", "protobuf"])
def test_it_rises_through_transactions_and_snapshots(db, kafka, registry, format_name):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)")
    options = OPTIONS | {"flat.sequence": True, "headers.metadata": True}
    sink = db.create_sink("t", registry.options(format_name) | options)
    for statements in [
        "",
        "UPDATE t SET n = 1; UPDATE t SET id = 2; UPDATE t SET id = 1; UPDATE t SET n = 2",
        "SELECT kafka_sink.snapshot('t')",
        "UPDATE t SET n = 3",
        "SELECT kafka_sink.resync('t')",
    ]:
        db.sql(statements)
        sink.flush()

    def sequence(message):
        value = message.json() if format_name == "json" else registry.decode(message.value)
        return getattr(value, "__sequence") if format_name == "protobuf" else value["__sequence"]

    messages = kafka.read(sink.topic)
    assert b"".join(dict(m.headers)["__op"] for m in messages) == b"rudcdcurur"
    sequences = [sequence(m) for m in messages]
    assert sequences == sorted(set(sequences))
    assert sequences[1:7] == [dict(m.headers)["__event_id"].decode() for m in messages[1:7]]
    assert sink.verify() == [(0, 0, 0)]


def test_without_it_the_name_is_free_for_a_column(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, __sequence int); INSERT INTO t VALUES (1, 7)")
    sink = db.create_sink("t", OPTIONS)
    sink.flush()
    (value,) = kafka.read_committed(sink.topic)
    assert list(value) == ["id", "__sequence", "__op", "__source_ts_ms", "__deleted"]
    assert value["__sequence"] == 7

    alter = """SELECT kafka_sink.alter_sink('t', '{"flat.sequence": true, "envelope": "upsert"}')"""
    assert 'needs envelope "flat"' in db.error(alter).message_primary
