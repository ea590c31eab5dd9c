"""A change has the shape and labels that it had when it was written, however late it is decoded."""

import pytest


@pytest.fixture(params=["paused", "running"])
def messages_after(request, db, kafka):
    """Runs each statement, or function, under a new sink on table "t", and reads its topic."""

    def run(*statements, options=None):
        sink = db.create_sink("t", {"topic.partitions": 1, **(options or {})})
        sink.flush()
        if request.param == "paused":
            sink.pause_and_wait()
        for statement in statements:
            if callable(statement):
                statement()
            else:
                db.sql(statement)
        if request.param == "paused":
            sink.resume()
        sink.flush()
        return kafka.read(db.topic("t"))

    return run


def values(messages):
    return [message.value.decode() for message in messages]


def test_columns_come_and_go_and_are_renamed(db, messages_after):
    db.sql("CREATE TABLE t (id int, a text)")
    messages = messages_after(
        "INSERT INTO t VALUES (1, 'x')",
        "ALTER TABLE t ADD b int",
        "INSERT INTO t VALUES (2, 'x', 20)",
        """BEGIN;
           INSERT INTO t VALUES (3, 'x', 30); ALTER TABLE t DROP a; INSERT INTO t VALUES (4, 40);
           SAVEPOINT s; ALTER TABLE t DROP b; INSERT INTO t VALUES (0); ROLLBACK TO s;
           INSERT INTO t VALUES (5, 50);
           COMMIT""",
        "ALTER TABLE t RENAME id TO k; ALTER TABLE t RENAME b TO id",
        "INSERT INTO t VALUES (6, 60)",
        options={"key.column": "id"},
    )

    assert values(messages) == [
        '{"id":1,"a":"x"}',
        '{"id":2,"a":"x","b":20}',
        '{"id":3,"a":"x","b":30}',
        '{"id":4,"b":40}',
        '{"id":5,"b":50}',
        '{"k":6,"id":60}',
    ]

    # The key is the column that has the name.
    assert [message.key for message in messages] == [b"1", b"2", b"3", b"4", b"5", b"60"]


def test_types_change_under_a_table_that_does_not(db, messages_after):
    db.sql("""
        CREATE TYPE mood AS ENUM ('sad');
        CREATE TYPE dims AS (w int, unit text);
        CREATE DOMAIN sizes AS dims[];
        CREATE TABLE t (m mood, d sizes)
    """)
    messages = messages_after(
        "INSERT INTO t VALUES ('sad', ARRAY[ROW(1, 'cm')::dims])",
        "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'; ALTER TYPE mood ADD VALUE 'glad'",
        "ALTER TYPE dims ADD ATTRIBUTE h int",
        "INSERT INTO t SELECT * FROM t UNION ALL SELECT 'glad', ARRAY[ROW(2, 'm', 3)::dims]",
        "ALTER TYPE dims DROP ATTRIBUTE unit; ALTER TYPE dims RENAME ATTRIBUTE w TO width",
        "INSERT INTO t SELECT * FROM t WHERE m = 'glad'",
        "ALTER TABLE t DROP m, DROP d; DROP TYPE mood, dims CASCADE",
    )

    assert values(messages) == [
        '{"m":"sad","d":[{"w":1,"unit":"cm"}]}',
        '{"m":"blue","d":[{"w":1,"unit":"cm","h":null}]}',
        '{"m":"glad","d":[{"w":2,"unit":"m","h":3}]}',
        '{"m":"glad","d":[{"width":2,"h":3}]}',
    ]


def test_a_type_changes_in_the_middle_of_another_transaction(db, messages_after):
    def straddle():
        with db.connect() as other, other.transaction():
            other.execute("INSERT INTO t VALUES (ROW(1), 'sad')")
            db.sql(
                "ALTER TYPE dims ADD ATTRIBUTE h int; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'"
            )

            # Taking a new lock makes a transaction notice what others have changed.
            other.execute("LOCK unrelated")
            other.execute("INSERT INTO t VALUES (ROW(2, 3), 'blue')")

    db.sql("""
        CREATE TYPE dims AS (w int);
        CREATE TYPE mood AS ENUM ('sad');
        CREATE TABLE t (d dims, m mood);
        CREATE TABLE unrelated ()
    """)
    messages = messages_after(
        "INSERT INTO t VALUES (ROW(0), 'sad')", straddle, "INSERT INTO t VALUES (ROW(4, 5), 'blue')"
    )

    assert values(messages) == [
        '{"d":{"w":0},"m":"sad"}',
        '{"d":{"w":1},"m":"sad"}',
        '{"d":{"w":2,"h":3},"m":"blue"}',
        '{"d":{"w":4,"h":5},"m":"blue"}',
    ]


def test_partitions_take_the_column_order_of_their_parent(db, messages_after):
    db.sql("""
        CREATE TABLE t (id int, region text, v text, PRIMARY KEY (id, region))
            PARTITION BY LIST (region);
        CREATE TABLE t_us (v text, gone int, region text NOT NULL, id int NOT NULL);
        ALTER TABLE t_us DROP gone;
        ALTER TABLE t ATTACH PARTITION t_us FOR VALUES IN ('us');
        INSERT INTO t VALUES (1, 'us', 'scanned')
    """)
    messages = messages_after(
        "CREATE TABLE t_eu PARTITION OF t FOR VALUES IN ('eu') PARTITION BY RANGE (id)",
        "CREATE TABLE t_eu_all PARTITION OF t_eu DEFAULT",
        "INSERT INTO t VALUES (2, 'eu', 'x')",
        "UPDATE t SET region = 'us' WHERE id = 2",
        "ALTER TABLE t RENAME v TO w",
        "INSERT INTO t_us VALUES ('y', 'us', 3)",
    )

    # A row that moves is an insert into its new partition.
    assert values(messages) == [
        '{"id":1,"region":"us","v":"scanned"}',
        '{"id":2,"region":"eu","v":"x"}',
        '{"id":2,"region":"us","v":"x"}',
        '{"id":3,"region":"us","w":"y"}',
    ]


