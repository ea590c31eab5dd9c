"""The companion broker under crashes, locks, bad requests and slow clients."""

import gzip
import socket
import struct
import time
from contextlib import ExitStack

import pytest
from confluent_kafka import KafkaError

from rig import wait_for
from rig.companion import Companion, make_batch, read_batches, start_companion
from rig.companion.server import companion_settings
from rig.companion.wire import fetch_fields, make_request, produce_fields


@pytest.fixture
def broker(new_postgres):
    companion = start_companion(new_postgres, {"max_prepared_transactions": 1}, max_connections=40)
    companion.db.sql("SELECT kafka.create_topic('t')")
    return companion


def test_crashes_under_load_lose_and_repeat_nothing(new_postgres):
    # With this setting a crash loses commits that were not flushed, though the system survives.
    broker = start_companion(new_postgres, {"synchronous_commit": "off", "wal_writer_delay": "10s"})
    broker.create_topic("t", 3)
    producer = broker.producer({"enable.idempotence": True, "batch.num.messages": 20})
    acknowledged, failed, sent = {}, [], []

    def delivered(error, message):
        if error:
            failed.append(error)
        acknowledged[message.partition(), message.offset()] = message.value()

    def send(count):
        for _ in range(count):
            sent.append(b"%d" % len(sent))
            producer.produce("t", sent[-1], partition=len(sent) % 3, on_delivery=delivered)

    for fault in [
        lambda: broker.server.crash(broker.worker_pid),
        lambda: broker.server.restart("immediate"),
        lambda: broker.server.crash(),
        lambda: broker.db.sql("SELECT pg_terminate_backend(%s)", [broker.worker_pid]),
        lambda: broker.server.restart("fast"),
    ]:
        goal = len(sent) + 1000
        send(10000)
        while len(acknowledged) < goal and not failed:
            producer.poll(0.01)
        fault()
    assert producer.flush(120) == 0
    assert not failed

    stored = broker.read("t")
    assert {(m.partition, m.offset): m.value for m in stored} == acknowledged
    assert [m.value for m in stored] == sent[2::3] + sent[0::3] + sent[1::3]


def test_a_retry_after_a_crash_is_recognized(broker):
    with broker.wire() as wire:
        producer = wire.call("InitProducerId", 1, TransactionalId=None)["ProducerId"]
        batches = [make_batch([b"a", b"b"], producer=(producer, 0, n)) for n in (2**31 - 1, 1)]
        assert [wire.produce("t", batch)["BaseOffset"] for batch in batches] == [0, 2]
    broker.server.crash(broker.worker_pid)
    broker.wait_until_listening()
    with broker.wire() as wire:
        assert [wire.produce("t", batch)["BaseOffset"] for batch in batches] == [0, 2]
        assert wire.call("InitProducerId", 1, TransactionalId=None)["ProducerId"] != producer
    assert broker.end_offsets("t") == {0: 4}


def test_a_promoted_standby_carries_on(broker, new_postgres):
    standby = Companion(new_postgres(companion_settings(), standby_of=broker.server))
    with broker.wire() as wire:
        producer = wire.call("InitProducerId", 1, TransactionalId=None)["ProducerId"]
        batches = [make_batch([b"%d" % n], producer=(producer, 0, n)) for n in range(2)]
        wire.produce("t", batches[0])
    standby.server.wait_for_replay(broker.server)
    assert not standby.listening()

    standby.server.promote()
    standby.wait_until_listening()
    with standby.wire() as wire:
        assert [wire.produce("t", batch)["BaseOffset"] for batch in batches] == [0, 1]
    assert [m.value for m in standby.read("t")] == [b"0", b"1"]


