"""What a consumer of a keyed topic ends up with."""

from typing import Any

from rig.kafka import Kafka
from rig.rows import parse_json


def live_values(kafka: Kafka, topic: str) -> dict[bytes | None, bytes]:
    """Each key's last value, less the keys whose last message is a tombstone.

    Each partition is folded by itself, as compaction does. No key may be alive in two.
    """
    last = {(message.partition, message.key): message.value for message in kafka.read(topic)}
    live: dict[bytes | None, bytes] = {}
    for (partition, key), value in last.items():
        if value is not None:
            assert key not in live, f"key {key!r} is alive in partition {partition} and another"
            live[key] = value
    return live


def fold(kafka: Kafka, topic: str) -> dict[bytes | None, Any]:
    """The same, for values in JSON."""
    return {key: parse_json(value) for key, value in live_values(kafka, topic).items()}