def test_a_partition_counts_only_while_it_is_attached(db, messages_after):
    """It is empty whenever it is attached, as a scan would send the rows that came with it."""
    db.sql("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id)")
    messages = messages_after(
        "CREATE TABLE staged (id int PRIMARY KEY); INSERT INTO staged VALUES (5)",
        "DELETE FROM staged",
        "ALTER TABLE t ATTACH PARTITION staged FOR VALUES FROM (0) TO (10)",
        "INSERT INTO t VALUES (6)",
        "ALTER TABLE t DETACH PARTITION staged",
        "INSERT INTO staged VALUES (7)",
        "DELETE FROM staged",
        "CREATE TABLE middle PARTITION OF t DEFAULT PARTITION BY RANGE (id)",
        "ALTER TABLE middle ATTACH PARTITION staged DEFAULT",
        "INSERT INTO staged VALUES (8)",
        "ALTER TABLE t DETACH PARTITION middle; INSERT INTO staged VALUES (9)",
        "DROP TABLE staged",
    )

    assert values(messages) == ['{"id":6}', '{"id":8}']


def test_a_partition_that_goes_before_its_scan_sends_only_its_changes(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id)")
    sink = db.create_sink("t")
    sink.flush()
    sink.pause_and_wait()
    db.sql("CREATE TABLE staged (id int PRIMARY KEY); INSERT INTO staged VALUES (5)")
    db.sql("ALTER TABLE t ATTACH PARTITION staged DEFAULT")
    db.sql("INSERT INTO t VALUES (6)")
    db.sql("ALTER TABLE t DETACH PARTITION staged")
    db.sql("DROP TABLE staged")
    sink.resume()
    sink.flush()
    assert kafka.read_ids(sink.topic) == [6]


def test_rewrites_send_nothing_and_spoil_nothing(db, messages_after):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, amt int)")
    messages = messages_after(
        "INSERT INTO t VALUES (1, 250), (2, 100)",
        "ALTER TABLE t ADD cur text NOT NULL DEFAULT 'EUR'",
        "DELETE FROM t WHERE id = 2",
        "ALTER TABLE t ALTER amt TYPE numeric(9,2) USING amt / 100.0",
        "INSERT INTO t VALUES (3, 1)",
        "VACUUM FULL t",
        "TRUNCATE t; INSERT INTO t VALUES (4, 2, 'USD')",
    )

    assert values(messages) == [
        '{"id":1,"amt":250}',
        '{"id":2,"amt":100}',
        '{"id":3,"amt":1.00,"cur":"EUR"}',
        '{"id":4,"amt":2.00,"cur":"USD"}',
    ]


def test_a_scan_of_today_does_not_lend_its_shape_to_older_changes(db, kafka):
    db.sql("""
        CREATE TYPE mood AS ENUM ('sad');
        CREATE TABLE t (id int, m mood, gone text);
        INSERT INTO t SELECT -g, 'sad', 'x' FROM generate_series(1, 500) g
    """)
    sink = db.create_sink("t", {"snapshot.rows.per.second": 10, "topic.partitions": 1})
    sink.wait_until(records_written=bool)
    sink.pause_and_wait()
    db.sql("INSERT INTO t SELECT g, 'sad', 'x' FROM generate_series(1, 3) g")
    db.sql("ALTER TABLE t DROP gone, ADD n int DEFAULT 7")
    db.sql("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'")
    sink.alter({"snapshot.rows.per.second": 0})
    sink.resume()
    sink.flush()

    rows = kafka.read_committed(db.topic("t"))
    assert sorted(row["id"] for row in rows) == [*range(-500, 0), 1, 2, 3]
    assert [row for row in rows if row["id"] > 0] == [
        {"id": n, "m": "sad", "gone": "x"} for n in (1, 2, 3)
    ]
    assert {"id": -500, "m": "blue", "n": 7} in rows


def test_a_scan_waits_for_the_commit_that_brings_its_table(new_postgres, kafka):
    """A worker that is behind learns of the scan early, and gets to its snapshot long before."""
    db = new_postgres({"max_prepared_transactions": 1}).create_database()
    db.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE SCHEMA s; CREATE TABLE s.other (id int)")
    sink = db.create_sink("public.*", {"topic": db.topic("{table}")}, name="s")
    sink.flush()
    with db.server.frozen(sink.worker_pid):
        db.sql("ALTER TABLE t ADD n int")
        db.sql("BEGIN; CREATE TABLE late AS SELECT 1 AS id; PREPARE TRANSACTION 'late'")
        db.sql("INSERT INTO s.other SELECT generate_series(1, 500000)")
        db.sql("COMMIT PREPARED 'late'")
    sink.flush()
    assert kafka.read_committed(db.topic("late")) == [{"id": 1}]
