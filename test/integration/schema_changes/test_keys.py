"""A table may get another key, or have none for a while, and no table's keys meet another's."""

import psycopg
import pytest

from rig import mirror
from schema_changes.sink_pair import SinkPair

TABLE = """
    CREATE TABLE t (id int PRIMARY KEY, big bigint NOT NULL, v text);
    INSERT INTO t SELECT g, g + 100, 'v' FROM generate_series(1, 5) g
"""
DROP_KEY = "ALTER TABLE t DROP CONSTRAINT t_pkey"
WRITES = "DELETE FROM t WHERE id = 1; UPDATE t SET id = 6, big = 106 WHERE id = 2"


def live_keys(pair, topic):
    first, second = (sorted(map(int, mirror.fold(pair.kafka, t))) for t in pair.topics(topic))
    assert first == second
    return first


def test_the_same_key_is_made_again_and_nothing_is_sent(db, kafka):
    db.sql(TABLE)
    pair = SinkPair(db, kafka, "t")
    pair.migrate(
        f"{DROP_KEY}; ALTER TABLE t ADD PRIMARY KEY (id)",
        "CREATE UNIQUE INDEX CONCURRENTLY rebuilt ON t (id)",
        f"{DROP_KEY}, ADD PRIMARY KEY USING INDEX rebuilt",
    )
    pair.assert_healthy()
    assert [len(messages) for messages in pair.read("t")] == [5, 5]
    assert db.notices == []


@pytest.mark.parametrize(
    "transactions",
    [
        [f"{DROP_KEY}; {WRITES}; ALTER TABLE t ADD PRIMARY KEY (big)"],
        [DROP_KEY, WRITES, "ALTER TABLE t ADD PRIMARY KEY (big)"],
        [
            "CREATE UNIQUE INDEX CONCURRENTLY by_big ON t (big)",
            f"{DROP_KEY}, ADD PRIMARY KEY USING INDEX by_big",
            WRITES,
        ],
    ],
    ids=["one transaction", "no transaction", "using an index"],
)
def test_no_message_is_left_under_an_old_key(db, kafka, transactions):
    db.sql(TABLE)
    pair = SinkPair(db, kafka, "t")
    pair.migrate(*transactions, "DELETE FROM t WHERE id = 3")
    assert live_keys(pair, "t") == [104, 105, 106]
    pair.assert_equal("t")
    pair.assert_healthy()
    assert db.value("SELECT relreplident FROM pg_class WHERE oid = 't'::regclass") == "d"


@pytest.mark.parametrize("way", [[], ["--single-transaction"]], ids=["plain", "one transaction"])
def test_a_table_is_restored_from_a_dump_with_clean(db, kafka, way):
    db.sql(TABLE)
    pair = SinkPair(db, kafka, "t", {"columns.exclude": "v"})
    run, conninfo = db.server.installation.run, db.server.conninfo(db.name)
    script = run("pg_dump", "--clean", "--table=t", conninfo)
    assert "DROP CONSTRAINT t_pkey" in script
    db.sql(WRITES)
    with pair.migration():
        run("psql", "--set=ON_ERROR_STOP=1", *way, "--file=-", conninfo, stdin=script)
        db.sql("DELETE FROM t WHERE id = 3")
    assert live_keys(pair, "t") == [1, 2, 4, 5]
    pair.assert_equal("t", hidden=["v"])
    pair.assert_healthy()


def test_a_new_partition_is_given_the_identity_that_the_filter_needs(db, kafka):
    db.sql("""
        CREATE TABLE t (id int PRIMARY KEY, shown bool) PARTITION BY RANGE (id);
        CREATE TABLE t_0 PARTITION OF t FOR VALUES FROM (0) TO (10);
        ALTER TABLE t REPLICA IDENTITY FULL;
        ALTER TABLE t_0 REPLICA IDENTITY FULL
    """)
    identity = "SELECT relreplident FROM pg_class WHERE oid = 't_1'::regclass"
    pair = SinkPair(db, kafka, "t", {"filter": "shown"})
    pair.migrate(
        """CREATE TABLE t_1 PARTITION OF t FOR VALUES FROM (10) TO (20);
           INSERT INTO t VALUES (1, true), (11, true), (12, true), (13, false);
           UPDATE t SET shown = false WHERE id = 11""",
        "UPDATE t SET shown = NOT shown WHERE id > 11",
    )
    assert live_keys(pair, "t") == [1, 13]
    pair.assert_healthy()
    assert sum("has given table public.t_1 REPLICA IDENTITY FULL" in n for n in db.notices) == 1
    assert db.value(identity) == "f"

    pair.migrate("ALTER TABLE t DETACH PARTITION t_1")
    assert live_keys(pair, "t") == [1]
    assert db.value(identity) == "d"


def test_tables_with_no_key_wait_alone_and_catch_up(db, kafka):
    db.sql("""
        CREATE TABLE keyed (id int PRIMARY KEY);
        CREATE TABLE indexed (id int NOT NULL UNIQUE);
        CREATE TABLE nullable (id int UNIQUE);
        CREATE TABLE bare (id int)
    """)
    going, waiting = ["keyed", "indexed"], ["nullable", "bare"]
    for table in going + waiting:
        db.sql(f"INSERT INTO {table} VALUES (1), (2)")
    pair = SinkPair(db, kafka, "public.*")
    for table in waiting:
        assert any(f"cannot send table public.{table} for now" in n for n in db.notices)

    pair.migrate(*(f"UPDATE {table} SET id = 3 WHERE id = 1" for table in going + waiting))
    assert [live_keys(pair, table) for table in going + waiting] == [[2, 3], [2, 3], [], []]
    for sink in pair.sinks:
        assert not sink.health()["healthy"]
        assert {row["source"] for row in sink.view("tables") if row["problem"]} == set(waiting)

    pair.migrate(
        "ALTER TABLE bare ADD PRIMARY KEY (id)",
        "ALTER TABLE nullable ALTER id SET NOT NULL",
        *(f"DELETE FROM {table} WHERE id = 2" for table in waiting),
    )
    assert [live_keys(pair, table) for table in waiting] == [[3], [3]]
    pair.assert_healthy()


def test_tenants_cannot_overwrite_each_other_s_keys(db, kafka):
    tenant = "CREATE SCHEMA {0} CREATE TABLE a (id int PRIMARY KEY); INSERT INTO {0}.a VALUES ({1})"
    collision = "would overwrite each other's keys"
    shared = {"envelope": "upsert", "topic": db.topic("all.{table}")}
    db.sql(tenant.format("t1", 1))
    db.sql(tenant.format("u", 1))
    with pytest.raises(psycopg.Error, match=collision):
        db.create_sink("t*.*, u.*", shared)
    sink = db.create_sink("t*.*", shared, name="s")
    assert collision in db.error("SELECT kafka_sink.add_table('s', 'u.*')").message_primary

    # DDL is not refused, so the table that it brings waits.
    db.sql(tenant.format("t2", 2))
    sink.flush()
    assert collision in sink.health()["problem"]
    assert list(mirror.fold(kafka, db.topic("all.a"))) == [b"1"]

    sink.alter({"topic": db.topic("{schema}.{table}")})
    db.sql("SELECT kafka_sink.add_table('s', 'u.*')")
    sink.flush()
    assert sink.health()["healthy"]
    live = [list(mirror.fold(kafka, db.topic(f"{schema}.a"))) for schema in ("t1", "t2", "u")]
    assert live == [[b"1"], [b"2"], [b"1"]]
