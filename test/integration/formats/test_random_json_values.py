"""Over random types and values, a message is the row's to_json, from a scan and from the stream.

Set KAFKA_SINK_TEST_SEED to try other values than the usual ones.
"""

import pytest

from formats.random_values import ALPHABETS, ROWS_PER_TABLE, SEED, RandomValues, create_tables, fill
from rig import assert_same_rows

# Each level would spoil the output in a way of its own.
HOSTILE_SERVER = {
    "timezone": "Asia/Kathmandu",
    "datestyle": "SQL, DMY",
    "intervalstyle": "sql_standard",
    "extra_float_digits": -5,
    "bytea_output": "escape",
}
HOSTILE_DATABASE = {
    "timezone": "America/St_Johns",
    "datestyle": "German",
    "intervalstyle": "postgres_verbose",
    "quote_all_identifiers": "on",
}
HOSTILE_ROLE = {
    "timezone": "Pacific/Chatham",
    "datestyle": "Postgres",
    "extra_float_digits": "0",
    "search_path": "public",
}


@pytest.mark.parametrize(
    "encoding",
    [
        name if name in ("UTF8", "LATIN1") else pytest.param(name, marks=pytest.mark.slow)
        for name in ALPHABETS
    ],
)
def test_random_rows_equal_to_json_whatever_the_settings(new_postgres, kafka, encoding):
    db = new_postgres(HOSTILE_SERVER).create_database(encoding)
    values = RandomValues(db, encoding, SEED * len(ALPHABETS) + list(ALPHABETS).index(encoding))
    tables = create_tables(db, values)
    for name, value in HOSTILE_DATABASE.items():
        db.sql(f"ALTER DATABASE {db.name} SET {name} = '{value}'")
    for name, value in HOSTILE_ROLE.items():
        db.sql(f"ALTER ROLE {db.role} SET {name} = '{value}'")

    streamed = db.create_sink(", ".join(tables), name="streamed")
    for table, types in tables.items():
        fill(db, values, table, types)
    scanned = db.create_sink(", ".join(tables), name="scanned")
    streamed.flush()
    scanned.flush()

    db.sql(f"ALTER DATABASE {db.name} RESET ALL")
    from_stream = kafka.read(db.topic("streamed"))
    expected = [row for table in tables for row in db.rows_as_json(table)]
    assert len(expected) == len(tables) * ROWS_PER_TABLE
    assert_same_rows((message.json() for message in from_stream), expected)
    assert_same_rows(
        (message.value for message in kafka.read(db.topic("scanned"))),
        (message.value for message in from_stream),
    )
