"""What the writer makes of partitions, topics and limits, seen from a real broker."""

import re
from collections import Counter
from itertools import groupby

import pytest
from psycopg.types.json import Jsonb

from rig import GUARANTEES, parse_json, wait_for


def test_keys_land_where_the_java_producer_puts_them(db, kafka, topic):
    keys = [str(n) for n in range(300)] + ["é" * n + "数🙂"[: n % 3] for n in range(1, 40)]
    kafka.create_topic(topic, 7)
    kafka.produce_with_java(topic, dict.fromkeys(keys, "x"))

    db.sql("CREATE TABLE t (k text PRIMARY KEY)")
    sink = db.create_sink("t", {"key.column": "k", "topic.partitions": 7})
    db.sql("INSERT INTO t SELECT unnest(%s::text[])", [keys])
    sink.flush()

    theirs = {message.key: message.partition for message in kafka.read(topic)}
    assert len(theirs) == len(keys)
    assert {message.key: message.partition for message in kafka.read(sink.topic)} == theirs


def test_round_robin_takes_turns(db, kafka):
    db.create_orders(rows=100)
    sink = db.create_sink("orders", {"partitioner": "round-robin", "topic.partitions": 4})
    sink.flush()
    messages = kafka.read(sink.topic)
    assert Counter(message.partition for message in messages) == dict.fromkeys(range(4), 25)
    assert len({(message.json()["id"] - message.partition) % 4 for message in messages}) == 1


@pytest.mark.parametrize("options", [{"partitioner": "sticky", "key.column": "id"}, {}])
def test_sticky_and_keyless_rows_fill_one_partition_at_a_time(db, kafka, options):
    db.create_orders()
    sink = db.create_sink("orders", {"topic.partitions": 3, "batch.size": 20000, **options})
    db.insert("orders", 1000)
    sink.flush()
    messages = sorted(kafka.read(sink.topic), key=lambda message: message.json()["id"])
    runs = [partition for partition, _ in groupby(message.partition for message in messages)]
    assert len(messages) == 1000
    assert set(runs) == {0, 1, 2}
    assert len(runs) <= 12


def test_explicit_partition_out_of_range_stops_until_the_topic_grows(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, p int)")
    options = {"partitioner": "explicit", "partition.column": "p", "topic.partitions": 2}
    sink = db.create_sink("t", options)
    db.sql("INSERT INTO t VALUES (1, 1), (2, 0), (3, 2)")

    problem = sink.wait_until(state="failed")["problem"]
    assert "(id)=(3)" in problem
    assert "partition 2" in problem
    kafka.add_partitions(sink.topic, 3)
    sink.resume()
    sink.flush()
    assert {(m.json()["id"], m.partition) for m in kafka.read(sink.topic)} == {
        (1, 1),
        (2, 0),
        (3, 2),
    }


def test_new_partitions_are_used_without_a_restart(db, kafka):
    db.create_orders(rows=1)
    sink = db.create_sink("orders", {"key.column": "id", "topic.partitions": 1})
    sink.flush()
    writer_pid = sink.writer_pid
    kafka.add_partitions(sink.topic, 2)
    with db.inserting("orders", pause_s=0.02):
        wait_for(lambda: kafka.read(sink.topic)[-1].partition == 1, "a row in the new partition")
    assert sink.writer_pid == writer_pid


def test_each_codec_compresses_what_the_broker_stores(db, kafka):
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    db.sql("CREATE TABLE t (id int PRIMARY KEY, body text)")
    db.sql("INSERT INTO t SELECT g, repeat('x', 1000) FROM generate_series(1, 500) g")
    for codec in codecs:
        sink = db.create_sink("t", {"compression.type": codec, "topic.partitions": 1}, name=codec)
        sink.flush()
        sink.drop()
        assert kafka.read_committed(db.topic(codec)) == db.rows_as_json("t")

    topics = ",".join(db.topic(codec) for codec in codecs)
    report = kafka.run_tool("LogDirsCommand", "--describe", "--topic-list", topics)
    sizes = dict(re.findall(r'"partition":"[^"]*\.(\w+)-0","size":(\d+)', report))
    assert int(sizes.pop("none")) > 500_000
    assert [int(size) < 100_000 for size in sizes.values()] == [True] * 4


