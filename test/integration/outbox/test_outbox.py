"""emit(), outbox tables and commit_offsets()."""

import json
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from rig import wait_for
from rig.manual import run_example

EXACTLY_ONCE = {"delivery.guarantee": "exactly-once", "topic.partitions": 1}


def test_the_manuals_example(db, kafka):
    results = run_example("outbox.md", db, kafka)
    (event,) = kafka.read(db.topic("shop.order"))
    assert (event.key, event.headers) == (b"17", [("type", b"OrderPaid")])
    assert event.value == b'{"lines": [], "mixed": [1, "a"], "coupon": null}'
    assert [m.value for m in kafka.read(db.topic("shop.mail"))] == [b"Thank you"]
    assert len(results[-1]) == 2


def test_emit_passes_bytes_through_in_commit_order_with_rows(db, kafka):
    db.sql("CREATE TABLE t (id int)")
    sink = db.create_sink("t", EXACTLY_ONCE)
    topic = sink.topic
    large = random.Random(1).randbytes(900_000)
    db.sql(f"""
        BEGIN;
        INSERT INTO t VALUES (1);
        SELECT kafka_sink.emit('t', '{topic}', 'größe', 'k', '{{"a": "é\\n", "n": 1, "z": null}}');
        SAVEPOINT s;
        SELECT kafka_sink.emit('t', '{topic}', 'rolled back');
        ROLLBACK TO s;
        SELECT kafka_sink.emit('t', '{topic}', '{{"b":1,  "b":2}}'::json, key_bytes => '\\x00ff');
        INSERT INTO t VALUES (2);
        SELECT kafka_sink.emit('t', '{topic}', NULL::text, '', '[["h", "1"], ["h", "2"]]');
        COMMIT;
        BEGIN; SELECT kafka_sink.emit('t', '{topic}', 'rolled back'); ROLLBACK
    """)
    db.sql("SELECT kafka_sink.emit('t', %s, %s::bytea)", [topic, large])
    sink.flush()
    assert [(m.key, m.value, m.headers) for m in kafka.read(topic)] == [
        (None, b'{"id":1}', []),
        (b"k", "größe".encode(), [("a", "é\n".encode()), ("n", b"1"), ("z", None)]),
        (b"\x00\xff", b'{"b":1,  "b":2}', []),
        (None, b'{"id":2}', []),
        (b"", None, [("h", b"1"), ("h", b"2")]),
        (None, large, []),
    ]
    assert db.value("SELECT count(*) FROM kafka_sink_internal.parcel") == 0


def test_only_permitted_roles_emit_and_a_change_of_options_reaches_them(db, kafka, topic):
    app, other = db.create_role("app"), db.create_role("other")
    db.sql(f"GRANT pg_write_all_data TO {other.role}")
    sink = db.create_sink(None, {"emit.roles": app.role}, name="s")
    emit = f"SELECT kafka_sink.emit('s', '{topic}', %s::text)"
    app.sql(emit, ["permitted"])
    assert other.error(emit, ["forged"]).sqlstate == "42501"

    sink_id = db.value("SELECT id FROM kafka_sink_internal.sink_definition")
    assert other.error("INSERT INTO kafka_sink_internal.parcel VALUES (%s, 'x')", [sink_id])
    other.sql("SELECT pg_logical_emit_message(true, 'kafka_sink', 'forged')")

    sink.alter({"topics.allowed": "other.*"})
    assert "topics.allowed" in app.error(emit, ["forbidden"]).message_detail
    sink.alter({"topics.allowed": None, "emit.roles": None})
    assert app.error(emit, ["revoked"]).sqlstate == "42501"
    sink.flush()
    assert [message["value"] for message in sink.peek(topic)] == ["permitted"]


def test_emit_needs_a_slot(db, kafka, topic):
    create = "SELECT kafka_sink.create_sink('{}', NULL, '{{\"bootstrap.servers\": \"{}\"}}')"
    emit = "SELECT kafka_sink.emit('{}', '" + topic + "', 'first')"
    db.sql(f"BEGIN; {create.format('a', kafka.bootstrap)}; {emit.format('a')}; COMMIT")
    db.sink("a").flush()
    assert [message.value for message in kafka.read(topic)] == [b"first"]

    with db.connect() as migration, pytest.raises(Exception, match="has not started yet"):
        migration.execute(
            f"CREATE TABLE t (); {create.format('b', kafka.bootstrap)}; {emit.format('b')}"
        )
    db.sink("a").pause()
    db.sink("a").wait_until(state="paused")
    with db.server.slots_inactive():
        db.sql("SELECT pg_drop_replication_slot(%s)", [db.sink("a").slot_name])
    assert "resync" in db.error(emit.format("a")).message_hint


