"""Sinks and their schema registry: subjects, versions, conflicts, and `validate`."""

import json

import psycopg
import pytest

from rig.registry import schema_id
from small_registry.store import INCOMPATIBLE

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


@pytest.mark.parametrize(
    ("format_name", "old_type"), [("avro", "int"), ("protobuf", "int32")], ids=FORMATS
)
def test_registry_conflict(db, kafka, registry, format_name, old_type):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, zip int); INSERT INTO t VALUES (1, 1234)")
    sink = db.create_sink("t", registry.options(format_name))
    subject = f"{sink.topic}-value"
    sink.flush()
    db.sql("ALTER TABLE t ADD ok boolean NOT NULL DEFAULT true")
    db.sql("INSERT INTO t VALUES (2, 1, false)")
    sink.flush()
    assert len(registry.versions(subject)) == 2

    db.notices.clear()
    db.sql("ALTER TABLE t ALTER zip TYPE text")
    assert any(notice.startswith("WARNING") and "zip" in notice for notice in db.notices)
    reason = f'Field "zip" is {old_type} in version 2, and string now.'
    reason += f' The registry said: "{INCOMPATIBLE}".'
    assert reason in problems(sink)[f"subject {subject}"]

    db.sql("INSERT INTO t VALUES (3, 'AB1', true)")
    health = sink.wait_until(state="failed")
    assert f'incompatible with subject "{subject}"' in health["problem"]
    assert reason in health["problem"]
    assert ids_in(kafka, registry, sink.topic) == [1, 2]

    assert "NONE" in health["hint"]
    registry.client.set_compatibility(subject, "NONE")
    sink.resume()
    sink.flush()
    assert ids_in(kafka, registry, sink.topic) == [1, 2, 3]


def test_conflict_with_an_earlier_version_names_that_one(db, kafka, registry):
    db.sql("CREATE TABLE t (id int, zip int); INSERT INTO t VALUES (1, 1)")
    sink = db.create_sink("t", registry.options())
    subject = f"{sink.topic}-value"
    registry.client.set_compatibility(subject, "BACKWARD_TRANSITIVE")
    sink.flush()
    db.sql("ALTER TABLE t DROP zip; INSERT INTO t VALUES (2); ALTER TABLE t ADD zip text")
    sink.flush()

    reason = 'Field "zip" is int in version 1, and string now.'
    assert reason in problems(sink)[f"subject {subject}"]
    db.sql("INSERT INTO t VALUES (3)")
    assert reason in sink.wait_until(state="failed")["problem"]
    assert ids_in(kafka, registry, sink.topic) == [1, 2]


def test_tables_that_share_a_topic_are_told_the_strategy_for_that(db, kafka, registry):
    db.sql("CREATE TABLE a (id int); CREATE TABLE b (id int)")
    sink = db.create_sink("a, b", registry.options() | {"delivery.guarantee": "exactly-once"})
    db.sql("INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)")
    assert "topic-record" in sink.wait_until(state="failed")["hint"]

    sink.alter({"schema.registry.subject.strategy": "topic-record"})
    sink.resume()
    sink.flush()
    assert ids_in(kafka, registry, db.topic(sink.name)) == [1, 2]


def test_versions_are_registered_by_rows_and_in_their_order(db, kafka, registry):
    db.sql("CREATE TABLE t (id int)")
    sink = db.create_sink("t", registry.options())
    subject = f"{sink.topic}-value"
    sink.flush()
    assert problems(sink) == {}
    assert subject not in registry.subjects()

    sink.pause_and_wait()
    db.sql("INSERT INTO t VALUES (1)")
    db.sql("ALTER TABLE t ADD without_rows int")
    db.sql("ALTER TABLE t ADD a int; INSERT INTO t VALUES (2); ALTER TABLE t ADD b int")
    db.sql("INSERT INTO t VALUES (3)")
    sink.resume()
    sink.flush()

    versions = registry.versions(subject)
    assert [len(json.loads(v.schema.schema_str)["fields"]) for v in versions] == [1, 3, 4]
    values = {registry.decode(m.value)["id"]: m.value for m in kafka.read(sink.topic)}
    assert [schema_id(values[n]) for n in (1, 2, 3)] == [v.schema_id for v in versions]


