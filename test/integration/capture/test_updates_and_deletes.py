"""Updates and deletes: an `upsert` topic ends equal to its table, whatever happens to the rows."""

import pytest

from rig import assert_same_rows, mirror, wait_for

UPSERT = {"envelope": "upsert", "topic.partitions": 1, "repair": "manual"}

LARGE = """
    CREATE TABLE t (id int PRIMARY KEY, n int, doc text, packed text);
    ALTER TABLE t ALTER doc SET STORAGE EXTERNAL
"""
DOC = "x" * 9000

# Unlike VACUUM FULL, this gives each out-of-line value a new OID.
NEW_TOAST_TABLE = "ALTER TABLE t ALTER n TYPE int USING n + 0"

# Compressed, and still too large to stay in line.
PACKED = "(SELECT string_agg(repeat(md5(g::text), 4), '') FROM generate_series(1, 400) g)"


def events(kafka, sink):
    sink.flush()
    return [(message.key.decode(), message.json()) for message in kafka.read(sink.topic)]


def assert_mirrors(db, kafka, sink, query="t"):
    sink.flush()
    assert_same_rows(mirror.fold(kafka, sink.topic).values(), db.rows_as_json(query))


def paused(sink):
    sink.flush()
    sink.pause_and_wait()
    return sink


def needs_repair(sink):
    sink.flush()
    return [table["needs_repair"] for table in sink.view("tables")] == [True]


def test_unchanged_out_of_line_values_are_sent_in_full(db, kafka):
    db.sql(LARGE)
    sink = db.create_sink("t", UPSERT)
    db.sql(f"INSERT INTO t VALUES (1, 0, %s, {PACKED})", [DOC])
    db.sql("UPDATE t SET n = 1")
    db.sql("UPDATE t SET id = 2")
    db.sql("ALTER TABLE t REPLICA IDENTITY FULL")
    db.sql("UPDATE t SET n = 2")

    large = {"doc": DOC, "packed": db.value(f"SELECT {PACKED}")}
    assert events(kafka, sink) == [
        ("1", {"id": 1, "n": 0} | large),
        ("1", {"id": 1, "n": 1} | large),
        ("1", None),
        ("2", {"id": 2, "n": 1} | large),
        ("2", {"id": 2, "n": 2} | large),
    ]


def test_a_value_that_vacuum_took_is_left_to_the_change_that_replaced_it(db, kafka):
    db.sql(LARGE)
    db.sql("INSERT INTO t VALUES (1, 0, %s)", [DOC])
    sink = paused(db.create_sink("t", UPSERT))
    db.sql("UPDATE t SET id = 2")
    db.sql("UPDATE t SET doc = 'short'")
    toast = db.value("SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 't'")

    def vacuumed():
        db.sql("VACUUM t")
        return db.value("SELECT pg_relation_size(%s) = 0", [toast])

    wait_for(vacuumed, "the old value to be gone")
    sink.resume()
    assert [(key, row and row["doc"]) for key, row in events(kafka, sink)] == [
        ("1", DOC),
        ("1", None),
        ("2", "short"),
    ]


@pytest.mark.parametrize("rewrite", ["VACUUM FULL t", "REINDEX TABLE t"])
def test_a_mirror_that_is_behind_a_rewrite_ends_equal(db, kafka, rewrite):
    db.sql(LARGE)
    db.sql("INSERT INTO t SELECT g, 0, %s || g FROM generate_series(1, 30) g", [DOC])
    options = UPSERT | {"delivery.guarantee": "exactly-once", "flush.batch.size": 7}
    sink = paused(db.create_sink("t", options))
    db.sql("UPDATE t SET n = 1, id = CASE WHEN id % 3 = 0 THEN -id ELSE id END")
    db.sql("DELETE FROM t WHERE id = 1")
    db.sql(rewrite)
    sink.resume()
    assert_mirrors(db, kafka, sink)
    assert not needs_repair(sink)


def test_a_row_is_read_again_as_the_owner_of_its_table(db, kafka):
    owner = db.create_role("owner")
    db.sql(f"""
        {LARGE};
        CREATE FUNCTION as_owner() RETURNS int IMMUTABLE LANGUAGE plpgsql AS
            $$BEGIN RETURN 0; END$$;
        CREATE INDEX ON t ((n + as_owner()));
        ALTER TABLE t OWNER TO {owner.role}, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        INSERT INTO t VALUES (1, 0, '{DOC}')
    """)
    sink = paused(db.create_sink("t", UPSERT))
    db.sql("UPDATE t SET n = 1")
    db.sql(NEW_TOAST_TABLE)

    # The planner runs the constant parts of an index's expression.
    db.sql("""
        CREATE OR REPLACE FUNCTION as_owner() RETURNS int IMMUTABLE LANGUAGE plpgsql AS
            $$BEGIN RAISE LOG 'planned as %', current_user; RETURN 0; END$$
    """)
    sink.resume()
    assert events(kafka, sink)[-1] == ("1", {"id": 1, "n": 1, "doc": DOC, "packed": None})
    assert db.server.log.wait_for(r"planned as (\w+)")[1] == owner.role


