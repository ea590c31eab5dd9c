"""Tables that change under a sink: versions, field numbers, and what consumers can still read."""

import functools
import io
import json
import random

import fastavro
import pytest

from rig.registry import protobuf_class, schema_id

FORMATS = ["avro", "protobuf"]

protobuf_class_of = functools.cache(protobuf_class)


def as_dict(row):
    """A decoded record's members that are not null."""
    if isinstance(row, dict):
        return {name: value for name, value in row.items() if value is not None}
    return {field.name: value for field, value in row.ListFields()}


def read_with(reader_schema, registry, data):
    """A message as a consumer sees it that was built with another schema than the writer's."""
    if not reader_schema.startswith("{"):
        return as_dict(protobuf_class_of(reader_schema).FromString(data[6:]))
    writer_schema = json.loads(registry.schema_text(data))
    payload = io.BytesIO(data[5:])
    return as_dict(fastavro.schemaless_reader(payload, writer_schema, json.loads(reader_schema)))


def field_numbers(text):
    """By path, for the first message and the composite types in it."""

    def walk(message, prefix):
        for field in message.fields:
            yield prefix + field.name, field.number
            if field.message_type:
                yield from walk(field.message_type, f"{prefix}{field.name}.")

    return dict(walk(protobuf_class(text).DESCRIPTOR, ""))


def versions(sink):
    return sorted(sink.view("schemas"), key=lambda row: row["version"])


def one_partition(registry, format_name, **more):
    return registry.options(format_name) | {"topic.partitions": 1} | more


@pytest.mark.parametrize("format_name", FORMATS)
def test_columns_come_and_go_under_load(db, kafka, registry, format_name):
    db.sql("CREATE TABLE t (spare int, id bigserial PRIMARY KEY, k int DEFAULT random() * 3)")
    options = one_partition(registry, format_name, **{"key.column": "k", "key.format": format_name})
    sink = db.create_sink("t", options)
    chance = random.Random(4)
    defaults = {"int": 7, "text": "x", "bool": True, "float8": 1.5}
    extra = {"spare": None}
    shapes = [(0, dict(extra))]

    with db.inserting("t", rows_per_commit=3):
        for step in range(12):
            if extra and chance.random() < 0.45:
                name = chance.choice(sorted(extra))
                del extra[name]
                change = f"DROP {name}"
            else:
                kind = chance.choice(sorted(defaults))
                extra[f"c{step}"] = defaults[kind]
                change = f"ADD c{step} {kind} NOT NULL DEFAULT '{defaults[kind]}'"
            with db.connection.transaction():
                db.sql(f"ALTER TABLE t {change}")
                db.sql(f"COMMENT ON COLUMN t.k IS 'step {step}'")
                first = db.value("INSERT INTO t DEFAULT VALUES RETURNING id")
            shapes.append((first, dict(extra)))
            sink.flush()
    sink.flush()

    messages = kafka.read(sink.topic)
    table = dict(db.rows("SELECT id, k FROM t"))
    subject = [v.schema.schema_str for v in registry.versions(f"{sink.topic}-value")]
    assert len(subject) == len(shapes)
    assert len(messages) == len(table)
    keys = {}
    for message in messages:
        row = as_dict(registry.decode(message.value))
        step = max(n for n, (first, _) in enumerate(shapes) if first <= row["id"])
        written = as_dict({"id": row["id"], "k": table[row["id"]], **shapes[step][1]})
        assert row == written
        assert keys.setdefault(row["k"], message.key) == message.key

        # BACKWARD: a consumer with the next schema, or the last, reads what those have kept.
        for later in {min(step + 1, len(shapes) - 1), len(shapes) - 1}:
            kept = {n: v for n, v in written.items() if n in {"id", "k", *shapes[later][1]}}
            assert read_with(subject[later], registry, message.value) == kept
    assert len(registry.versions(f"{sink.topic}-key")) == 1

    # Of each step's two versions, only the second has had rows.
    assert [v["definition"] for v in versions(sink)[::2]] == subject
    assert {v["definition"] for v in versions(sink)[1::2]} == {None}


