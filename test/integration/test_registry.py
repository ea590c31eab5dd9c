"""Sinks and their schema registry: subjects, versions, conflicts, and `validate`."""

import json

import pytest

from rig.registry import schema_id

FORMATS = ["avro", "protobuf"]


def ids_in(kafka, registry, topic):
    rows = [registry.decode(message.value) for message in kafka.read(topic)]
    return sorted(row["id"] if isinstance(row, dict) else row.id for row in rows)


def problems(sink):
    """What `validate` finds, beside the sink's own state."""
    return {row["object"]: row["problem"] for row in sink.validate() if row["object"] != "sink"}


@pytest.mark.parametrize(
    ("strategy", "subjects"),
    [
        ("topic", ["{topic}-key", "{topic}-value"]),
        ("record", ["{key}", "{value}"]),
        ("topic-record", ["{topic}-{key}", "{topic}-{value}"]),
    ],
)
def test_subject_strategies(db, kafka, new_registry, strategy, subjects):
    registry = new_registry(base_path="/apis/v1")
    db.create_orders(rows=3)
    options = {
        "schema.registry.url": f"{registry.url}/",
        "schema.registry.subject.strategy": strategy,
        "key.column": "id",
        "key.format": "avro",
    }
    sink = db.create_sink("orders", registry.options() | options)
    sink.flush()

    def record_name(data):
        schema = json.loads(registry.schema_text(data))
        return f"{schema['namespace']}.{schema['name']}"

    message = kafka.read(sink.topic)[0]
    names = {"key": record_name(message.key), "value": record_name(message.value)}
    wanted = [subject.format(topic=sink.topic, **names) for subject in subjects]
    assert registry.subjects() == sorted(wanted)
    assert [v.schema_id for s in wanted for v in registry.versions(s)] == [
        schema_id(message.key),
        schema_id(message.value),
    ]
    assert ids_in(kafka, registry, sink.topic) == [1, 2, 3]
