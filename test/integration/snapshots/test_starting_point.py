"""Where a sink starts: existing rows and later changes meet with no gap and no overlap."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import assert_same_rows, storage, wait_for


@pytest.mark.slow
def test_million_rows_written_during_creation_arrive_once(db, kafka):
    db.create_orders(rows=200_000)
    with (
        db.inserting("orders", rows_per_commit=2000, pause_s=0.001),
        db.inserting("orders", rows_per_commit=1, pause_s=0.001),
    ):
        sink = db.create_sink("orders", {"key.column": "id", "topic.partitions": 3})
        wait_for(lambda: db.value("SELECT max(id) FROM orders") > 1_002_000, timeout_s=180)
    sink.flush(180)

    # The standard row has no array or composite, so to_json's text is already compact.
    expected = db.column("SELECT to_json(orders)::text FROM orders")
    received = [message.value.decode() for message in kafka.scan(sink.topic)]
    assert len(received) == len(expected) >= 1_000_000
    assert set(received) == set(expected)
    assert 200_000 <= sink.view("tables")[0]["snapshot_rows"] < len(expected)


def test_existing_rows_go_first(db, kafka):
    db.create_orders(rows=20_000)
    with db.connection.transaction():
        sink = db.create_sink("orders")
        db.insert("orders", 5)
    db.insert("orders", 5)
    sink.flush()
    assert kafka.read_ids(sink.topic) == list(range(1, 20_011))


def test_snapshot_never_sends_only_changes(db, kafka):
    db.create_orders(rows=10)
    sink = db.create_sink("orders", {"snapshot": "never"})
    db.insert("orders", 2)
    sink.flush()
    assert kafka.read_ids(sink.topic) == [11, 12]


def test_rows_deleted_after_creation_are_still_sent(db, kafka):
    db.create_orders(rows=100)
    with db.connection.transaction():
        sink = db.create_sink("orders")
        sink.pause()
    db.sql("INSERT INTO orders DEFAULT VALUES; DELETE FROM orders")
    db.sql("VACUUM orders")
    sink.resume()
    sink.flush()
    assert kafka.read_ids(sink.topic) == list(range(1, 102))
    assert sink.stats()["ignored_changes"] == 101


def test_creation_in_a_migration_misses_no_row(db, kafka):
    db.create_orders(rows=10)
    with db.inserting("orders"):
        with db.connection.transaction():
            db.insert("orders", 10)
            sink = db.create_sink("orders")
            db.insert("orders", 10)
        sink.wait_until(state="streaming")
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))


def test_transaction_open_at_the_snapshot_is_sent_once(new_postgres, kafka):
    """With more subtransactions than a snapshot can list, and a restart before the scan."""
    db = new_postgres().create_database()
    db.create_orders(rows=10)
    many_subtransactions = """DO $$ BEGIN FOR i IN 1..100 LOOP
        BEGIN INSERT INTO orders DEFAULT VALUES; EXCEPTION WHEN others THEN RAISE; END;
        END LOOP; END $$"""
    sink = db.create_sink("orders", {"snapshot": "never"})
    sink.pause()
    sink.alter({"snapshot": "initial"})
    sink.wait_until(state="paused")

    # resync() makes its slot, waits for this lock, and only then takes its snapshot.
    lock_wait = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with db.connect() as holder, db.connect() as writer, db.connect() as caller:
        with ThreadPoolExecutor() as pool:
            storage.hold_writes(holder, "table_scan")
            resynced = pool.submit(caller.execute, "SELECT kafka_sink.resync('orders')")
            wait_for(lambda: db.value(lock_wait))
            writer.execute("BEGIN")
            writer.execute(many_subtransactions)
            db.insert("orders")
            holder.execute("ROLLBACK")
            resynced.result()
        writer.execute("COMMIT")

    db.sql("CHECKPOINT")
    db.server.restart()
    sink.resume()
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))
    assert sink.view("tables")[0]["snapshot_rows"] == 11


def test_rolled_back_rows_are_never_sent(db, kafka):
    db.create_orders()
    sink = db.create_sink("orders")
    db.sql("BEGIN; INSERT INTO orders (id) VALUES (1); ROLLBACK")
    db.sql("""BEGIN; INSERT INTO orders (id) VALUES (2);
              SAVEPOINT s; INSERT INTO orders (id) VALUES (3); ROLLBACK TO s;
              INSERT INTO orders (id) VALUES (4) ON CONFLICT DO NOTHING; COMMIT""")
    sink.flush()
    assert kafka.read_ids(sink.topic) == [2, 4]


def test_rows_arrive_in_commit_order_across_tables(db, kafka):
    db.sql("CREATE TABLE a (id int); CREATE TABLE b (id int)")
    sink = db.create_sink("a, b", {"topic.partitions": 1})
    with db.connect() as slow:
        slow.execute("BEGIN; INSERT INTO a VALUES (4); INSERT INTO b VALUES (5)")
        db.sql("INSERT INTO b VALUES (1); INSERT INTO a VALUES (2); INSERT INTO b VALUES (3)")
        slow.execute("COMMIT")
    sink.flush()
    assert kafka.read_ids(sink.topic) == [1, 2, 3, 4, 5]


def test_partitions_are_scanned_and_streamed_as_their_parent(db, kafka):
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
              CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (100) PARTITION BY HASH (id);
              CREATE TABLE low0 PARTITION OF low FOR VALUES WITH (MODULUS 2, REMAINDER 0);
              CREATE TABLE low1 PARTITION OF low FOR VALUES WITH (MODULUS 2, REMAINDER 1);
              INSERT INTO t SELECT g, 'old' FROM generate_series(0, 49) g""")
    sink = db.create_sink("t")
    db.sql("""CREATE TABLE high (v text, id int NOT NULL);
              ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (100) TO (200);
              INSERT INTO t SELECT g, 'new' FROM generate_series(50, 149) g""")
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("t"))


@pytest.mark.parametrize("synchronous_commit", ["on", "off"])
def test_commit_is_delivered_with_no_flush(db, kafka, synchronous_commit):
    db.create_orders()
    sink = db.create_sink("orders")
    sink.wait_until(state="streaming")
    db.sql(f"SET synchronous_commit = {synchronous_commit}")
    db.insert("orders")
    sink.wait_until(records_written=1)
    assert kafka.read_ids(sink.topic) == [1]


def test_sink_stops_when_its_owner_loses_the_table(db, kafka):
    alice = db.create_role("alice")
    db.create_orders()
    db.sql(f"""ALTER TABLE orders OWNER TO {alice.role};
               GRANT USAGE ON FOREIGN DATA WRAPPER kafka_sink TO {alice.role}""")
    sink = alice.create_sink("orders")
    db.insert("orders")
    sink.flush()

    db.sql("ALTER TABLE orders OWNER TO CURRENT_USER")
    db.insert("orders")
    assert "no longer owns table public.orders" in sink.wait_until(state="failed")["problem"]
    assert kafka.read_ids(sink.topic) == [1]

    db.sql(f"""ALTER TABLE orders OWNER TO {alice.role};
               GRANT USAGE ON FOREIGN DATA WRAPPER kafka_sink TO {alice.role}""")
    sink.resume()
    sink.flush()
    assert kafka.read_ids(sink.topic) == [1, 2]
