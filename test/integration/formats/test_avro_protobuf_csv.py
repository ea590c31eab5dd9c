"""Readers that we did not write get every value back from Avro, Protobuf and CSV.

Set KAFKA_SINK_TEST_SEED to try other random values than the usual ones.
"""

import io
import json
import subprocess
from collections import defaultdict
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import fastavro
import pytest
from google.protobuf import text_format, timestamp_pb2

from formats.awkward_values import CASES, TYPES
from formats.random_values import ROWS_PER_TABLE, SEED, Limits, RandomValues, create_tables, fill
from formats.typed_rows import csv_rows, plain, plain_rows
from rig import assert_same_rows
from rig.registry import protobuf_class, schema_id

LIMITS = {
    "avro": Limits(dimensions=1, last_year=294246),
    "protobuf": Limits(dimensions=1, null_elements=False, last_year=9998, years_bc=False),
    "csv": Limits(),
}

# The rows of CASES, by table and index, that a format cannot hold.
REFUSED = {
    "avro": {"special_numbers": {0}, "infinite_time": {2}, "arrays": {0, 3}},
    "protobuf": {"infinite_time": {2, 3}, "arrays": {0, 2, 3}, "composites": {2}},
    "csv": {},
}

# More tables, each with its columns and its rows.
EDGES = {
    "no_columns": ("", "SELECT"),
    "lone_text": ("t text", r"""VALUES ('\.'), (''), (NULL), ('"'), (E'a\rb'), (' '), ('\.x')"""),
    '"string"': (
        '"int" dims, "Nested1" int[], "Int32List" int, google timestamp, message text, _ int',
        "VALUES ((1, 'a'), '{2}', 3, '1970-01-01', 'm', 4)",
    ),
    "near_names": ('user_id int, userid int, "userId" int[]', "VALUES (1, 2, '{3,-4}')"),
    "first_and_last": (
        "ts timestamp, ds dims[]",
        "VALUES ('0001-01-01 00:00:00.000001', ARRAY[(1, 'a,b')::dims]),"
        " ('9999-12-31 23:59:59.999999', NULL), ('1969-12-31 23:59:59.999999', NULL)",
    ),
}


@pytest.fixture
def options(registry):
    """For a sink whose tables share one topic."""
    strategy = {"schema.registry.subject.strategy": "topic-record"}
    return lambda name: {"format": name} if name == "csv" else registry.options(name) | strategy


@pytest.fixture
def times_as_integers(monkeypatch):
    """Python has no infinite dates, no years BC and no 24:00."""
    times = ["int-date", "long-time-micros", "long-timestamp-micros", "long-local-timestamp-micros"]
    for name in times:
        monkeypatch.delitem(fastavro.read.LOGICAL_READERS, name)


def read_with_fastavro(schema, payloads, _):
    parsed = fastavro.parse_schema(json.loads(schema))
    for payload in payloads:
        stream = io.BytesIO(payload)
        yield fastavro.schemaless_reader(stream, parsed)
        assert stream.read() == b""


def read_with_protoc(schema, payloads, directory):
    """One run of protoc prints all the payloads, as the members of a message around them."""
    row = protobuf_class(schema).DESCRIPTOR.full_name
    schema += f"message AllRows {{ repeated .{row} rows = 1; }}"
    (directory / "rows.proto").write_text(schema)
    assert all(payload[0] == 0 for payload in payloads)
    wrapped = b"".join(b"\x0a" + varint(len(payload) - 1) + payload[1:] for payload in payloads)

    well_known = directory / "well_known.pb"
    descriptor = timestamp_pb2.DESCRIPTOR.serialized_pb
    well_known.write_bytes(b"\x0a" + varint(len(descriptor)) + descriptor)
    command = ["protoc", f"--descriptor_set_in={well_known}", "-I.", "rows.proto"]
    command.append(f"--decode={row.rpartition('.')[0]}.AllRows")
    printed = subprocess.run(command, cwd=directory, input=wrapped, capture_output=True, check=True)

    row_class = protobuf_class(schema)
    for text in ("\n" + printed.stdout.decode()).split("\nrows {")[1:]:
        yield text_format.Parse(text.rstrip().removesuffix("}"), row_class())


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