def test_no_acknowledgement_comes_without_the_synchronous_standby(broker):
    with broker.wire() as wire:
        producer = wire.call("InitProducerId", 1, TransactionalId=None)["ProducerId"]
    batch = make_batch([b"v"], producer=(producer, 0, 0))
    broker.server.restart(settings={"synchronous_standby_names": "absent"})
    waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"

    # The second time, the batch is a retry of one that only this server has.
    for _ in range(2):
        broker.wait_until_listening()
        with broker.wire() as wire:
            wire.send("Produce", 8, **produce_fields("t", batch))
            [worker] = wait_for(lambda: broker.db.column(waiting), "the commit to wait")
            broker.db.sql("SELECT pg_terminate_backend(%s, 60000)", [worker])
            assert wire.is_closed()
    assert broker.db.value("SELECT count(*) FROM kafka.messages") == 1


@pytest.mark.slow
def test_a_lock_does_not_cost_a_consumer_its_membership(broker):
    events = []
    consumer = broker.consumer(
        {
            "session.timeout.ms": 6000,
            "heartbeat.interval.ms": 500,
            "enable.auto.commit": True,
            "auto.commit.interval.ms": 200,
        }
    )
    consumer.subscribe(
        ["t"],
        on_assign=lambda *_: events.append("assigned"),
        on_revoke=lambda *_: events.append("revoked"),
    )
    broker.db.sql("SELECT kafka.produce('t', 'before')")
    assert consumer.poll(60).value() == b"before"
    member = "SELECT member_id, generation FROM kafka.groups WHERE state = 'stable'"
    before = wait_for(lambda: broker.db.rows(member))

    with broker.db.connect() as session, broker.wire() as wire:
        session.execute("""
            BEGIN;
            LOCK kafka.topics, kafka.messages, kafka.consumer_offsets, kafka.group_members;
        """)
        consumer.commit(offsets=consumer.position(consumer.assignment()))
        wire.send("Produce", 8, **produce_fields("t", make_batch([b"during"])))

        # The lock must outlast the session's timeout.
        assert consumer.poll(8) is None
        session.execute("COMMIT")
        assert consumer.poll(60).value() == b"during"
    assert (events, broker.db.rows(member)) == (["assigned"], before)
    consumer.close()


def test_a_locked_topic_holds_up_no_other(broker):
    db = broker.db
    db.sql("SELECT kafka.create_topic('free')")
    db.sql("BEGIN; SELECT kafka.produce('t', 'prepared'); PREPARE TRANSACTION 'p'")
    with broker.wire() as waiting, broker.wire() as other:
        for value in [b"one", b"two"]:
            waiting.send("Produce", 8, **produce_fields("t", make_batch([value])))
        for offset in range(20):
            assert other.produce("free", make_batch([b"v"]))["BaseOffset"] == offset
        assert other.fetch("t", 0)["HighWatermark"] == 0
        db.sql("COMMIT PREPARED 'p'")
        waiting.receive("Produce", 8)
        waiting.receive("Produce", 8)
    assert [m.value for m in broker.read("t")] == [b"prepared", b"one", b"two"]


def test_a_failed_write_ends_only_its_own_connection(broker):
    broker.db.sql("""
        SELECT kafka.create_topic('sound');
        INSERT INTO kafka.messages SELECT id, 0, 0, 0, '', '', NULL, now(), now(), name, 1
          FROM kafka.topics WHERE name = 't';
    """)
    with broker.db.connect() as session, broker.wire() as doomed, broker.wire() as other:
        session.execute("BEGIN; LOCK kafka.messages")
        doomed.send("Produce", 8, **produce_fields("t", make_batch([b"v"])))
        other.send("Produce", 8, **produce_fields("sound", make_batch([b"v"])))
        session.execute("COMMIT")
        assert doomed.is_closed()
        other.receive("Produce", 8)
    assert broker.end_offsets("sound") == {0: 1}


