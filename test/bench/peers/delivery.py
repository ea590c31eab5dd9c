"""Checks that a pipeline's rows arrived in its topics: all of them, or cheaply their count."""

import re
from collections.abc import Mapping
from contextlib import closing
from itertools import pairwise

from confluent_kafka import KafkaException, TopicPartition

from bench.peers.pipelines import PARTITIONS
from rig import Kafka

_NUMBER = re.compile(rb"\d+")
_TIMEOUT_S = 120

# Offsets also count the markers of Kafka transactions, and the ids are read just short of the end.
_SLACK_SHARE = 0.02
_SLACK_ROWS = 20 * PARTITIONS


def row_id(key: bytes | None) -> int:
    (number,) = _NUMBER.findall(key or b"")
    return int(number)


def check_every_row(kafka: Kafka, topics: Mapping[str, int], *, in_order: bool) -> None:
    """Wait for each topic's count of messages. The first must have each id from 1 once."""
    for n, (topic, count) in enumerate(topics.items()):
        messages = kafka.wait_for_messages(topic, count, timeout_s=_TIMEOUT_S)
        if len(messages) != count:
            raise RuntimeError(f"{topic} has {len(messages)} messages, not {count}")
        if n > 0:
            continue
        rows = [(message.partition, row_id(message.key)) for message in messages]
        if sorted(row for _, row in rows) != list(range(1, count + 1)):
            raise RuntimeError(f"{topic} does not have each of its {count} rows once")
        if in_order and any(earlier > later for earlier, later in pairwise(rows)):
            raise RuntimeError(f"a partition of {topic} has its rows out of order")
        if count > _SLACK_ROWS and len({partition for partition, _ in rows}) != PARTITIONS:
            raise RuntimeError(f"{topic} has a partition with no rows")


def check_count(kafka: Kafka, topic: str, ends: Mapping[int, int]) -> None:
    """Check that as many messages lie below the offsets `ends` as the ids there call for.

    Partitions advance unevenly. But if nothing is missing or repeated, the count lies between the
    last id of the one that is furthest behind and that of the one that is furthest ahead.
    """
    # Of a partition's last two offsets, at most one is a marker.
    tails = [TopicPartition(topic, n, end - 2) for n, end in ends.items() if end >= 2]
    last_ids: dict[int | None, int] = {}
    with closing(kafka.consumer({"isolation.level": "read_uncommitted"})) as consumer:
        consumer.assign(tails)
        while len(last_ids) < len(tails):
            if (message := consumer.poll(_TIMEOUT_S)) is None:
                raise TimeoutError(f"{topic} has no messages at the offsets {ends}")
            if message.error():
                raise KafkaException(message.error())
            last_ids.setdefault(message.partition(), row_id(message.key()))
            consumer.pause([tail for tail in tails if tail.partition in last_ids])

    count = sum(ends.values())
    lowest = min(last_ids.values()) if len(tails) == len(ends) else 0
    highest = max(last_ids.values(), default=0)
    if not lowest <= count <= highest * (1 + _SLACK_SHARE) + _SLACK_ROWS:
        raise RuntimeError(f"{topic} has {count} messages, up to ids from {lowest} to {highest}")
