"""Kafka never gets ahead of a standby, and a promotion either goes on or names its gap."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from rig import (
    EXACTLY_ONCE,
    GUARANTEES,
    assert_delivered,
    assert_same_rows,
    mirror,
    storage,
    wait_for,
)


def wait_until_held_back(sink):
    status = sink.wait_until(problem=lambda text: "waiting for a standby" in (text or ""))
    assert not status["needs_action"]


def test_nothing_is_streamed_or_scanned_before_the_synchronous_standby_has_it(pair, kafka):
    db = pair.db
    pair.make_synchronous()
    streaming = db.create_sinks("orders")
    for sink in streaming:
        sink.flush()
    pair.standby.stop()

    # Rows that sessions can see, and so a scan, although the standby does not have them.
    db.sql("SET synchronous_commit = local")
    db.insert("orders", 10)
    scanning = [
        db.create_sink("orders", name="scan"),
        db.create_sink("orders", EXACTLY_ONCE, name="exact_scan"),
    ]
    with db.connect() as waiter, ThreadPoolExecutor(1) as pool:
        commit = pool.submit(waiter.execute, "INSERT INTO orders DEFAULT VALUES")
        try:
            wait_for(lambda: db.rows("SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
            for sink in streaming + scanning:
                wait_until_held_back(sink)
            sent = [len(kafka.read(s.topic, "read_uncommitted")) for s in streaming + scanning]
            assert sent == [100, 100, 0, 0]
            assert "standby" in db.error("SELECT kafka_sink.flush('plain', '0 s')").message_primary
        finally:
            pair.standby.start()
        commit.result()
    for sink in streaming + scanning:
        assert_delivered(kafka, sink)
        sink.wait_until(healthy=True)

    # The hint's other way out, after a restart that forgets how far the standby had come.
    pair.standby.stop()
    db.insert("orders")
    pair.primary.restart()
    pair.primary.reload({"synchronous_standby_names": None})
    for sink in streaming:
        assert_delivered(kafka, sink)


def test_nothing_is_sent_before_the_synchronized_standby_slots_have_it(
    installation, request, kafka
):
    if installation.major_version < 17:
        pytest.skip("synchronized_standby_slots came with PostgreSQL 17")
    pair = request.getfixturevalue("pair")
    pair.primary.reload({"synchronized_standby_slots": "standby"})
    sinks = pair.db.create_sinks("orders")
    for sink in sinks:
        sink.flush()
    pair.standby.stop()
    pair.db.insert("orders", 10)
    sinks.append(pair.db.create_sink("orders", name="scan"))
    for sink in sinks:
        wait_until_held_back(sink)
    assert [len(kafka.read(sink.topic, "read_uncommitted")) for sink in sinks] == [100, 100, 0]

    pair.standby.start()
    for sink in sinks:
        assert_delivered(kafka, sink)


def test_promotion_with_the_slot_goes_on_unaided(pair, kafka):
    sinks = pair.db.create_sinks("orders")
    for sink in sinks:
        sink.flush()
    pair.wait_until_ready()
    pair.make_synchronous()
    with pair.db.inserting("orders"):
        for sink in sinks:
            sink.wait_until(records_written=lambda count: count > 500)
        epochs = [sink.stats()["last_committed_epoch"] for sink in sinks]
        db = pair.fail_over()

    db.insert("orders", 10)
    assert_delivered(kafka, db.sink("exact"))
    assert_delivered(kafka, db.sink("plain"), allow_repeats=True)
    assert db.sink("plain").flush() > epochs[0]
    assert db.sink("exact").flush() > epochs[1]


def test_promotion_without_the_slot_stops_until_resync(pair, kafka):
    pair.standby.restart(settings={"shared_preload_libraries": ""})
    for sink in pair.db.create_sinks("orders"):
        sink.flush()
    pair.standby.wait_for_replay(pair.primary)
    sinks = [pair.standby_db.sink(name) for name in ("plain", "exact")]
    for sink in sinks:
        assert "standby" in sink.wait_until(state="paused", worker_pid=None)["problem"]

    db = pair.fail_over()
    db.server.restart(settings={"shared_preload_libraries": "kafka_sink"})
    db.insert("orders", 10)
    for sink in sinks:
        status = sink.wait_for_failure(
            "is missing, so changes that were not yet delivered are lost"
        )
        assert f"SELECT kafka_sink.resync('{sink.name}', take_over => true);" in status["hint"]
        assert len(kafka.read(sink.topic)) == 100
        sink.resync(take_over=True)
        sink.flush()
        assert_same_rows(kafka.read_committed(sink.topic)[100:], db.rows_as_json("orders"))


def test_scan_cut_short_by_ddl_that_a_failover_undoes_is_completed(pair, kafka):
    pair.db.insert("orders", 900)
    sink = pair.db.create_sink("orders", {**EXACTLY_ONCE, "snapshot.rows.per.second": 10})
    sink.wait_until(records_written=bool)
    pair.wait_until_ready()
    pair.make_synchronous()
    sink.wait_until(healthy=True)
    pair.standby.wait_for_replay(pair.primary)
    pair.standby.stop()

    pair.db.sql("SET synchronous_commit = local; TRUNCATE orders")
    wait_for(lambda: any("starts again" in entry["detail"] for entry in sink.view("history")))
    wait_until_held_back(sink)
    db = pair.fail_over()
    db.sink("orders").alter({"snapshot.rows.per.second": 0})
    assert db.value("SELECT count(*) FROM orders") == 1000
    assert_delivered(kafka, db.sink("orders"), allow_repeats=True)


@contextmanager
def sent_but_unseen(pair, sink, statement):
    """The statement's commit reaches Kafka, while no snapshot sees it until the block ends."""
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query = %s"
    pair.standby.admin.sql("SELECT pg_wal_replay_pause()")
    with pair.db.connect() as writer, ThreadPoolExecutor() as pool:
        writer.execute("SET synchronous_commit = remote_apply")
        pool.submit(writer.execute, statement)
        try:
            wait_for(lambda: pair.db.value(waiting, [statement]))
            sink.flush()
            yield pool
        finally:
            pair.standby.admin.sql("SELECT pg_wal_replay_resume()")


