"""Awkward values reach Kafka exactly, as the same bytes from the stream and from a scan."""

import subprocess

import psycopg
import pytest

from formats.awkward_values import CASES, TYPES
from rig import assert_same_rows


def values_in(kafka, sink):
    sink.flush()
    return [message.value.decode() for message in kafka.read(sink.database.topic(sink.name))]


def send_both_ways(db, kafka, source, statements):
    """The messages that `statements` cause, once a later scan is seen to give the same."""
    streamed = db.create_sink(source, {"topic.partitions": 1}, name="streamed")
    db.sql(statements)
    scanned = db.create_sink(source, name="scanned")
    messages = values_in(kafka, streamed)
    assert_same_rows(values_in(kafka, scanned), messages)
    return messages


def problem_of(sink):
    return sink.wait_until(state="failed")["problem"]


def test_awkward_values_are_exact(db, kafka):
    db.sql(TYPES)
    inserts, expected = [], []
    for table, (columns, *rows) in CASES.items():
        db.sql(f"CREATE TABLE {table} ({columns})")
        inserts += [f"INSERT INTO {table} VALUES ({row})" for row, _ in rows]
        expected += [message for _, message in rows]

    assert send_both_ways(db, kafka, ", ".join(CASES), ";".join(inserts)) == expected


def test_tables_with_no_columns_and_with_the_most(db, kafka):
    db.sql("CREATE TABLE bare (); CREATE TABLE emptied (a int); ALTER TABLE emptied DROP a")
    db.sql(f"CREATE TABLE wide ({', '.join(f'c{n} int DEFAULT {n}' for n in range(1600))})")
    inserts = ";".join(f"INSERT INTO {t} DEFAULT VALUES" for t in ("bare", "emptied", "wide"))

    messages = send_both_ways(db, kafka, "bare, emptied, wide", inserts)
    assert messages == ["{}", "{}", db.value("SELECT to_json(wide)::text FROM wide")]


def test_values_are_whole_however_they_are_stored(db, kafka):
    db.sql(f"""
        CREATE TYPE pair AS (a text, b int[]);
        CREATE TABLE t (packed text, squeezed text COMPRESSION {db.server.installation.compression},
                        plain text, outside text, n numeric, a text[], p pair, j jsonb, v tsvector);
        ALTER TABLE t ALTER plain SET STORAGE PLAIN, ALTER outside SET STORAGE EXTERNAL
    """)
    inserts = """
        INSERT INTO t
        SELECT s, s, left(s, 100), s, repeat('7', 20000)::numeric, ARRAY[s, NULL, s],
               ROW(s, array_fill(7, ARRAY[5000]))::pair, jsonb_build_object('s', s), to_tsvector(s)
        FROM (VALUES (''), (repeat('é ', 3000)),
                     ((SELECT string_agg(repeat(md5(g::text), 2), ' ')
                       FROM generate_series(1, 1000) g))) AS v (s);
        INSERT INTO t SELECT * FROM t
    """

    messages = send_both_ways(db, kafka, "t", inserts)
    assert_same_rows(messages, db.column("SELECT to_json(t)::text FROM t"))


def test_a_scan_fills_in_what_was_added_after_a_row_was_stored(db, kafka):
    db.sql("""
        CREATE TYPE dims AS (gone text, w int);
        CREATE TABLE t (gone text, d dims);
        INSERT INTO t VALUES ('x', ROW('y', 1));
        ALTER TYPE dims DROP ATTRIBUTE gone, ADD ATTRIBUTE h int;
        ALTER TABLE t DROP gone;
        ALTER TABLE t ADD cur text DEFAULT 'EUR', ADD tags int[] DEFAULT '{1}', ADD n int;
        ALTER TABLE t ALTER cur SET DEFAULT 'USD'
    """)

    assert values_in(kafka, db.create_sink("t")) == [
        '{"d":{"w":1,"h":null},"cur":"EUR","tags":[1],"n":null}'
    ]


def test_generated_columns_are_sent(db, kafka, installation):
    kind = "VIRTUAL" if installation.major_version >= 18 else "STORED"
    db.sql(f"""
        CREATE TABLE t (
            gone int, n int, s text,
            twice int GENERATED ALWAYS AS (n * 2) STORED,
            padded text GENERATED ALWAYS AS (lpad(upper(s), 3)) {kind},
            word text GENERATED ALWAYS AS (substring(s SIMILAR '#"_#"%' ESCAPE '#')) {kind},
            half numeric(4,1) GENERATED ALWAYS AS (n / 2.0) {kind}
        ) PARTITION BY LIST (n);
        ALTER TABLE t DROP gone;
        CREATE TABLE leaf PARTITION OF t DEFAULT
    """)

    assert send_both_ways(
        db, kafka, "t", "INSERT INTO t (n, s) VALUES (3, 'ab'), (NULL, NULL)"
    ) == [
        '{"n":3,"s":"ab","twice":6,"padded":" AB","word":"a","half":1.5}',
        '{"n":null,"s":null,"twice":null,"padded":null,"word":null,"half":null}',
    ]