@pytest.fixture
def check_tables(kafka, registry, options, times_as_integers, tmp_path: Path):
    """Streams what `write` writes, scans it too, and holds the messages to the tables."""

    def check(db, format_name, tables, write):
        settings = options(format_name) | {"topic": db.topic("both")}
        streamed = db.create_sink(", ".join(tables), settings, name="streamed")
        write()
        streamed.flush()
        values = [message.value for message in kafka.read(db.topic("both"))]
        db.create_sink(", ".join(tables), settings, name="scanned").flush()
        assert_same_rows((message.value for message in kafka.read(db.topic("both"))), values * 2)

        if format_name == "csv":
            assert_same_rows(values, (row for table in tables for row in csv_rows(db, table)))
            return len(values)
        expected = [row for table in tables for row in plain_rows(db, table, format_name)]
        assert_same_rows((plain(registry.decode(value)) for value in values), expected)

        payloads = defaultdict(list)
        for value in values:
            payloads[registry.schema_text(value)].append(value[5:])
        read = read_with_fastavro if format_name == "avro" else read_with_protoc
        rows = (row for schema, some in payloads.items() for row in read(schema, some, tmp_path))
        assert_same_rows(map(plain, rows), expected)
        return len(values)

    return check


@pytest.mark.parametrize(
    ("format_name", "encoding"),
    [
        ("avro", "UTF8"),
        ("protobuf", "UTF8"),
        ("csv", "UTF8"),
        pytest.param("csv", "LATIN1", marks=pytest.mark.slow),
    ],
)
def test_random_rows_are_read_back_equal(new_db, check_tables, format_name, encoding):
    db = new_db(encoding)
    values = RandomValues(db, encoding, SEED, LIMITS[format_name])
    tables = create_tables(db, values)

    def write():
        for table, types in tables.items():
            fill(db, values, table, types)

    assert check_tables(db, format_name, tables, write) == len(tables) * ROWS_PER_TABLE


@pytest.mark.parametrize("format_name", LIMITS)
def test_awkward_values_and_names_are_read_back_equal(db, check_tables, format_name):
    db.sql(TYPES)
    tables = dict(EDGES)
    if format_name == "avro":
        # Confluent's Python client refuses a message that has nothing after its framing.
        del tables["no_columns"]
    for table, (columns, *rows) in CASES.items():
        refused = REFUSED[format_name].get(table, ())
        kept = [f"({row})" for index, (row, _) in enumerate(rows) if index not in refused]
        tables[table] = (columns, f"VALUES {', '.join(kept)}")
    for table, (columns, _) in tables.items():
        db.sql(f"CREATE TABLE {table} ({columns})")

    inserts = ";".join(f"INSERT INTO {table} {rows}" for table, (_, rows) in tables.items())
    assert check_tables(db, format_name, tables, lambda: db.sql(inserts)) > len(tables)


def test_avro_logical_types_become_the_readers_own(db, kafka, registry):
    row = {
        "d": date(1969, 7, 20),
        "t": time(20, 17, 40, 1),
        "ts": datetime(1969, 12, 31, 23, 59, 59, 999999),
        "tz": datetime(2024, 5, 1, 12, 0, 0, 5, UTC),
        "u": UUID(int=2**127 + 1),
        "p": Decimal("-1.50"),
        "m": Decimal("3.10"),
    }
    db.sql(
        "CREATE TABLE t (d date, t time, ts timestamp, tz timestamptz, u uuid, p numeric(9,2),"
        " m money)"
    )
    db.sql("INSERT INTO t VALUES (%s, %s, %s, %s, %s, %s, %s)", list(row.values()))
    sink = db.create_sink("t", registry.options("avro"))
    sink.flush()
    assert [registry.decode(message.value) for message in kafka.read(sink.topic)] == [row]


