"""A row past the limit is a bad record at once, and one below it is sent if Kafka can take it."""

import json
import re
from pathlib import Path

import pytest

from rig import assert_same_rows, mirror

CODECS = ["gzip", "snappy", "lz4", "zstd"]
DEAD_LETTERS = {"on.error": "dead-letter", "topic.partitions": 1}
SMALL_LIMIT = {"row.max.bytes": "100kB"}
LARGE = "repeat('x', 200000)"

# Eight bytes as it is stored, and 131,072 digits as text.
LONG_NUMBER = "1e131071"


def noise(size_bytes):
    """Hexadecimal digits, which no codec shrinks to less than half."""
    return f"(SELECT string_agg(md5(g::text), '') FROM generate_series(1, {size_bytes // 32}) g)"


def replay(sink):
    sink.database.sql("SELECT kafka_sink.replay_dead_letters(%s)", [sink.name])
    return [letter["status"] for letter in sink.dead_letters()]


def peak_mb(pid):
    """The most that a process has ever had resident, shared memory included."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def test_a_row_past_the_default_limit_stops_the_sink_until_it_is_skipped(db, kafka):
    method = db.server.installation.compression
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY, body text COMPRESSION {method}, title text)")
    sink = db.create_sink("t", {"topic.partitions": 1, "delivery.guarantee": "exactly-once"})
    db.sql("INSERT INTO t VALUES (1, '', ''), (2, repeat('12345', 30000000), 'b'), (3, '', '')")
    health = sink.wait_for_failure('row with key (id)=(2) of table "public.t"')
    assert 'Column "body" takes it past the limit of 67108864 bytes' in health["problem"]
    assert '"row.max.bytes"' in health["hint"]

    db.sql(re.search(r"SELECT kafka_sink.skip.*", health["hint"])[0])
    [letter] = sink.dead_letters()
    assert letter["error_type"] == "CONSTRAINT_VIOLATION"
    assert json.loads(letter["value"]) == {"id": 2, "title": "b"}
    assert kafka.read_ids(sink.topic) == [1, 3]

    # Nor is the value read for an update that leaves it alone.
    sink.alter({"envelope": "upsert", **DEAD_LETTERS})
    db.sql("UPDATE t SET title = 'c' WHERE id = 2")
    assert len(sink.dead_letters()) == 2
    assert max(peak_mb(sink.worker_pid), peak_mb(sink.writer_pid)) < 100


def test_the_limit_is_on_the_whole_row_and_can_be_raised(db, kafka):
    db.sql("CREATE TABLE t (a text, b bytea, id text PRIMARY KEY)")
    sink = db.create_sink("t", {"topic.partitions": 1, "row.max.bytes": 10000})
    insert = "INSERT INTO t VALUES (repeat('a', 5000), repeat('b', 4999)::bytea, %s)"
    db.sql(insert, ["1"])
    sink.flush()
    db.sql(insert, ["22"])
    sink.wait_for_failure("(id)=(22)")

    sink.alter({"row.max.bytes": 10001})
    sink.resume()
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("t")


@pytest.mark.parametrize("options", [{}, {"format": "csv"}], ids=["json", "csv"])
def test_a_small_value_that_prints_as_gigabytes_is_a_bad_record(db, kafka, options):
    numbers = f"array_fill({LONG_NUMBER}, '{{10000}}')"
    values = {
        "j jsonb": f"('[' || repeat('{LONG_NUMBER},', 10000) || '0]')::jsonb",
        "a numeric[]": numbers,
        "c wrapper": f"ROW(1, {numbers})",
    }
    db.sql("CREATE TYPE wrapper AS (n int, numbers numeric[])")
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(values)})")
    sink = db.create_sink("t", DEAD_LETTERS | options)
    names = [column.split()[0] for column in values]
    for n, (name, value) in enumerate(zip(names, values.values(), strict=True)):
        db.sql(f"INSERT INTO t (id, {name}) VALUES ({n}, {value})")
    db.sql("INSERT INTO t (id) VALUES (9)")

    errors = [letter["error"] for letter in sink.dead_letters()]
    assert [re.search(r'Column "(\w)"', error)[1] for error in errors] == names
    assert len(kafka.read(sink.topic)) == 1
    assert max(peak_mb(sink.worker_pid), peak_mb(sink.writer_pid)) < 100


@pytest.mark.slow
def test_a_value_that_turns_out_to_print_as_over_a_gigabyte_is_a_bad_record(db, kafka):
    method = db.server.installation.compression
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY, j jsonb COMPRESSION {method})")
    sink = db.create_sink("t", DEAD_LETTERS | {"row.max.bytes": "256MB"})
    db.sql("INSERT INTO t VALUES (1, to_jsonb(repeat(E'\\001', 200000000))), (2, '2')")
    sink.flush(600)
    assert ['Column "j"' in letter["error"] for letter in sink.dead_letters()] == [True]
    assert kafka.read_ids(sink.topic) == [2]


def test_the_rows_beside_a_large_nested_value_stay_whole(db, kafka):
    db.sql("""
        CREATE TYPE item AS (n int, tags text[], note text);
        CREATE TABLE t (id int PRIMARY KEY, items item[], last text)
    """)
    sink = db.create_sink("t", DEAD_LETTERS | SMALL_LIMIT)
    # Such a value is small where it is stored, so it is found out only halfway through.
    db.sql(f"""
        ALTER TYPE item ADD ATTRIBUTE amount numeric;
        INSERT INTO t SELECT g, ARRAY[
            [NULL, ROW(g, '{{{{a,NULL}},{{c,d}}}}', NULL, 1)::item],
            [ROW(NULL, '{{e}}', 'f', CASE WHEN g % 3 = 0 THEN {LONG_NUMBER} END)::item, NULL]
        ], 'end' FROM generate_series(1, 30) g
    """)
    kept = [json.loads(letter["value"]) for letter in sink.dead_letters()]
    assert kept == [{"id": n, "last": "end"} for n in range(3, 31, 3)]
    db.sql("DELETE FROM t WHERE id % 3 = 0")
    assert kafka.read_committed(sink.topic) == db.rows_as_json("t")


@pytest.mark.parametrize(
    "envelope",
    [
        "append",
        "upsert",
        pytest.param("debezium", marks=pytest.mark.slow),
        pytest.param("change-event", marks=pytest.mark.slow),
        "flat",
    ],
)
def test_no_envelope_sends_a_large_row_without_its_value(db, kafka, registry, envelope):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, body text)")
    db.sql(f"INSERT INTO t VALUES (1, {LARGE}), (2, 'small')")
    dlq = {"envelope": envelope, "dlq.topic": db.topic("dlq")}
    sink = db.create_sink("t", registry.options() | DEAD_LETTERS | SMALL_LIMIT | dlq)
    db.sql(f"INSERT INTO t VALUES (3, {LARGE}), (4, 'small')")
    assert sorted(json.loads(letter["value"])["id"] for letter in sink.dead_letters()) == [1, 3]
    assert len(kafka.read(sink.topic)) == len(kafka.read(db.topic("dlq"))) == 2

    assert replay(sink) == ["open"] * 2
    assert len(kafka.read(sink.topic)) == 2
    sink.alter({"row.max.bytes": None})
    if envelope == "append":
        # Its dead letter is all there is to go by.
        assert replay(sink) == ["open"] * 2
        sink.alter({"columns.exclude": "body"})
    assert replay(sink) == ["replayed"] * 2
    sizes = [len(message.value) > 200000 for message in kafka.read(sink.topic)]
    assert sizes == [False] * 2 + [envelope != "append"] * 2


def test_a_large_old_row_is_bad_only_where_it_is_sent(db, kafka):
    db.sql("CREATE TABLE t (body text, id int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY FULL")
    upsert, debezium = (
        db.create_sink("t", DEAD_LETTERS | {"envelope": name}, name=name)
        for name in ("upsert", "debezium")
    )
    db.sql(f"INSERT INTO t SELECT {LARGE}, generate_series(1, 3)")
    for sink in (upsert, debezium):
        sink.flush()
        sink.alter(SMALL_LIMIT)
    db.sql("""
        DELETE FROM t WHERE id = 1;
        UPDATE t SET body = 'small' WHERE id = 2;
        UPDATE t SET body = 'moved', id = 4 WHERE id = 3
    """)
    assert upsert.dead_letters() == []
    assert_same_rows(mirror.fold(kafka, upsert.topic).values(), db.rows_as_json("t"))

    errors = [letter["error"] for letter in debezium.dead_letters()]
    assert ["the old row is too large" in error for error in errors] == [True] * 3
    assert replay(debezium) == ["replayed"] * 3
    events = mirror.fold(kafka, debezium.topic).values()
    assert_same_rows([event["after"] for event in events], db.rows_as_json("t"))


def test_verify_and_preview_get_past_a_bad_record(db, kafka, registry):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, body text, n numeric(9, 2))")
    sink = db.create_sink(
        "t", registry.options() | DEAD_LETTERS | SMALL_LIMIT | {"envelope": "upsert"}
    )
    db.sql("INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)")
    db.sql(f"UPDATE t SET body = {LARGE} WHERE id = 2")
    db.sql(f"INSERT INTO t VALUES (3, {LARGE}, 3), (4, 'd', 'NaN')")

    verify = "SELECT missing, stale, orphaned FROM kafka_sink.verify('t', repair => true)"
    assert db.rows(verify) == [(2, 1, 0)]
    assert "(id)=(2)" in db.notices[-1]
    sink.flush()
    assert [registry.decode(m.value)["body"] for m in kafka.read(sink.topic)] == ["a", "b"]

    db.notices.clear()
    assert len(db.rows("SELECT * FROM kafka_sink.preview('t')")) == 1
    assert [re.search(r"\(id\)=\((\d)\)", notice)[1] for notice in db.notices] == ["2", "3", "4"]
    sink.alter({"on.error": "stop"})
    assert "too large" in db.error("SELECT kafka_sink.preview('t')").message_primary


def test_emit_refuses_a_message_past_the_limit_before_it_is_printed(db, topic):
    db.create_sink(None, {"message.max.bytes": 1000000000}, name="t")
    for value in [
        "repeat('12345', 14000000)",
        f"('[' || repeat('{LONG_NUMBER},', 10000) || '0]')::jsonb",
    ]:
        error = db.error(f"SELECT kafka_sink.emit('t', %s, {value})", [topic])
        assert (error.sqlstate, '"row.max.bytes"' in (error.message_hint or "")) == ("54000", True)


@pytest.mark.parametrize(
    "codec",
    [codec if codec == "zstd" else pytest.param(codec, marks=pytest.mark.slow) for codec in CODECS],
)
def test_a_row_that_compresses_to_the_topics_limit_is_sent(db, kafka, codec):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, body text)")
    sink = db.create_sink("t", DEAD_LETTERS | {"compression.type": codec})
    db.sql(f"""
        INSERT INTO t VALUES (1, 'a'), (2, repeat('long', 400000)), (3, 'c'), (4, {noise(2500000)}),
                             (5, {noise(800000)} || repeat('long', 400000)), (6, 'f')
    """)
    [letter] = sink.dead_letters()
    assert "(id)=(4)" in letter["error"]
    assert f"even with {codec}" in letter["error"]
    assert kafka.read_committed(sink.topic) == [r for r in db.rows_as_json("t") if r["id"] != 4]
    assert sink.stats()["errors_total"] == 0


@pytest.mark.parametrize(("stored_as", "is_sent"), [("uncompressed", False), ("snappy", True)])
def test_a_topic_that_compresses_in_its_own_way_has_the_last_word(db, kafka, stored_as, is_sent):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, body text)")
    options = {"compression.type": "zstd", "topic.config.compression.type": stored_as}
    sink = db.create_sink("t", DEAD_LETTERS | options)
    # Only zstd looks far enough back to shrink the second.
    db.sql(f"INSERT INTO t VALUES (1, repeat('long', 400000)), (2, repeat({noise(200000)}, 10))")
    assert len(sink.dead_letters()) == 2 - is_sent
    assert kafka.read_ids(sink.topic) == [1] * is_sent
    assert sink.stats()["errors_total"] == 0


@pytest.mark.slow
def test_a_large_dead_letter_is_kept_whole_in_little_memory(db, kafka):
    method = db.server.installation.compression
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY, body text COMPRESSION {method})")
    sink = db.create_sink("t", DEAD_LETTERS)
    sink.flush()
    before_mb = peak_mb(sink.worker_pid)
    db.sql("INSERT INTO t VALUES (1, repeat('12345', 4000000))")
    [letter] = sink.dead_letters()
    assert [json.loads(letter["value"])] == db.rows_as_json("t")
    assert peak_mb(sink.worker_pid) - before_mb < 8 * 20

    sink.alter({"compression.type": "zstd"})
    assert replay(sink) == ["replayed"]
    assert kafka.read_committed(sink.topic) == db.rows_as_json("t")


@pytest.mark.slow
def test_a_row_of_500_mb_is_one_dead_letter_and_costs_no_restart(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, body text)")
    sink = db.create_sink("t", {"topic.partitions": 1, "dlq.topic": db.topic("dlq")})
    db.sql("INSERT INTO t VALUES (1, 'a'), (2, repeat('12345', 100000000)), (3, 'c')")
    assert len(sink.dead_letters()) == len(kafka.read(db.topic("dlq"))) == 1
    assert kafka.read_ids(sink.topic) == [1, 3]
    assert sink.stats()["errors_total"] == 0
    # PostgreSQL's decoding makes room for the value once, before any plugin sees it.
    assert peak_mb(sink.worker_pid) < 600
    assert peak_mb(sink.writer_pid) < 100
