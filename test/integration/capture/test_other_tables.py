"""A sink pays nothing for the changes of other tables, though they still count in its event ids."""

from pathlib import Path

import pytest

from rig import wait_for

ROWS = 20_000

# Each writes ROWS rows to the table "other", which is far more than fits in memory.
WRITES = {
    "insert": f"INSERT INTO other SELECT generate_series(1, {ROWS})",
    "on conflict": f"INSERT INTO other SELECT generate_series(1, {ROWS}) ON CONFLICT DO NOTHING",
    "large values": f"""INSERT INTO other SELECT n, CASE WHEN n < 200 THEN repeat('x', 9000) END
                        FROM generate_series(1, {ROWS}) n""",
    "after DDL": f"""CREATE TEMP TABLE scratch (n int); ALTER TABLE other ADD more int;
                     INSERT INTO other SELECT generate_series(1, {ROWS})""",
    "subtransactions": f"""
        DO $$ BEGIN
            FOR n IN 0..{ROWS // 100 * 2 - 1} LOOP
                BEGIN
                    INSERT INTO other SELECT generate_series(n * 100, n * 100 + 99);
                    PERFORM 1 / (n % 2);
                EXCEPTION WHEN division_by_zero THEN NULL;
                END;
            END LOOP;
        END $$""",
}


def create_sink(db, source="own"):
    db.sql(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '256kB'")
    db.sql("CREATE TABLE IF NOT EXISTS own (id int); CREATE TABLE other (id int UNIQUE, body text)")
    db.sql("ALTER TABLE other ALTER body SET STORAGE EXTERNAL")
    sink = db.create_sink(source, {"headers.metadata": True, "topic.partitions": 1})
    sink.flush()
    return sink


def ordinals(kafka, sink):
    sink.flush()
    ids = [dict(message.headers)["__event_id"] for message in kafka.read(sink.topic)]
    return [int(event_id.split(b"-")[1], 16) for event_id in ids]


def slot_figure(db, sink, column):
    sink.pause_and_wait()
    query = f"SELECT {column} FROM pg_stat_replication_slots WHERE slot_name = %s"
    return db.value(query, [sink.slot_name])


@pytest.mark.parametrize("write", WRITES)
def test_other_rows_are_counted_and_not_spilled(db, kafka, write):
    sink = create_sink(db)
    db.sql(f"INSERT INTO own VALUES (1); {WRITES[write]}; INSERT INTO own VALUES (2)")
    assert ordinals(kafka, sink) == [1, ROWS + 2]
    assert slot_figure(db, sink, "spill_bytes") == 0


def test_copied_rows_are_counted_and_not_spilled(db, kafka):
    sink = create_sink(db)
    with db.connection.transaction():
        with db.connection.cursor().copy("COPY other (id) FROM STDIN") as copy:
            copy.write("".join(f"{n}\n" for n in range(ROWS)))
        db.sql("INSERT INTO own VALUES (1)")
    assert ordinals(kafka, sink) == [ROWS + 1]
    assert slot_figure(db, sink, "spill_bytes") == 0


def test_other_transactions_and_other_sinks_messages_are_not_replayed(db):
    sink = create_sink(db)
    neighbour = db.create_sink("other", name="neighbour")
    before = slot_figure(db, sink, "total_txns")
    sink.resume()
    for n in range(50):
        db.sql("INSERT INTO other VALUES (%s)", [n])
        db.sql("CREATE TEMP TABLE scratch (n int); DROP TABLE scratch")
        db.sql("SELECT pg_logical_emit_message(true, 'prefix', 'text')")
        db.sql("SELECT kafka_sink.emit('neighbour', %s, 'text'::text)", [neighbour.topic])
    sink.flush()
    assert slot_figure(db, sink, "total_txns") == before


def test_count_survives_a_restart_in_the_open_transaction(db, kafka):
    sink = create_sink(db)
    with db.connect() as session, session.transaction():
        session.execute("INSERT INTO other SELECT generate_series(1, 7)")
        for _ in range(3):
            db.sql("CHECKPOINT")
            sink.flush()
        sink.pause_and_wait()
        sink.resume()
        sink.flush()
        session.execute("INSERT INTO own VALUES (1)")
    assert ordinals(kafka, sink) == [8]


def test_rolled_back_ddl_among_other_rows_leaves_the_worker_whole(db, kafka):
    sink = create_sink(db)
    sink.pause_and_wait()
    for n in range(20):
        db.sql("INSERT INTO own VALUES (%s)", [n])
        db.sql("""BEGIN; SAVEPOINT s; CREATE TABLE gone (); ROLLBACK TO s;
                  INSERT INTO other VALUES (NULL); COMMIT""")
        db.sql(f"ALTER TABLE own ADD column_{n} int")
    sink.resume()
    assert ordinals(kafka, sink) == [1] * 20
    assert sink.health()["restarts"] <= 1


def test_user_catalog_table_may_be_dropped_before_its_rows_are_read(db, kafka):
    sink = create_sink(db)
    db.sql("CREATE TABLE catalog (id int) WITH (user_catalog_table = true)")
    sink.pause_and_wait()
    db.sql("INSERT INTO catalog VALUES (1); INSERT INTO own VALUES (1)")
    db.sql("DROP TABLE catalog")
    sink.resume()
    assert ordinals(kafka, sink) == [2]


def test_count_cannot_be_forged(db, kafka):
    sink = create_sink(db)
    with db.connection.transaction():
        count = (9).to_bytes(8, "little")
        db.sql("SELECT pg_logical_emit_message(true, 'kafka_sink dropped', %s::bytea)", [count])
        db.sql("INSERT INTO own VALUES (1)")
    assert ordinals(kafka, sink) == [1]


@pytest.mark.parametrize(
    "join",
    [
        "SELECT kafka_sink.add_table('own', 'other')",
        "ALTER TABLE own ATTACH PARTITION other FOR VALUES FROM (0) TO (9)",
    ],
)
@pytest.mark.parametrize("commits_first", [False, True])
def test_table_that_was_another_is_sent_once_it_joins(db, kafka, join, commits_first):
    db.sql("CREATE TABLE own (id int, body text) PARTITION BY RANGE (id)")
    sink = create_sink(db)
    db.sql("INSERT INTO other VALUES (1); DELETE FROM other")
    sink.flush()
    db.sql("BEGIN")
    db.sql(f"{join}; {'COMMIT; BEGIN;' * commits_first} INSERT INTO other VALUES (2); COMMIT")
    db.sql("INSERT INTO other VALUES (3)")
    sink.flush()
    assert sorted(kafka.read_ids(sink.topic)) == [2, 3]


def wake_ups(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])