def test_timestamp_is_the_commit_time_however_late_the_row_is_sent(db, kafka):
    def now_ms():
        return int(db.value("SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)"))

    db.create_orders()
    sink = db.create_sink("orders", {"topic.partitions": 1})
    sink.pause_and_wait()
    bounds = []
    for _ in range(3):
        before = now_ms()
        db.insert("orders", 2)
        bounds += [(before, now_ms())] * 2
        wait_for(lambda end=bounds[-1][1]: now_ms() > end + 1)
    sink.resume()
    sink.flush()
    for message, (before, after) in zip(kafka.read(sink.topic), bounds, strict=True):
        assert before <= message.timestamp_ms <= after


def test_an_idle_sink_does_not_wait_out_its_linger(db, kafka):
    db.create_orders(rows=1)
    sink = db.create_sink("orders", {"linger.ms": 60000})
    sink.flush(timeout_s=20)
    assert kafka.read_committed(sink.topic) == db.rows_as_json("orders")


def test_topics_are_created_as_the_options_say(db, kafka):
    tables = [f"t{n}" for n in range(12)]
    for table in tables:
        db.create_orders(table, rows=1)
    options = {
        "topic": db.topic("{table}"),
        "topic.partitions": 2,
        "topic.replication.factor": 1,
        "topic.config.retention.ms": 7654321,
    }
    db.create_sink(", ".join(tables), options, name="all").flush()
    for table in tables:
        topic = db.topic(table)
        assert len(kafka.partitions(topic)) == 2
        assert kafka.topic_config(topic)["retention.ms"] == "7654321"
        assert sum(kafka.end_offsets(topic).values()) == 1
        assert kafka.read_committed(topic) == db.rows_as_json(table)


def test_a_missing_topic_is_named_and_waited_for(db, kafka):
    db.create_orders(rows=3)
    sink = db.create_sink("orders", {"topic.create": False})
    status = sink.wait_until(problem=lambda text: "does not exist" in (text or ""))
    assert sink.topic in status["problem"]
    assert "topic.create" in status["hint"]
    assert any(sink.topic in finding["problem"] for finding in sink.validate())
    assert sink.peek() == []
    assert sink.topic not in kafka.topics()

    kafka.create_topic(sink.topic)
    sink.flush()
    assert kafka.read_ids(sink.topic) == [1, 2, 3]
    sink.wait_until(state="streaming", problem=None)


def test_a_topic_setting_that_the_broker_refuses_fails_the_sink(db, kafka):
    db.create_orders(rows=1)
    sink = db.create_sink("orders", {"topic.config.no.such.setting": 1})
    assert "no.such.setting" in sink.wait_until(state="failed")["problem"]


def test_properties_reach_librdkafka_and_secrets_reach_no_text(db, kafka):
    db.create_orders(rows=1)
    assert (
        "socket.max.fails"
        in db.error(
            "SELECT kafka_sink.create_sink('s', 'orders', %s)",
            [Jsonb({"bootstrap.servers": kafka.bootstrap, "socket.max.fails": "many"})],
        ).message_primary
    )

    login = {
        "security.protocol": "sasl_plaintext",
        "sasl.mechanism": "PLAIN",
        "sasl.username": "alice",
        "sasl.password": "wonderland",
    }
    sink = db.create_sink("orders", login)
    status = sink.wait_until(state="failed")
    assert "could not authenticate" in status["problem"]
    assert "wonderland" not in str(status)


@pytest.mark.parametrize("guarantee", GUARANTEES)
def test_an_oversized_row_stops_the_sink_until_the_limit_is_raised(db, kafka, guarantee):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, title text, body text)")
    sink = db.create_sink("t", {"delivery.guarantee": guarantee, "topic.partitions": 1})
    db.sql("INSERT INTO t VALUES (1, 'a', 'small')")
    sink.flush()
    db.sql("INSERT INTO t VALUES (2, 'b', 'small'), (3, 'c', repeat('x', 3000000)), (4, 'd', '')")

    status = sink.wait_until(state="failed")
    for fact in ['"public.t"', "(id)=(3)", " 3000", "1048588", '"body"']:
        assert fact in status["problem"]
    assert "max.message.bytes" in status["hint"]
    assert kafka.read_ids(sink.topic) == ([1] if guarantee == "exactly-once" else [1, 2])
    wait_for(
        lambda: kafka.end_offsets(sink.topic, "read_committed") == kafka.end_offsets(sink.topic),
        "no transaction to be left open",
        timeout_s=10,
    )

    kafka.alter_topic(sink.topic, "max.message.bytes", 4000000)
    sink.resume()
    sink.flush()
    assert kafka.read_ids(sink.topic) in ([1, 2, 3, 4], [1, 2, 2, 3, 4])
    assert guarantee != "exactly-once" or len(kafka.read_ids(sink.topic)) == 4