def test_late_rows_keep_their_version(db, kafka, registry):
    db.sql("CREATE TYPE dims AS (w int); CREATE TABLE t (id int PRIMARY KEY, d dims)")
    sink = db.create_sink("t", one_partition(registry, "avro"))
    sink.pause_and_wait()

    # The comment is long enough to be stored out of line, in the catalog and in the version.
    long_comment = random.Random(1).randbytes(3000).hex()
    db.sql("INSERT INTO t VALUES (1, ROW(1))")
    db.sql(
        "BEGIN; INSERT INTO t VALUES (2); ALTER TABLE t ADD a int; INSERT INTO t VALUES (3); END"
    )
    db.sql(
        "BEGIN; SAVEPOINT s; ALTER TABLE t ADD x int; ROLLBACK TO s; INSERT INTO t VALUES (4); END"
    )
    db.sql(f"COMMENT ON COLUMN t.a IS '{long_comment}'; INSERT INTO t VALUES (5)")
    db.sql("REINDEX TABLE CONCURRENTLY kafka_sink_internal.table_version")
    db.sql("ALTER TYPE dims ADD ATTRIBUTE h int; INSERT INTO t VALUES (6, ROW(1, 2))")
    db.sql("CREATE INDEX ON t (a); INSERT INTO t VALUES (7)")
    db.sql("ALTER TABLE t DROP a")
    db.sql("VACUUM FULL kafka_sink_internal.table_version, pg_description")
    sink.resume()
    sink.flush()

    shown = versions(sink)
    values = [message.value for message in kafka.read(sink.topic)]
    assert [v["version"] for v in shown] == [1, 2, 3, 4, 5, 6]
    assert [schema_id(v) for v in values] == [
        shown[version - 1]["registry_id"] for version in (1, 1, 2, 2, 3, 4, 5)
    ]
    assert len({v["registry_id"] for v in shown[:4]}) == 4
    assert shown[5]["registry_id"] is None
    assert {v["subject"] for v in shown[:5]} == {f"{sink.topic}-value"}
    docs = [json.loads(v["definition"])["fields"][2].get("doc") for v in shown[1:3]]
    assert docs == [None, long_comment]


def test_concurrent_ddl_makes_one_version_each(db, kafka):
    db.sql("CREATE TYPE dims AS (w int); CREATE TABLE t (id serial, d dims)")
    sink = db.create_sink("t")
    comment = "COMMENT ON COLUMN t.id IS 'a'; END; COMMENT ON COLUMN t.id IS 'b'"
    index = "CREATE INDEX i ON t (id); END; DROP INDEX i"
    with db.inserting("t"), db.repeating(comment), db.repeating(index):
        for n in range(20):
            db.sql(f"ALTER TYPE dims ADD ATTRIBUTE a{n} int")
    sink.flush()

    shown = versions(sink)
    assert [v["version"] for v in shown] == list(range(1, len(shown) + 1))
    assert {len(v["changes"]) for v in shown} == {1}
    changes = [v["changes"][0] for v in shown]
    added = [c["column_name"] for c in changes if c["change_type"] == "COLUMN_ADDED"]
    assert added == [f"d.a{n}" for n in range(20)]
    assert len(kafka.read(sink.topic)) == db.value("SELECT count(*) FROM t")


@pytest.mark.parametrize("format_name", ["json", *FORMATS])
def test_altering_a_composite_type_makes_a_version(db, kafka, registry, format_name):
    db.sql("""
        CREATE TYPE dims AS (w int, unit text);
        CREATE DOMAIN cents AS numeric(9,2); CREATE DOMAIN price AS cents CHECK (VALUE >= 0);
        CREATE TABLE t (id int PRIMARY KEY, d dims, ds dims[], p price, ps price[])
    """)
    sink = db.create_sink("t", one_partition(registry, format_name))
    db.sql("INSERT INTO t VALUES (1,ROW(NULL,NULL),NULL,3.5,'{1,2}'), (2,NULL,'{}',NULL,NULL)")
    db.sql("ALTER TYPE dims ADD ATTRIBUTE h int")
    db.sql("INSERT INTO t VALUES (3,ROW(1,'cm',2),ARRAY[ROW(1,'a,b',NULL)::dims],0,NULL)")
    sink.flush()

    first, second = versions(sink)
    assert [(c["change_type"], c["column_name"]) for c in second["changes"]] == [
        ("COLUMN_ADDED", "d.h"),
        ("COLUMN_ADDED", "ds.h"),
    ]
    assert first["definition"] != second["definition"]
    values = [message.value for message in kafka.read(sink.topic)]
    decode = json.loads if format_name == "json" else registry.decode
    assert as_dict(as_dict(decode(values[0]))["d"]) == {}
    assert as_dict(as_dict(decode(values[2]))["d"]) == {"w": 1, "unit": "cm", "h": 2}
    if format_name != "json":
        assert [schema_id(v) for v in values] == [v["registry_id"] for v in (first, first, second)]
        assert registry.schema_text(values[2]) == second["definition"]