def test_bad_requests_end_only_their_own_connection(broker):
    good = make_request("Produce", 8, **produce_fields("t", make_batch([b"v"])))
    frames = [good[:length] for length in range(1, len(good), 3)]
    frames += [
        struct.pack(">hhih", 999, 0, 1, -1),
        struct.pack(">hhih", -1, 0, 1, -1),
        struct.pack(">hhih", 0, 99, 1, -1),
        struct.pack(">hhihi", 3, 1, 1, -1, 2**31 - 1),
        make_request("Metadata", 1, Topics=[{"Name": ""}] * 30000),
    ]
    streams = [struct.pack(">i", len(frame)) + frame for frame in frames]
    streams += [struct.pack(">i", n) for n in (0, -1, 2**31 - 1, 9 << 20)] + [b"GET / HTTP/1.1\r\n"]
    worker = broker.worker_pid

    with broker.wire() as bystander:
        for stream in streams:
            with broker.wire() as wire:
                wire.socket.sendall(stream)
                assert wire.is_closed(), stream[:40]
        with broker.wire() as wire:
            wire.socket.sendall(struct.pack(">i", len(good)) + good[:-1])
            assert bystander.call("ApiVersions", 0)["ErrorCode"] == 0
            wire.socket.shutdown(socket.SHUT_WR)
            assert wire.is_closed()
        assert bystander.produce("t", make_batch([b"v"]))["BaseOffset"] == 0

        bystander.send_frame(struct.pack(">hhih", 18, 99, 7, -1))
        assert bystander.receive("ApiVersions", 0)["ErrorCode"] == KafkaError.UNSUPPORTED_VERSION
    assert broker.worker_pid == worker


def test_bad_batches_are_refused_whole(broker):
    good = make_batch([b"a", b"b"])
    tomorrow_ms = int(time.time() + 86400) * 1000
    bomb = make_batch([bytes(40 << 20)], attributes=1, transform=gzip.compress)
    with broker.wire() as wire:
        for batch, error in [
            (None, KafkaError.INVALID_MSG),
            (good[:-1], KafkaError.INVALID_MSG),
            (good[:-2] + b"c\0", KafkaError.INVALID_MSG),
            (good + good, KafkaError.INVALID_RECORD),
            (make_batch([]), KafkaError.INVALID_RECORD),
            (make_batch([b"a", b"b"], transform=lambda r: r[:-1]), KafkaError.INVALID_RECORD),
            (make_batch([b"a"], attributes=0x10), KafkaError.INVALID_RECORD),
            (make_batch([b"a"], attributes=7), KafkaError.UNSUPPORTED_COMPRESSION_TYPE),
            *[(make_batch([b"a"], attributes=n), KafkaError.INVALID_MSG) for n in range(1, 5)],
            (make_batch([b"a"], timestamp_ms=tomorrow_ms), KafkaError.INVALID_TIMESTAMP),
            (bomb, KafkaError.MSG_SIZE_TOO_LARGE),
        ]:
            assert wire.produce("t", batch)["ErrorCode"] == error
        assert wire.produce("t", good)["BaseOffset"] == 0


def test_a_producer_without_acknowledgements_may_leave_at_once(broker):
    with broker.wire() as wire:
        for n in range(200):
            wire.send("Produce", 8, **produce_fields("t", make_batch([b"%d" % n])) | {"Acks": 0})
    assert [int(m.value) for m in broker.wait_for_messages("t", 200)] == list(range(200))


def test_clients_that_do_not_read_hold_up_nobody(broker):
    broker.db.sql("SELECT kafka.produce('t', repeat('x', 7000000))")
    broker.reload(max_buffer_size="16MB")
    with ExitStack() as stack:
        for _ in range(6):
            stalled = stack.enter_context(broker.wire())
            stalled.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            for _ in range(5):
                stalled.send("Fetch", 11, **fetch_fields("t", 0))
        broker.server.log.wait_for("max_buffer_size is used up")
        with broker.wire() as wire:
            assert wire.produce("t", make_batch([b"v"]))["BaseOffset"] == 1
            assert read_batches(wire.fetch("t", 1)["Records"]) == [(1, b"v")]


def test_connections_are_limited(broker):
    with ExitStack() as stack:
        wires = []
        for _ in range(40):
            wires.append(stack.enter_context(broker.wire()))
            wires[-1].call("ApiVersions", 0)
        with broker.wire() as one_more:
            assert one_more.is_closed()
        assert wires[0].call("ApiVersions", 0)["ErrorCode"] == 0
    wait_for(lambda: broker.topics() == {"t"})