def test_reading_a_row_again_does_not_deadlock_with_a_migration(db, kafka):
    db.sql(f"""
        CREATE TABLE t (id int PRIMARY KEY, n int, doc text) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF t DEFAULT;
        ALTER TABLE part ALTER doc SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 0, '{DOC}')
    """)
    sink = paused(db.create_sink("t", UPSERT))
    db.sql("UPDATE t SET n = 1")
    db.sql(NEW_TOAST_TABLE)
    with db.connect() as migration, migration.transaction():
        migration.execute("LOCK part")
        sink.resume()
        assert "timed out" in db.error("SELECT kafka_sink.flush('t', '2 s')").message_primary
        migration.execute("LOCK t")
    assert_mirrors(db, kafka, sink)


def test_an_out_of_line_key_and_a_missing_default_are_in_the_old_row(db, kafka):
    db.sql(
        "CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL"
    )
    sink = db.create_sink("t", UPSERT)
    key = "k" * 2500
    db.sql("INSERT INTO t VALUES (%s, 0)", [key])
    db.sql("ALTER TABLE t ADD cur text NOT NULL DEFAULT 'EUR'")
    db.sql("UPDATE t SET n = 1")
    db.sql("DELETE FROM t")
    assert events(kafka, sink) == [
        (key, {"id": key, "n": 0}),
        (key, {"id": key, "n": 1, "cur": "EUR"}),
        (key, None),
    ]


def test_a_row_that_moves_between_partitions_is_deleted_and_created(db, kafka):
    db.sql("""
        CREATE TABLE t (id int, region text, v text, PRIMARY KEY (id, region))
            PARTITION BY LIST (region);
        ALTER TABLE t REPLICA IDENTITY FULL
    """)
    sink = db.create_sink("t", UPSERT)
    db.sql("""
        CREATE TABLE t_eu PARTITION OF t FOR VALUES IN ('eu');
        CREATE TABLE t_us (v text, region text NOT NULL, id int NOT NULL);
        ALTER TABLE t ATTACH PARTITION t_us FOR VALUES IN ('us');
        INSERT INTO t VALUES (1, 'eu', 'x'); UPDATE t SET region = 'us'; DELETE FROM t
    """)
    eu, us = '{"id":1,"region":"eu"}', '{"id":1,"region":"us"}'
    assert events(kafka, sink) == [
        (eu, {"id": 1, "region": "eu", "v": "x"}),
        (eu, None),
        (us, {"id": 1, "region": "us", "v": "x"}),
        (us, None),
    ]
    assert not needs_repair(sink)


def test_a_partition_is_the_sinks_only_while_it_is_attached(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id)")
    sink = paused(db.create_sink("t", UPSERT))
    for statement in [
        "CREATE TABLE staged (id int PRIMARY KEY); INSERT INTO staged VALUES (5)",
        "ALTER TABLE t ATTACH PARTITION staged FOR VALUES FROM (0) TO (10)",
        "INSERT INTO t VALUES (6)",
        "ALTER TABLE t DETACH PARTITION staged",
        "INSERT INTO staged VALUES (7); DROP TABLE staged",
    ]:
        db.sql(statement)
    sink.resume()
    assert events(kafka, sink) == [("6", {"id": 6})]
    assert needs_repair(sink)


def test_truncation_needs_repair_and_health_gives_the_command(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    sink = db.create_sink("t", UPSERT)
    db.sql("VACUUM FULL t")
    assert not needs_repair(sink)

    db.sql("BEGIN; TRUNCATE t; INSERT INTO t VALUES (2); COMMIT")
    assert needs_repair(sink)
    health = sink.health()
    assert (health["state"], health["healthy"], health["needs_action"]) == (
        "streaming",
        False,
        True,
    )
    assert health["problem"].endswith("table public.t, because the table was truncated")
    assert health["hint"] == "SELECT * FROM kafka_sink.verify('t', 'public.t', repair => true);"


def test_a_row_that_leaves_the_filter_is_deleted_and_one_that_enters_is_created(db, kafka):
    db.sql("""
        CREATE TABLE t (id int PRIMARY KEY, n int); ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, 1), (2, 0), (3, NULL)
    """)
    sink = paused(db.create_sink("t", UPSERT | {"filter": "n > 0"}))
    db.sql("""
        INSERT INTO t VALUES (4, 0); UPDATE t SET n = -1 WHERE id = 4; DELETE FROM t WHERE id = 4;
        UPDATE t SET n = 0 WHERE id = 1;
        UPDATE t SET n = 2 WHERE id = 2;
        UPDATE t SET n = 3, id = 5 WHERE id = 3;
        ALTER TABLE t RENAME n TO m;
        UPDATE t SET m = NULL, id = 6 WHERE id = 5
    """)
    sink.resume()
    assert events(kafka, sink) == [
        ("1", {"id": 1, "n": 1}),
        ("1", None),
        ("2", {"id": 2, "n": 2}),
        ("5", {"id": 5, "n": 3}),
        ("5", None),
    ]
    assert db.column("SELECT key FROM kafka_sink.preview('t')") == ["2"]


def test_append_filters_on_any_column_even_one_that_is_not_sent(db, kafka):
    db.sql("CREATE TABLE t (id int, secret text); INSERT INTO t VALUES (1, 'no'), (2, 'yes')")
    sink = db.create_sink("t", {"filter": "upper(secret) = 'YES'", "columns": "id"})
    db.sql("INSERT INTO t VALUES (3, 'Yes'), (4, NULL)")
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), [{"id": 2}, {"id": 3}])