@pytest.mark.parametrize("envelope", ["upsert", "flat", "change-event", "debezium"])
def test_a_row_gives_its_timestamp_and_headers_in_any_envelope(db, kafka, envelope):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, at timestamptz, h jsonb)")
    routing = {"timestamp.column": "at", "headers.column": "h", "topic": db.topic("t")}
    sink = db.create_sink("t", routing | {"envelope": envelope})
    db.sql("""INSERT INTO t VALUES (1, '2020-01-01Z', '{"x": "y"}')""")
    sink.flush()
    (message,) = kafka.read(db.topic("t"))
    assert message.timestamp_ms == 1577836800000
    assert ("x", b"y") in (message.headers or [])


def test_a_row_gives_its_topic_partition_timestamp_and_headers(db, kafka, registry):
    db.sql("CREATE TABLE t (kind text, n int, p int, at timestamptz, h bytea, v int)")
    routing = {
        "topic": db.topic("{table}.{topic}"),
        "topic.column": "kind",
        "topic.partitions.column": "n",
        "partitioner": "explicit",
        "partition.column": "p",
        "timestamp.column": "at",
        "headers.column": "h",
        "columns": "v",
    }
    sink = db.create_sink("t", registry.options() | routing)
    db.sql(r"""INSERT INTO t VALUES ('a', 3, 2, '2020-01-01Z', '\x04027802ff027801', 1),
                                    ('b', 1, 0, NULL, '', 2), ('a', 3, 2, NULL, NULL, 3)""")
    sink.flush()
    first, third = kafka.read(db.topic("t.a"))
    assert (first.partition, first.timestamp_ms) == (2, 1577836800000)
    assert first.headers == [("x", b"\xff"), ("x", None)]
    assert third.timestamp_ms > first.timestamp_ms
    assert [registry.decode(m.value) for m in (first, third)] == [{"v": 1}, {"v": 3}]
    assert [len(kafka.partitions(db.topic(f"t.{kind}"))) for kind in "ab"] == [3, 1]
    assert {f"{db.topic(f't.{kind}')}-value" for kind in "ab"} <= set(registry.subjects())
    previewed = db.column("SELECT topic FROM kafka_sink.preview('t')")
    assert previewed == [db.topic(f"t.{kind}") for kind in "aba"]


def test_a_groups_offset_never_gets_ahead_of_the_output(db, kafka, topic):
    total, group = 1500, db.topic("group")
    kafka.create_topic(topic, partitions=1)
    producer = kafka.producer()
    for number in range(total):
        producer.produce(topic, json.dumps(number))
    assert producer.flush(30) == 0
    db.sql("CREATE TABLE t (n int PRIMARY KEY)")
    sink = db.create_sink("t", EXACTLY_ONCE)
    sink.flush()
    allowance = threading.Semaphore(0)

    def relay():
        with closing(kafka.consumer()) as consumer, db.connect() as connection:
            consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
            for _ in range(total):
                assert allowance.acquire(timeout=120)
                message = consumer.poll(60)
                with connection.transaction():
                    connection.execute(
                        "SELECT kafka_sink.commit_offsets('t', %s, %s, 0, %s)",
                        [group, topic, message.offset() + 1],
                    )
                    connection.execute("INSERT INTO t VALUES (%s)", [int(message.value())])

    def committed(observer):
        return observer.committed([TopicPartition(topic, 0)], 60)[0].offset

    watcher = {"group.id": group, "isolation.level": "read_uncommitted"}
    with ThreadPoolExecutor() as pool, closing(kafka.consumer(watcher)) as observer:
        relaying = pool.submit(relay)
        for round_number in range(6):
            before = committed(observer)
            allowance.release(total // 6)
            wait_for(lambda before=before: committed(observer) > before, "the offset to move")
            if round_number % 2:
                db.sql("SELECT pg_terminate_backend(%s)", [sink.worker_pid])
            else:
                sink.kill_writer()
            offset = committed(observer)
            assert offset <= len(kafka.read(sink.topic))
        relaying.result()
        sink.flush()
        wait_for(lambda: committed(observer) == total, "the last offset")
    assert kafka.read_committed(sink.topic) == [{"n": n} for n in range(total)]


def test_an_offset_in_no_partition_stops_the_sink_and_can_be_skipped(db, topic):
    sink = db.create_sink(None, EXACTLY_ONCE, name="s")
    db.sql("SELECT kafka_sink.commit_offsets('s', 'g', %s, 0, 1)", [topic])
    hint = sink.wait_for_failure("no such partition")["hint"]
    db.sql(re.search(r"SELECT kafka_sink.skip.*", hint)[0])
    sink.flush()
    assert [letter["topic"] for letter in sink.view("dead_letters")] == [topic]


def test_emit_keeps_no_memory_for_each_message(db):
    db.create_sink(None, name="t").pause()
    with db.connect() as caller, caller.transaction(force_rollback=True):
        caller.execute(
            "SELECT count(kafka_sink.emit('t', 'a', 'v')) FROM generate_series(1, 50000)"
        )
        query = "SELECT max(total_bytes) FROM pg_backend_memory_contexts WHERE name ~ 'Combo'"
        assert (caller.execute(query).fetchone()[0] or 0) < 100_000
