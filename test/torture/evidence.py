"""Reads back from Kafka the committed messages, and which transaction each was part of.

The second comes from the coordinator's own log, which lists the partitions of every transaction,
so nothing that the sink says of itself is taken on trust. That log must not have been compacted.
"""

import contextlib
import io
import struct
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, TopicPartition

from rig import Kafka, wait_for
from torture.change_checker import Event
from torture.journal import content_of

BROKER_SETTINGS = {"transaction.state.log.segment.bytes": 1 << 30}

_TRANSACTION_LOG = "__transaction_state"
_PREPARE_COMMIT = 2
_COMPLETE_COMMIT = 4

_PATIENCE_S = 120

Partition = tuple[str, int]


def await_markers(kafka: Kafka, topic: str) -> None:
    """Wait until no transaction is open in the topic."""
    wait_for(
        lambda: kafka.end_offsets(topic, "read_committed") == kafka.end_offsets(topic),
        f"the transactions in {topic} to end",
        timeout_s=_PATIENCE_S,
        ignoring=(KafkaException,),
    )


def committed_rows(
    kafka: Kafka, topic: str, partition: int, decode: Callable[[bytes], Any]
) -> Iterator[tuple[int, int, str]]:
    for event in _events(kafka, topic, partition):
        row = decode(event.value())
        yield event.offset(), row["id"], row["body"]


def committed_events(
    kafka: Kafka, topic: str, partition: int, decode: Callable[[bytes], Any]
) -> Iterator[Event]:
    """The messages of an `upsert` or `flat` topic, which has text keys and metadata headers."""
    for event in _events(kafka, topic, partition):
        headers = dict(event.headers())
        key, operation, content = int(event.key()), headers["__op"].decode(), None
        if (value := event.value()) is not None:
            row = decode(value)
            agrees = (row["id"], row.get("__op", operation)) == (key, operation)
            content = content_of(row) if agrees else f"at odds with its key or header: {row}"
        yield Event(event.offset(), headers["__event_id"].decode(), operation, key, content)


def committed_transactions(kafka: Kafka, transactional_id: str) -> dict[Partition, "array[int]"]:
    """Numbers the producer's committed transactions, and lists those of each partition."""
    key = struct.pack(">hh", 0, len(transactional_id)) + transactional_id.encode()

    def read_if_complete() -> list[dict[Partition, "array[int]"]]:
        by_partition: dict[Partition, array[int]] = defaultdict(lambda: array("q"))
        prepared: list[Partition] = []
        for log_partition in kafka.partitions(_TRANSACTION_LOG):
            for event in _events(kafka, _TRANSACTION_LOG, log_partition):
                if event.key() != key:
                    continue
                status, partitions = _parse_state(event.value())
                # A coordinator that retries may log a step twice.
                if status == _COMPLETE_COMMIT:
                    for partition in prepared:
                        by_partition[partition].append(event.offset())
                prepared = partitions if status == _PREPARE_COMMIT else []
        return [] if prepared else [by_partition]

    return wait_for(read_if_complete, "the last commit to complete", timeout_s=_PATIENCE_S)[0]


def _events(kafka: Kafka, topic: str, partition: int) -> Iterator[Any]:
    settings = {
        "isolation.level": "read_committed",
        "enable.partition.eof": True,
        "check.crcs": True,
        "max.partition.fetch.bytes": 4 << 20,
    }
    with contextlib.closing(kafka.consumer(settings)) as consumer:
        # A consumer that does not know the leader yet waits 0.5 s before it asks for offsets.
        consumer.list_topics(topic, timeout=_PATIENCE_S)
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING)])
        heard_at = time.monotonic()
        while time.monotonic() < heard_at + _PATIENCE_S:
            events = consumer.consume(10000, 0.02)
            for event in events:
                if (error := event.error()) is None:
                    yield event
                elif error.code() == KafkaError._PARTITION_EOF:
                    return
                else:
                    raise KafkaException(error)
            if events:
                heard_at = time.monotonic()
    raise TimeoutError(f"{topic}[{partition}] did not end")


def _parse_state(value: bytes) -> tuple[int, list[Partition]]:
    """The status and partitions in a TransactionLogValue. Version 1 has the compact encodings."""
    stream = io.BytesIO(value)

    def number(layout: str) -> int:
        return int(struct.unpack(layout, stream.read(struct.calcsize(layout)))[0])

    def varint() -> int:
        byte = number("B")
        return byte if byte < 0x80 else byte & 0x7F | varint() << 7

    def length(classic_layout: str) -> int:
        return varint() - 1 if version > 0 else number(classic_layout)

    version = number(">h")
    assert version in (0, 1), f"the transaction log has records of version {version}"
    stream.read(struct.calcsize(">qhi"))  # the producer's id, epoch and timeout
    status = number("b")
    partitions = []
    for _ in range(length(">i")):
        topic = stream.read(length(">h")).decode()
        partitions += [(topic, number(">i")) for _ in range(length(">i"))]
        if version > 0:
            assert varint() == 0, "a topic in the transaction log has tagged fields"
    return status, partitions