def test_money_keeps_the_scale_that_the_sink_began_with(
    new_postgres, kafka, installation, scratch, monkeypatch
):
    locales = scratch / "locales"
    locales.mkdir()
    subprocess.run(["localedef", "-i", "ar_KW", "-f", "UTF-8", locales / "dinar"], check=True)
    subprocess.run(["chmod", "-R", "a+rX", locales], check=True)
    monkeypatch.setitem(installation.environment, "LOCPATH", str(locales))
    server = new_postgres({"lc_monetary": "dinar"})
    db = server.create_database()
    db.sql("CREATE TABLE t (m money); INSERT INTO t VALUES (1.234)")
    sink = db.create_sink("t", {"topic.partitions": 1})
    sink.flush()

    server.restart(settings={"lc_monetary": "C"})
    db.sql("INSERT INTO t SELECT m * -2 FROM t")
    assert values_in(kafka, sink) == ['{"m":1.234}', '{"m":-2.468}']


def test_keys_are_the_values_without_quotes_and_times_are_commit_times(new_postgres, kafka):
    db = new_postgres({"track_commit_timestamp": "on"}).create_database()
    tables = {
        "texts": ("text", "'a\"é'", 'a"é'.encode()),
        "numbers": ("numeric", "1.50", b"1.50"),
        "times": ("timestamptz", "'2024-05-01 02:00+02'", b"2024-05-01T00:00:00+00:00"),
        "blanks": ("text", "''", b""),
        "absent": ("int", "NULL", None),
    }
    for table, (of_type, _, _) in tables.items():
        db.sql(f"CREATE TABLE {table} (k {of_type})")
    sink = db.create_sink(", ".join(tables), {"key.column": "k", "topic.partitions": 1}, name="s")
    db.sql(";".join(f"INSERT INTO {table} VALUES ({row[1]})" for table, row in tables.items()))
    sink.flush()

    messages = kafka.read(db.topic("s"))
    committed = "SELECT floor(extract(epoch FROM pg_xact_commit_timestamp(xmin)) * 1000) FROM texts"
    assert [message.key for message in messages] == [key for _, _, key in tables.values()]
    assert {message.timestamp_ms for message in messages} == {db.value(committed)}


@pytest.mark.parametrize(
    ("encoding", "column", "value"),
    [
        ("SQL_ASCII", "text", r"E'caf\351'"),
        ("WIN1252", "text[]", r"ARRAY['ok', repeat('é', 9000) || E'\201']"),
        ("WIN1252", "jsonb", r"to_jsonb(E'\201'::text)"),
    ],
)
def test_text_with_no_utf8_form_stops_the_sink_at_its_row(new_db, encoding, column, value):
    db = new_db(encoding)
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY, v {column})")
    sink = db.create_sink("t")
    db.sql(f"INSERT INTO t VALUES (1, NULL), (2, {value})")

    problem = problem_of(sink)
    assert 'key (id)=(2) of table "public.t"' in problem
    assert 'column "v" holds text that has no UTF-8 form' in problem


def test_types_nest_up_to_the_stated_limit(db, kafka):
    db.sql("CREATE DOMAIN level_1 AS int")
    for level in range(2, 34):
        db.sql(f"CREATE TYPE level_{level} AS (a level_{level - 1})")
    db.sql("CREATE TABLE t (v level_32)")
    sink = db.create_sink("t")
    db.sql(f"INSERT INTO t VALUES ({'ROW(' * 31}7{')' * 31})")
    assert values_in(kafka, sink) == ['{"v":' + '{"a":' * 31 + "7" + "}" * 32]

    db.sql("CREATE TABLE u (v level_33)")
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="nested too deeply"):
        db.create_sink("u")
    assert "nested too deeply" in db.error("SELECT kafka_sink.add_table('t', 'u')").message_primary

    db.sql("ALTER TABLE t ADD deep level_33; INSERT INTO t DEFAULT VALUES")
    assert len(values_in(kafka, sink)) == 1
    assert 'column "deep" of table public.t is nested too deeply' in sink.health()["problem"]
    sink.alter({"columns.as.text": "deep"})
    assert values_in(kafka, sink)[1:] == ['{"v":null,"deep":null}']
