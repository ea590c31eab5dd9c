"""What a consumer of a keyed topic ends up with."""

from typing import Any

from rig.kafka import Kafka
from rig.rows import parse_json


def fold(kafka: Kafka, topic: str) -> dict[bytes | None, Any]:
    """Each key's last JSON value, less the keys whose last message is a tombstone."""
    last = {message.key: message.value for message in kafka.read(topic)}
    return {key: parse_json(value) for key, value in last.items() if value is not None}
