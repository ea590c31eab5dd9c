"""What a consumer of a keyed topic ends up with."""

from collections.abc import Sequence
from typing import Any

from rig.kafka import Kafka, Message
from rig.rows import assert_same_rows, parse_json
from rig.sink import Sink


def live_among(messages: list[Message]) -> dict[bytes | None, bytes]:
    """Each key's last value, less the keys whose last message is a tombstone.

    Each partition is folded by itself, as compaction does. No key may be alive in two.
    """
    last = {(message.partition, message.key): message.value for message in messages}
    live: dict[bytes | None, bytes] = {}
    for (partition, key), value in last.items():
        if value is not None:
            assert key not in live, f"key {key!r} is alive in partition {partition} and another"
            live[key] = value
    return live


def live_values(kafka: Kafka, topic: str) -> dict[bytes | None, bytes]:
    """The same, for all of a topic's messages."""
    return live_among(kafka.read(topic))


def fold(kafka: Kafka, topic: str) -> dict[bytes | None, Any]:
    """The same, for values in JSON."""
    return {key: parse_json(value) for key, value in live_values(kafka, topic).items()}


def assert_holds(kafka: Kafka, topic: str, rows: Sequence[dict[str, Any]], key: str) -> None:
    """The live keys of an upsert topic in JSON are the column `key` of `rows`, with those values.

    A message may have columns that have since been dropped, and may lack those that are null.
    """
    columns = rows[0].keys() if rows else []
    live = {k: {name: row.get(name) for name in columns} for k, row in fold(kafka, topic).items()}
    expected = {str(row[key]).encode(): row for row in rows}
    assert live == expected, f"{topic} holds {live}, and not {expected}"


def assert_healthy_and_equal(kafka: Kafka, sink: Sink) -> None:
    """After a flush the sink is healthy, and its upsert topic in JSON equals the table `t`."""
    sink.flush()
    assert sink.health()["healthy"]
    assert_same_rows(fold(kafka, sink.topic).values(), sink.database.rows_as_json("t"))
    assert sink.verify() == [(0, 0, 0)]