def test_the_size_limit_is_the_brokers_to_the_byte_and_spares_small_rows(db, kafka, topic):
    kafka.create_topic(topic, 1, {"max.message.bytes": 10000})
    db.sql("CREATE TABLE t (id int PRIMARY KEY, body text)")
    sink = db.create_sink("t", {"topic": topic})

    # A batch's header takes 61 bytes, and the framing of a record of this size 11.
    largest = 10000 - 61 - 11 - len('{"id":3001,"body":""}')
    db.sql("INSERT INTO t SELECT g, repeat('x', g % 200) FROM generate_series(1, 3000) g")
    db.sql("INSERT INTO t VALUES (3001, repeat('x', %s))", [largest])
    sink.flush()
    assert kafka.read_committed(topic) == db.rows_as_json("t")
    assert sink.stats()["errors_total"] == 0

    db.sql("INSERT INTO t VALUES (3002, repeat('x', %s))", [largest + 1])
    assert "10001 bytes" in sink.wait_until(state="failed")["problem"]


def test_a_null_key_stops_the_sink_on_a_compacted_topic(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, k text)")
    options = {"key.column": "k", "topic.partitions": 1, "topic.config.cleanup.policy": "compact"}
    sink = db.create_sink("t", options)
    db.sql("INSERT INTO t VALUES (1, NULL)")
    assert "compacted" in sink.wait_until(state="failed")["problem"]

    sink.alter({"key.column": "id"})
    sink.resume()
    sink.flush()
    assert [message.key for message in kafka.read(sink.topic)] == [b"1"]


def test_a_row_larger_than_the_queue_and_the_writers_bound_passes(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, body text)")
    sink = db.create_sink("t", {"topic.partitions": 1, "topic.config.max.message.bytes": 30 << 20})
    db.sql("INSERT INTO t VALUES (1, 'a'), (2, repeat(md5('b'), 640000)), (3, 'c')")
    sink.flush()
    rows = db.rows_as_json("t")
    assert kafka.read_committed(sink.topic) == rows
    assert [parse_json(row["value"]) for row in sink.peek()] == rows
    kafka.delete_topics(sink.topic)


def test_metadata_headers_say_where_a_row_came_from(db, kafka):
    db.create_orders()
    sink = db.create_sink("orders", {"headers.metadata": True})
    xid = db.value("INSERT INTO orders SELECT FROM generate_series(1, 1) RETURNING xmin::text")
    db.insert("orders")
    epoch = sink.flush()
    first, second = (dict(message.headers) for message in kafka.read(sink.topic))
    assert (first["__table"], first["__xid"]) == (b"public.orders", xid.encode())
    assert first["__op"] == b"c"
    assert int(first["__epoch"]) <= epoch
    assert first["__event_id"] != second["__event_id"]


@pytest.mark.parametrize("acks", ["all", "1"])
def test_many_partitions_keep_their_order_and_a_small_limit_on_batches(db, kafka, topic, acks):
    kafka.create_topic(topic, 40, {"max.message.bytes": "20000"})
    db.sql("CREATE TABLE t (id int)")
    sink = db.create_sink("t", {"topic": topic, "key.column": "id", "acks": acks})
    db.sql("INSERT INTO t SELECT generate_series(1, 100000)")
    sink.flush()
    sent = [(message.partition, int(message.key)) for message in kafka.read(topic)]
    assert sent == sorted(sent)
    assert sorted(key for _, key in sent) == list(range(1, 100_001))
    assert sink.health()["restarts"] == 0
