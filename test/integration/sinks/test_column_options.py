"""The options that choose columns and their form, and the raw format."""

import pytest

STAMP = "1969-12-31 23:59:59.9995"


@pytest.fixture
def sent(db, kafka):
    """The keys and values that each of several sinks makes of a table's rows."""

    def read(*option_sets):
        sinks = [
            db.create_sink("t", {"topic.partitions": 1, **options}, name=f"s{n}")
            for n, options in enumerate(option_sets)
        ]
        return [messages_of(kafka, sink) for sink in sinks]

    return read


def messages_of(kafka, sink):
    sink.flush()
    return [(message.key, message.value) for message in kafka.read(sink.topic)]


def test_json_options_reach_nested_values_and_leave_keys_alone(db, sent):
    db.sql(f"""
        CREATE TYPE part AS (n numeric, ts timestamp[], nothing int);
        CREATE TABLE t (id bigint, tz timestamptz, i int, nothing text, j json, p part);
        INSERT INTO t VALUES (9007199254740993, '{STAMP}+00', 1, NULL, '{{"a":null}}',
                              (1.50, '{{infinity,-infinity,NULL,2000-01-01}}', NULL));
    """)
    keyed = {"key.column": "id,tz"}
    millis, micros = sent(
        keyed | {"json.timestamp.format": "epoch_millis", "json.include.nulls": False},
        keyed | {"json.timestamp.format": "EPOCH-MICROS", "json.numeric.format": "string"},
    )
    key = b'{"id":9007199254740993,"tz":"1969-12-31T23:59:59.9995+00:00"}'
    ends = b"[9223372036854775807,-9223372036854775808,null,946684800000"
    assert millis == [
        (
            key,
            b'{"id":9007199254740993,"tz":-1,"i":1,"j":{"a":null},"p":{"n":1.50,"ts":%s]}}' % ends,
        )
    ]
    assert micros == [
        (
            key,
            b'{"id":"9007199254740993","tz":-500,"i":1,"nothing":null,"j":{"a":null},'
            b'"p":{"n":"1.50","ts":%s000],"nothing":null}}' % ends,
        )
    ]


def test_keys_and_routes_may_use_columns_that_are_not_sent(db, sent):
    db.sql(f"""
        CREATE TABLE t (id int PRIMARY KEY, part int, ts timestamp, a int[], b bytea, doc jsonb);
        INSERT INTO t VALUES (1, 0, '{STAMP}', '{{1,2}}', '\\xff00', '{{"k":1}}');
    """)
    routed = {"partitioner": "explicit", "partition.column": "part"}
    assert sent(
        routed | {"columns": "a,id", "key.column": "b", "key.format": "raw"},
        {
            "columns": "a,b,doc",
            "columns.as.text": "a,b,doc",
            "key.column": "id",
            "key.format": "json",
        },
        {"format": "csv", "key.column": "ts,a"},
    ) == [
        [(b"\xff\x00", b'{"id":1,"a":[1,2]}')],
        [(b'{"id":1}', rb'{"a":"{1,2}","b":"\\xff00","doc":"{\"k\": 1}"}')],
        [
            (
                b'{"ts":"1969-12-31T23:59:59.9995","a":[1,2]}',
                rb'1,0,1969-12-31 23:59:59.9995,"{1,2}",\xff00,"{""k"": 1}"',
            )
        ],
    ]


def test_a_raw_value_is_one_column_and_a_null_is_a_tombstone(db, sent):
    db.sql(r"""
        CREATE TABLE t (id int, payload jsonb, b bytea, s text);
        INSERT INTO t VALUES (1, '{"coupon":null,"mixed":[1,"a"]}', '\x00ff', '"é"'),
                             (2, NULL, '', NULL);
    """)
    assert sent(
        {"value.column": "payload", "key.column": "id"},
        {"format": "raw", "value.column": "b"},
        {"format": "raw", "columns.exclude": "id,payload,b"},
    ) == [
        [(b"1", b'{"mixed": [1, "a"], "coupon": null}'), (b"2", None)],
        [(None, b"\x00\xff"), (None, b"")],
        [(None, '"é"'.encode()), (None, None)],
    ]