@pytest.mark.parametrize(
    ("format_name", "faults"),
    [
        (
            "avro",
            [
                ("numeric(12,2)", "NaN", "NaN or an infinity"),
                ("int[]", "{{7,8},{9,NULL}}", "an array with several dimensions"),
                ("timestamptz", "294276-12-31 23:59:59.999999+00", "a time that is out of range"),
            ],
        ),
        (
            "protobuf",
            [
                ("text[]", "{NULL}", "an array with a null element"),
                ("int[]", "{{7},{9}}", "an array with several dimensions"),
                ("timestamp", "0001-01-01 00:00:00", "a time that is out of range"),
            ],
        ),
    ],
)
def test_what_a_schema_cannot_hold_stops_the_sink_until_sent_as_text(
    db, kafka, new_registry, format_name, faults
):
    # A string in the place of another type is no compatible change, so each try gets a topic.
    registry = new_registry()
    names = [f"c{n}" for n in range(len(faults))]
    columns = ", ".join(f"c{n} {of}" for n, (of, _, _) in enumerate(faults))
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    sink = db.create_sink("t", registry.options(format_name))
    texts = [text for _, text, _ in faults]
    db.sql("INSERT INTO t VALUES (7, %s, %s, %s)", texts)

    for n, (_, _, what) in enumerate(faults):
        health = sink.wait_until(state="failed", problem=lambda p, n=n: f'"c{n}"' in (p or ""))
        assert f'(id)=(7) of table "public.t": column "c{n}" holds {what}' in health["problem"]
        assert "columns.as.text" in health["hint"]
        sink.alter({"columns.as.text": names[: n + 1], "topic": db.topic(f"try{n}")})
        sink.resume()
    sink.flush()
    assert [plain(registry.decode(m.value)) for m in kafka.read(sink.topic)] == [[7, *texts]]


@pytest.mark.parametrize("format_name", ["avro", "protobuf"])
def test_names_and_keys_stay_put_through_unrelated_ddl(db, kafka, registry, format_name):
    db.sql("""
        CREATE TYPE dims AS (w int);
        CREATE TABLE "Größe / 2024" (gone int[], "a.b" text, "a b" dims, "1st" int, tag text);
        COMMENT ON COLUMN "Größe / 2024"."1st" IS E'The "first",\\nin two lines';
    """)
    settings = {"key.column": "tag,1st", "key.format": format_name, "topic.partitions": 1}
    sink = db.create_sink('"Größe / 2024"', registry.options(format_name) | settings, name="s")
    db.sql("""
        INSERT INTO "Größe / 2024" VALUES (NULL, 'x', ROW(1), 0, '');
        ALTER TABLE "Größe / 2024" DROP gone, DROP "a.b", ADD a_b text;
        ALTER TABLE "Größe / 2024" RENAME TO t;
        ALTER TYPE dims RENAME TO sizes;
        COMMENT ON COLUMN t.tag IS 'new';
        INSERT INTO t VALUES (ROW(1), 0, '', 'z'), (NULL, 0, NULL, NULL);
    """)
    sink.flush()
    before, after, keyless = kafka.read(sink.topic)

    assert before.key == after.key
    assert plain(registry.decode(before.key)) == ["", 0]
    assert keyless.key is None
    assert schema_id(before.value) != schema_id(after.value)
    assert "two lines" not in registry.schema_text(after.key)
    for message in (before, after):
        text = registry.schema_text(message.value)
        assert all(part in text for part in (*MAPPED, "in two lines"))
    assert plain(registry.decode(after.value)) == [[1], 0, "", "z"]


def fnv1a(name):
    state = 2166136261
    for byte in name.encode():
        state = (state ^ byte) * 16777619 % 2**32
    return f"{state:08x}"


MAPPED = [f"Gr__e___2024_{fnv1a('Größe / 2024')}", f"a_b_{fnv1a('a b')}", f"_1st_{fnv1a('1st')}"]
