"""A transaction with very many subtransactions is decoded like any other."""

import pytest

LOOP = """
    DO $$ BEGIN
        FOR i IN 1..{rounds} LOOP
            BEGIN
                INSERT INTO t VALUES (i, repeat('p', {width}));
                PERFORM 1 / (i % 100);
            EXCEPTION WHEN division_by_zero THEN NULL;
            END;
        END LOOP;
    END $$
"""


def spills(db, sink):
    sink.pause()
    sink.wait_until(worker_pid=None)
    query = "SELECT spill_count FROM pg_stat_replication_slots WHERE slot_name = %s"
    return db.value(query, [sink.slot_name])


def run_loop(db, kafka, rounds, width):
    db.sql("CREATE TABLE t (id int, pad text); ALTER TABLE t ALTER pad SET STORAGE PLAIN")
    sink = db.create_sink("t", {"columns": "id", "topic.partitions": 1})
    db.sql(LOOP.format(rounds=rounds, width=width))
    sink.flush(timeout_s=300)
    ids = [row["id"] for row in kafka.read_committed(sink.topic)]
    assert ids == [i for i in range(1, rounds + 1) if i % 100]
    return sink


def test_small_subtransactions_are_not_spilled_one_by_one(db, kafka):
    assert spills(db, run_loop(db, kafka, rounds=100_000, width=50)) == 0


@pytest.mark.parametrize("rounds", [5000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_large_subtransactions_are_spilled_and_keep_their_order(db, kafka, rounds):
    assert spills(db, run_loop(db, kafka, rounds, width=7000)) > 0


def test_large_transaction_with_savepoints_that_has_rolled_back_is_passed_over(db, kafka):
    db.sql(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '64kB'")
    db.sql("CREATE TABLE t (id int)")
    sink = db.create_sink("t")
    sink.pause_and_wait()
    db.sql("BEGIN; SAVEPOINT s; INSERT INTO t VALUES (1); RELEASE s")
    db.sql("INSERT INTO t SELECT generate_series(2, 5000); ROLLBACK; INSERT INTO t VALUES (0)")
    sink.resume()
    sink.flush(timeout_s=20)
    assert kafka.read_ids(sink.topic) == [0]