def test_worker_is_told_only_of_commits_that_concern_it(new_postgres, kafka):
    """With the WAL writer frozen, an asynchronous commit is flushed only if the worker is told."""
    db = new_postgres({"synchronous_commit": "off", "autovacuum": "off"}).create_database()
    db.sql("CREATE TABLE own (id int) PARTITION BY LIST (id)")
    sink = create_sink(db)
    wal_writer = db.value("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")

    def is_flushed(lsn):
        return db.value("SELECT pg_current_wal_flush_lsn() >= %s::pg_lsn", [lsn])

    def write(statement):
        db.sql(statement)
        return db.value("SELECT pg_current_wal_insert_lsn()::text")

    def copy():
        with db.connection.cursor().copy("COPY own FROM STDIN") as rows:
            rows.write("1\n")

    wait_for(
        lambda: (
            db.value("SELECT wait_event FROM pg_stat_activity WHERE pid = %s", [wal_writer])
            == "WalWriterMain"
        ),
        "the WAL writer to sleep",
    )
    with db.server.frozen(wal_writer):
        db.sql("CREATE TABLE part PARTITION OF own DEFAULT")
        writes = [
            lambda: db.sql("INSERT INTO part VALUES (1)"),
            copy,
            lambda: db.sql("SELECT kafka_sink.emit('own', %s, '{}'::text)", [sink.topic]),
        ]
        for count, own_write in enumerate(writes, start=1):
            own_write()
            kafka.wait_for_messages(sink.topic, count, timeout_s=10)

        # Now and then the worker stores something, which flushes all that came before.
        def leaves_other_commit_alone():
            lsn = write("INSERT INTO other VALUES (NULL)")
            woken = wake_ups(sink.worker_pid)
            wait_for(lambda: wake_ups(sink.worker_pid) >= woken + 3, "the worker's timer")
            return not is_flushed(lsn)

        wait_for(leaves_other_commit_alone, "a commit that stays unflushed", timeout_s=10)