@pytest.mark.parametrize("call", ["verify('t', repair => true)", "replay_dead_letters('t')"])
def test_a_commit_that_snapshots_do_not_see_yet_is_not_undone(pair, kafka, call):
    db = pair.db
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
    options = {"envelope": "upsert", "on.error": "dead-letter", "message.max.bytes": 2000}
    sink = db.create_sink("t", options)
    db.sql("INSERT INTO t VALUES (1, repeat('old', 1000))")
    sink.flush()
    sink.alter({"message.max.bytes": None})
    pair.make_synchronous()

    def run():
        with db.connect() as connection:
            connection.execute(f"SELECT kafka_sink.{call}")
            connection.execute("SELECT kafka_sink.flush('t')")

    blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with sent_but_unseen(pair, sink, "UPDATE t SET v = 'new'; INSERT INTO t VALUES (2)") as pool:
        running = pool.submit(run)
        wait_for(lambda: running.done() or db.value(blocked))
    running.result()
    assert_same_rows(mirror.fold(kafka, sink.topic).values(), db.rows_as_json("t"))


def test_a_repair_gives_way_to_an_earlier_commit_that_snapshots_do_not_see_yet(pair, kafka):
    db = pair.db
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'old')")
    sink = db.create_sink("t", {"envelope": "upsert", "snapshot": "never"})
    pair.make_synchronous()
    blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with db.connect() as repairer:
        repairer.execute("BEGIN; SELECT kafka_sink.verify('t', repair => true)")
        with sent_but_unseen(pair, sink, "UPDATE t SET v = 'new'"):
            repairer.execute("COMMIT")
            wait_for(lambda: sink.stats()["records_written"] > 1 or db.value(blocked))
    sink.flush()
    assert [message.json()["v"] for message in kafka.read(sink.topic)] == ["new"]


@pytest.mark.parametrize("guarantee", GUARANTEES)
def test_dead_letter_that_was_not_stored_yet_survives_a_failover(pair, kafka, guarantee):
    db = pair.db
    pair.make_synchronous()
    db.sql("CREATE TABLE t (id int PRIMARY KEY, body text)")
    options = {"delivery.guarantee": guarantee, "on.error": "dead-letter"}
    sink = db.create_sink("t", options | {"topic.config.max.message.bytes": 10_000})
    sink.flush()
    pair.wait_until_ready()

    with db.connect() as holder:
        storage.hold_writes(holder, "dead_letter")
        with db.connection.transaction():
            db.sql("""INSERT INTO t SELECT g, repeat('x', CASE g % 2 WHEN 0 THEN 20000 ELSE 1 END)
                      FROM generate_series(1, 5) g""")
            written = db.value("SELECT pg_current_wal_insert_lsn()")
        wait_for(lambda: db.rows("SELECT FROM pg_locks WHERE NOT granted"))
        assert len(kafka.read_committed(sink.topic)) == 3
        assert not db.rows(
            "SELECT FROM pg_replication_slots WHERE confirmed_flush_lsn > %s::pg_lsn", [written]
        )
        db = pair.fail_over()
        holder.close()

    sink = db.sink(sink.name)
    db.sql("INSERT INTO t VALUES (7, 'x')")
    sink.flush()
    assert [letter["status"] for letter in sink.view("dead_letters")] == ["open", "open"]
    assert_same_rows(
        kafka.read_committed(sink.topic),
        [{"id": number, "body": "x"} for number in (1, 3, 5, 7)],
        allow_repeats=guarantee == "at-least-once",
    )


def test_dead_letters_of_a_scan_are_found_again_without_their_files(new_postgres, kafka):
    server = new_postgres()
    db = server.create_database()
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, body text);
              INSERT INTO t SELECT g, repeat('x', CASE g % 50 WHEN 0 THEN 20000 ELSE 1 END)
              FROM generate_series(1, 1000) g""")
    options = {"on.error": "dead-letter", "topic.config.max.message.bytes": 10_000}
    server.reload({"kafka_sink.enabled": "off"})
    sink = db.create_sink("t", EXACTLY_ONCE | options | {"dlq.topic": db.topic("dlq")})
    directory = server.data / "pg_replslot" / sink.slot_name

    holder = db.connect()
    storage.hold_writes(holder, "dead_letter")
    server.reload({"kafka_sink.enabled": "on"})
    kafka.wait_for_messages(db.topic("dlq"), 1)
    server.stop("immediate")
    holder.close()
    files = list(directory.glob("letters-*"))
    assert files
    for file in files:
        file.unlink()

    server.start()
    sink.flush()
    assert len(sink.view("dead_letters")) == len(kafka.read(db.topic("dlq"))) == 20
    sent = [row["id"] for row in kafka.read_committed(sink.topic)]
    assert sorted(sent) == [number for number in range(1, 1001) if number % 50]