def test_look_up_only(db, kafka, new_registry):
    registry = new_registry()
    db.create_orders(rows=2)
    options = registry.options() | {"schema.registry.auto.register": False}
    sink = db.create_sink("orders", options)
    subject = f"{sink.topic}-value"
    missing = f'is not registered under subject "{subject}"'
    assert missing in sink.wait_until(state="failed")["problem"]
    assert missing in problems(sink)[f"subject {subject}"]
    assert registry.subjects() == []

    registry.register(subject, sink.view("schemas")[0]["definition"])
    seen = len(registry.requests())
    sink.resume()
    sink.flush()
    assert [r.path for r in registry.requests()[seen:]] == [f"/subjects/{subject}"]
    assert ids_in(kafka, registry, sink.topic) == [1, 2]


def test_formats_with_schemas_need_a_registry(db):
    db.create_orders()
    for options in {"format": "avro"}, {"key.column": "id", "key.format": "protobuf"}:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=r"schema\.registry\.url"):
            db.create_sink("orders", options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format_name", "old_type"), [("avro", "int"), ("protobuf", "int32")], ids=FORMATS
)
def test_against_apicurio(db, kafka, apicurio, format_name, old_type):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, zip int, at timestamptz, tags text[], gone int)")
    db.sql("INSERT INTO t VALUES (1, 1234, '2020-01-02 03:04:05+00', '{a,b}', 7)")
    options = {"key.column": "id", "key.format": format_name, "schema.registry.timeout.ms": 120_000}
    sink = db.create_sink("t", apicurio.options(format_name) | options)
    subject = f"{sink.topic}-value"
    sink.flush(180)
    apicurio.client.set_compatibility(subject, "BACKWARD")
    db.sql("ALTER TABLE t ADD ok boolean; INSERT INTO t (id, ok) VALUES (2, true)")
    sink.flush(180)
    db.sql("ALTER TABLE t DROP gone; INSERT INTO t (id) VALUES (3)")
    if format_name == "protobuf":
        # Apicurio wants a field's name and number reserved, and our schemas reserve neither.
        reason = 'Field "gone" is int32 in version 2, and absent now.'
        assert reason in sink.wait_until(state="failed", timeout_s=180)["problem"]
        apicurio.client.set_compatibility(subject, "NONE")
        sink.resume()
    sink.flush(180)
    apicurio.client.set_compatibility(subject, "BACKWARD")

    # A new writer finds the schemas again.
    sink.alter({"linger.ms": 1})
    db.sql("INSERT INTO t (id) VALUES (4)")
    sink.flush(180)
    assert len(apicurio.versions(subject)) == 3
    assert len(apicurio.versions(f"{sink.topic}-key")) == 1
    assert ids_in(kafka, apicurio, sink.topic) == [1, 2, 3, 4]
    assert problems(sink) == {}
    shown = {json.loads(row["key"])["id"]: json.loads(row["value"]) for row in sink.peek()}
    at = "2020-01-02T03:04:05+00:00"
    assert shown[1] == {"id": 1, "zip": 1234, "at": at, "tags": ["a", "b"], "gone": 7}
    assert shown[3] == {"id": 3, "zip": None, "at": None, "tags": None, "ok": None}

    db.sql("ALTER TABLE t ALTER zip TYPE text; INSERT INTO t (id, zip) VALUES (5, 'AB1')")
    reason = f'Field "zip" is {old_type} in version 3, and string now.'
    problem = sink.wait_until(state="failed", timeout_s=180)["problem"]
    assert f'{reason} The registry said: "Incompatible artifact: {subject} ' in problem
    assert reason in problems(sink)[f"subject {subject}"]