def test_type_change_warns_before_it_stops_the_sink(db, kafka, registry):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, zip int)")
    sink = db.create_sink("t", registry.options("avro"))
    db.notices.clear()
    db.sql("INSERT INTO t VALUES (1,1234)")
    db.sql("ALTER TABLE t ADD ok boolean NOT NULL DEFAULT true; INSERT INTO t VALUES (2,1,false)")
    sink.flush()
    assert db.notices == []

    db.sql("ALTER TABLE t ALTER zip TYPE text")
    assert db.notices == [
        'WARNING: consumers of sink "t" may break: '
        "column zip of table public.t is now sent as type text instead of integer"
    ]
    db.sql("INSERT INTO t VALUES (3,'AB1',true)")
    assert "zip" in sink.wait_until(state="failed", worker_pid=None)["problem"]

    refused = versions(sink)[2]
    assert refused["registry_id"] is None
    assert json.loads(refused["definition"])["fields"][1]["type"] == ["null", "string"]
    assert sorted(registry.decode(m.value)["id"] for m in kafka.read(sink.topic)) == [1, 2]


def test_field_numbers_survive_dump_and_restore(db, new_db, kafka, registry):
    db.sql("""
        CREATE TYPE dims AS (old int, w int, last int);
        CREATE TABLE t (gone int, id int PRIMARY KEY, k text, d dims, tail int)
    """)
    options = one_partition(registry, "protobuf", **{"key.column": "k"})
    sink = db.create_sink("t", options)
    db.sql("INSERT INTO t (id, k) VALUES (1, 'one')")
    db.sql("ALTER TABLE t DROP gone, DROP tail")
    db.sql("ALTER TYPE dims DROP ATTRIBUTE old, DROP ATTRIBUTE last")
    db.sql("INSERT INTO t VALUES (2, 'two', ROW(20))")
    sink.flush()
    before = versions(sink)
    numbers = {"id": 2, "k": 3, "d": 4, "d.w": 2}
    assert field_numbers(before[-1]["definition"]) == numbers

    # Before resync, a restored sink already shows the bytes that it will send.
    copy = new_db(extension=False)
    db.dump_into(copy, "--jobs=2")
    restored = copy.sink(sink.name)
    assert copy.value("SELECT max(attnum) FROM pg_attribute WHERE attrelid = 't'::regclass") == 3
    assert versions(restored) == before
    previewed = copy.rows("SELECT key_bytes, value_bytes FROM kafka_sink.preview('t')")
    assert previewed[1] == (b"two", kafka.read(sink.topic)[1].value)

    copy.sql("SELECT kafka_sink.resync('t', snapshot => false, take_over => true)")
    copy.sql("INSERT INTO t VALUES (3, 'three', ROW(30))")
    copy.sql("ALTER TABLE t ADD tail text; ALTER TYPE dims ADD ATTRIBUTE h int")
    copy.sql("INSERT INTO t VALUES (4, 'four', ROW(40, 41), 'x')")
    copy.sql("ALTER TABLE t DROP tail")
    restored.flush()

    # Once more, with DDL before resync.
    second = new_db(extension=False)
    copy.dump_into(second, "--jobs=2")
    second.sql("ALTER TABLE t ADD early int")
    second.sql("SELECT kafka_sink.resync('t', snapshot => false, take_over => true)")
    second.sql("ALTER TABLE t ADD late int; INSERT INTO t VALUES (5, 'five', ROW(50, 51), 1, 2)")
    second.sink(sink.name).flush()

    messages = kafka.read(sink.topic)
    assert [m.key for m in messages] == [b"one", b"two", b"three", b"four", b"five"]
    assert schema_id(messages[2].value) == schema_id(messages[1].value)
    schemas = [registry.schema_text(m.value) for m in messages]
    assert field_numbers(schemas[3]) == numbers | {"tail": 6, "d.h": 4}
    assert field_numbers(schemas[4]) == numbers | {"d.h": 4, "early": 7, "late": 8}
    oldest_reader = protobuf_class(schemas[0])
    assert [oldest_reader.FromString(m.value[6:]).d.w for m in messages] == [0, 20, 30, 40, 50]
    assert [v["version"] for v in versions(second.sink(sink.name))] == list(range(1, 9))


def test_comment_with_no_utf8_form_does_not_stop_the_sink(new_db, kafka, registry):
    db = new_db("SQL_ASCII")
    db.sql(r"CREATE TABLE t (id int); COMMENT ON COLUMN t.id IS E'caf\351'")
    sink = db.create_sink("t", registry.options("avro"))
    db.sql("INSERT INTO t VALUES (1)")
    sink.flush()
    schema = json.loads(registry.schema_text(kafka.read(sink.topic)[0].value))
    assert schema["fields"][0]["doc"] == "caf?"