def test_a_column_that_is_not_sent_is_not_read(db, sent):
    """Its out-of-line value is gone, so any attempt to fetch it fails."""
    db.sql("""
        CREATE TABLE t (id int, doc text);
        ALTER TABLE t ALTER doc SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, repeat('x', 9000));
    """)
    toast = db.value("SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 't'")
    db.sql(f"UPDATE pg_class SET relkind = 'r' WHERE oid = '{toast}'::regclass")
    db.sql(f"DELETE FROM {toast}")
    db.sql(f"UPDATE pg_class SET relkind = 't' WHERE oid = '{toast}'::regclass")
    db.sql(f"VACUUM {toast}")
    assert "missing chunk" in db.error("SELECT doc FROM t").message_primary
    assert sent({"columns.exclude": "doc"}) == [[(None, b'{"id":1}')]]


def test_options_follow_columns_that_are_renamed_while_rows_wait(db, kafka):
    db.sql("CREATE TABLE t (id int, secret text, n int)")
    sinks = [
        db.create_sink("t", {"topic.partitions": 1, **options}, name=f"s{n}")
        for n, options in enumerate(
            [
                {"columns.exclude": "secret", "columns.as.text": "n"},
                {"columns": "id"},
                {"value.column": "n"},
            ]
        )
    ]
    for sink in sinks:
        sink.pause()
    db.sql("INSERT INTO t VALUES (1, 'hidden', 2)")
    db.sql("""
        ALTER TABLE t RENAME secret TO "old, secret";
        ALTER TABLE t RENAME n TO m;
        ALTER TABLE t ADD secret text;
        INSERT INTO t VALUES (3, 'hidden', 4, 'hidden');
    """)
    for sink in sinks:
        sink.resume()
    assert [[value for _, value in messages_of(kafka, sink)] for sink in sinks] == [
        [b'{"id":1,"n":"2"}', b'{"id":3,"m":"4"}'],
        [b'{"id":1}', b'{"id":3}'],
        [b"2", b"4"],
    ]


def test_a_column_that_comes_or_goes_with_its_exclusion_is_never_sent(db, kafka):
    db.sql("CREATE TABLE t (id int)")
    sink = db.create_sink("t", {"topic.partitions": 1})
    sink.flush()
    with db.connection.transaction():
        db.sql("ALTER TABLE t ADD secret text")
        sink.alter({"columns.exclude": "secret"})
        db.sql("INSERT INTO t VALUES (1, 'hidden')")
    db.sql("INSERT INTO t VALUES (2, 'hidden')")
    with db.connection.transaction():
        db.sql("LOCK t IN SHARE MODE")
        sink.flush()
        sink.alter({"columns.exclude": None})
        db.sql("ALTER TABLE t DROP secret")
    db.sql("INSERT INTO t VALUES (3)")
    assert [value for _, value in messages_of(kafka, sink)] == [b'{"id":%d}' % n for n in (1, 2, 3)]


def test_a_sinks_exclusion_also_applies_to_a_table_that_lists_its_columns(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, a text, b text, api_token text)")
    sink = db.create_sink("t", {"columns.exclude": "*token*"})
    db.sql("""SELECT kafka_sink.alter_table('t', 't', '{"columns": "id, a, api_token"}')""")
    db.sql("INSERT INTO t VALUES (1, 'a', 'b', 'secret')")
    sink.flush()

    assert kafka.read_committed(sink.topic) == [{"id": 1, "a": "a"}]


def test_a_twin_of_a_renamed_column_takes_its_options(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, a int, other int)")
    sink = db.create_sink("t", {"columns": "id, a", "filter": "a > 0"})
    db.sql("ALTER TABLE t RENAME a TO b")
    db.sql("ALTER TABLE t ADD twin int")
    db.sql("ALTER TABLE t RENAME b TO retired; ALTER TABLE t RENAME twin TO b")
    db.sql("INSERT INTO t (id, retired, b) VALUES (1, 0, 5), (2, 5, 0)")
    db.sql("ALTER TABLE t DROP retired")
    db.sql("INSERT INTO t (id, b) VALUES (3, 6)")
    sink.flush()

    assert kafka.read_committed(sink.topic) == [{"id": 1, "b": 5}, {"id": 3, "b": 6}]