def test_a_filter_that_fails_is_named_and_can_be_mended(db, kafka):
    db.sql("CREATE TABLE t (id int, n int)")
    sink = db.create_sink("t", {"filter": "10 / n > 1"})
    db.sql("INSERT INTO t VALUES (1, 1), (2, 0), (3, 2)")
    assert '"filter" of table "public.t"' in sink.wait_for_failure("division by zero")["hint"]

    sink.alter({"filter": "10 / nullif(n, 0) > 1"})
    sink.resume()
    sink.flush()
    assert {row["id"] for row in kafka.read_committed(sink.topic)} == {1, 3}


def test_a_materialized_view_is_followed_through_concurrent_refreshes(db, kafka):
    db.sql("""
        CREATE TABLE sales (shop int, amount int); INSERT INTO sales VALUES (1, 5), (2, 7), (3, 1);
        CREATE MATERIALIZED VIEW t AS SELECT shop, sum(amount) FROM sales GROUP BY shop;
        CREATE UNIQUE INDEX ON t (shop);
        ALTER MATERIALIZED VIEW t REPLICA IDENTITY FULL
    """)
    sink = db.create_sink("t", UPSERT | {"key.column": "shop"})
    sink.flush()
    db.sql("DELETE FROM sales WHERE shop = 1; INSERT INTO sales VALUES (2, 1), (4, 4)")
    db.sql("REFRESH MATERIALIZED VIEW CONCURRENTLY t")
    assert not needs_repair(sink)
    assert mirror.fold(kafka, sink.topic) == {
        b"2": {"shop": 2, "sum": 8},
        b"3": {"shop": 3, "sum": 1},
        b"4": {"shop": 4, "sum": 4},
    }


def test_a_change_from_before_the_key_was_logged_is_made_good(db, kafka):
    db.sql("CREATE TABLE t (id int UNIQUE); INSERT INTO t VALUES (1)")
    options = {"key.column": "id", "topic.config.cleanup.policy": "compact"}
    sink = paused(db.create_sink("t", options))
    db.sql("DELETE FROM t")
    db.sql("ALTER TABLE t REPLICA IDENTITY FULL")
    sink.alter({"envelope": "upsert"})
    sink.resume()
    assert_mirrors(db, kafka, sink)
    assert sink.health()["healthy"]


def test_a_keyed_scan_resumes_and_puts_no_older_row_after_a_newer_one(new_postgres, kafka):
    server = new_postgres()
    db = server.create_database()
    db.sql("""
        CREATE TABLE t (tenant text, id uuid, v int, PRIMARY KEY (tenant, id));
        INSERT INTO t SELECT 'c' || g % 7, md5(g::text)::uuid, g FROM generate_series(1, 5000) g
    """)
    options = {"delivery.guarantee": "exactly-once", "snapshot.rows.per.second": 200}
    sink = db.create_sink("t", UPSERT | options)
    wait_for(lambda: sink.view("tables")[0]["snapshot_rows"] > 0, "the snapshot to begin")
    server.restart("immediate")

    db = server.database(db.name)
    sink = db.sink(sink.name)
    db.sql("UPDATE t SET tenant = 'a' WHERE v IN (6, 4990)")
    db.sql("UPDATE t SET v = -v WHERE v > 4995")
    db.sql("BEGIN; DELETE FROM t WHERE v = 4000; ROLLBACK")
    db.sql("SELECT FROM t WHERE v = 4001 FOR UPDATE")
    wait_for(
        lambda: any(row and row["v"] < 0 for row in kafka.read_committed(sink.topic)),
        "the changes to overtake the snapshot",
    )
    sink.alter({"snapshot.rows.per.second": 0})
    assert_mirrors(db, kafka, sink)
    assert len(mirror.fold(kafka, sink.topic)) == 5000
