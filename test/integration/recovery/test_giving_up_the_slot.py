"""A sink of mirrors does without its slot's WAL when it has to. No other sink does."""

import time
from contextlib import contextmanager
from datetime import timedelta

import pytest
from psycopg.types.json import Jsonb

from rig import EXACTLY_ONCE, GUARANTEES, Kafka, processes, wait_for
from rig.mirror import assert_healthy_and_equal, assert_holds
from rig.proxy import Proxy
from rig.small_disk import MEGABYTE, SmallDisk, why_no_small_disk
from torture.stop_points import StopPoints

UPSERT = {"envelope": "upsert"}
CHANGES = """
    DELETE FROM t WHERE id = (SELECT min(id) FROM t);
    UPDATE t SET amount = amount + 1 WHERE id % 3 = 0;
    INSERT INTO t DEFAULT VALUES
"""
GAVE_UP = "the sink gave up its replication slot"


@pytest.fixture
def new_small_disk(new_postgres, scratch):
    """Makes servers whose WAL is on a small disk. Left to itself, it takes up to `wal_mb`."""
    if reason := why_no_small_disk(scratch):
        pytest.skip(reason)

    def create(size_mb, wal_mb, **others):
        settings = {"max_wal_size": f"{wal_mb}MB", "min_wal_size": "32MB"} if wal_mb else {}
        return SmallDisk(new_postgres(settings | others, start=False), size_mb)

    return create


def write_segment(db):
    db.sql(CHANGES)
    db.sql("SELECT pg_switch_wal()")


def emit(db, sink, message):
    db.sql("SELECT kafka_sink.emit(%s, %s, %s::text)", [sink.name, db.topic("emitted"), message])


def emitted(db, kafka):
    return [message.value.decode() for message in kafka.read(db.topic("emitted"))]


def add_log(sink):
    options = Jsonb({"envelope": "append", "topic": sink.database.topic("events")})
    sink.database.sql("SELECT kafka_sink.add_table(%s, 'events', %s)", [sink.name, options])


def has_given_up(sink):
    return GAVE_UP in (sink.health()["problem"] or "")


def has_started(sink):
    query = (
        "SELECT start_snapshot IS NOT NULL FROM kafka_sink_internal.sink_state WHERE slot_name = %s"
    )
    return sink.database.value(query, [sink.slot_name])


def invalidate_slots(db):
    """Once, for all slots that are behind."""
    for _ in range(3):
        write_segment(db)
    db.server.reload({"max_slot_wal_keep_size": "16MB"})

    def invalidated():
        db.sql("CHECKPOINT")
        return "invalidating" in db.server.log.text()

    wait_for(invalidated)
    db.server.reload({"max_slot_wal_keep_size": None})


def test_invalidated_mirror_repairs_itself(new_postgres, kafka, closed_port):
    db = new_postgres().create_database()
    db.create_orders("t", rows=30)
    sinks = db.create_sinks("t", UPSERT)
    sinks.append(paused := db.create_sink("t", UPSERT | EXACTLY_ONCE, name="paused"))
    emit(db, paused, "delivered")
    slots = db.slot_names()
    for sink in sinks:
        sink.flush()
    paused.pause()
    slow = UPSERT | EXACTLY_ONCE | {"snapshot.rows.per.second": 1}
    sinks.append(scanning := db.create_sink("t", slow, name="scanning"))
    scanning.wait_until(records_written=bool)
    for sink in sinks:
        sink.alter({"bootstrap.servers": closed_port, "snapshot.rows.per.second": None})

    invalidate_slots(db)
    for sink in sinks:
        health = sink.wait_until(problem=lambda problem: GAVE_UP in (problem or ""))
        assert "invalidated" in health["problem"]
        assert not health["healthy"]
        assert health["state"] != "failed"
        assert any(entry["detail"].startswith(GAVE_UP) for entry in sink.view("history"))
    wait_for(lambda: has_started(paused))
    emit(db, paused, "afterwards")
    db.sql(CHANGES)

    paused.resume()
    for sink in sinks:
        sink.alter({"bootstrap.servers": kafka.bootstrap})
    for sink in sinks:
        assert_healthy_and_equal(kafka, sink)
    assert emitted(db, kafka) == ["delivered", "afterwards"]
    assert set(slots) < set(db.slot_names())


def test_no_other_sink_gets_over_an_invalidated_slot(new_postgres, kafka):
    db = new_postgres({"max_prepared_transactions": 1}).create_database()
    db.create_orders("t", rows=10)
    db.create_orders("events")
    kafka.create_topic(db.topic("uncompacted"))
    sinks = {
        name: db.create_sink("t", options, name=name)
        for name, options in {
            "log": {},
            "mixed": UPSERT,
            "uncompacted": UPSERT,
            "manual": UPSERT | {"repair": "manual"},
            "audited": UPSERT | {"schema.changes.topic": db.topic("schemas")},
            "emitting": UPSERT,
            "prepared": UPSERT,
            "offsets": UPSERT | EXACTLY_ONCE,
        }.items()
    }
    add_log(sinks["mixed"])
    emit(db, sinks["emitting"], "delivered")
    for sink in sinks.values():
        sink.flush()
        sink.pause_and_wait()

    # The mark that was rolled back must not pass for that of the next message.
    db.sql("BEGIN; SAVEPOINT before")
    emit(db, sinks["emitting"], "rolled back")
    db.sql("ROLLBACK TO before")
    emit(db, sinks["emitting"], "waiting")
    db.sql("COMMIT")
    db.sql("SELECT kafka_sink.commit_offsets('offsets', 'group', 'input', 0, 1)")
    db.sql("BEGIN")
    emit(db, sinks["prepared"], "undecided")
    db.sql("PREPARE TRANSACTION 'emitting'")

    invalidate_slots(db)
    sinks["prepared"].resume()
    sinks["prepared"].wait_until(problem=lambda problem: "open transaction" in (problem or ""))
    db.sql("COMMIT PREPARED 'emitting'")
    for sink in sinks.values():
        sink.resume()
    for sink in sinks.values():
        wait_for(lambda sink=sink: any("are lost" in e["detail"] for e in sink.view("history")))
        assert "resync" in sink.wait_for_failure("was invalidated")["hint"]


def test_first_emits_of_serializable_transactions_do_not_conflict(db, kafka):
    sink = db.create_sink(None, {"topic": None}, name="s")
    with db.connect() as first, db.connect() as second:
        for session in (first, second):
            session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
            session.execute("SELECT kafka_sink.emit('s', %s, 'x'::text)", [db.topic("emitted")])
        for session in (first, second):
            session.execute("COMMIT")
    sink.flush()
    assert emitted(db, kafka) == ["x", "x"]


def test_crash_while_giving_up(new_postgres, kafka):
    server = new_postgres(start=False)
    stop_points = StopPoints(server)
    server.start()
    db = server.create_database()
    db.create_orders("t", rows=10)
    sink = db.create_sink("t", UPSERT | EXACTLY_ONCE)
    sink.flush()
    sink.pause_and_wait()

    stop_points.arm("worker-before-empty-slot")
    invalidate_slots(db)
    sink.resume()
    worker = wait_for(lambda: stop_points.caught("worker-before-empty-slot"))
    refusal = db.error("SELECT kafka_sink.emit('t', %s, 'refused')", [db.topic("emitted")])
    assert "has given up its replication slot" in refusal.message_primary
    server.crash(worker.pid)
    assert_healthy_and_equal(kafka, sink)


def test_table_that_joins_while_the_slot_is_given_up_is_scanned(new_postgres, kafka):
    db = new_postgres().create_database()
    db.create_orders("t", rows=10)
    db.create_orders("events", rows=3)
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    db.server.reload({"kafka_sink.enabled": "off"})
    sink.wait_until(state="paused")
    invalidate_slots(db)
    wait_for(lambda: has_given_up(sink))

    add_log(sink)
    db.insert("events", 2)
    db.server.reload({"kafka_sink.enabled": None})
    sink.wait_until(healthy=True)
    sink.flush()
    assert kafka.read_committed(db.topic("events")) == db.rows_as_json("events")
    assert_holds(kafka, db.topic("t"), db.rows_as_json("t"), "id")


def test_disk_snapshot_does_not_escape_by_giving_up(new_postgres, kafka):
    db = new_postgres().create_database()
    db.create_orders("t", rows=10)
    sink = db.create_sink("t", UPSERT | EXACTLY_ONCE)
    sink.flush()
    copy = new_postgres({"kafka_sink.enabled": "off"}, snapshot_of=db.server).database(db.name)
    write_segment(db)
    write_segment(db)
    db.sql(CHANGES)
    sink.flush()

    # The copy's new slot lies beyond all that the original has sent.
    invalidate_slots(copy)
    wait_for(lambda: has_given_up(copy.sink("t")))
    copy.server.reload({"kafka_sink.enabled": None})
    copy.sink("t").wait_until(state="failed", worker_pid=None)
    assert_healthy_and_equal(kafka, sink)
    assert sink.health()["restarts"] == 0


@pytest.mark.parametrize("halt", ["paused", pytest.param("disabled", marks=pytest.mark.slow)])
def test_mirror_that_is_not_running_gives_up_before_the_disk_is_full(new_small_disk, kafka, halt):
    disk = new_small_disk(size_mb=200, wal_mb=32)
    db = disk.server.create_database()
    db.create_orders("t", rows=30)
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    if halt == "paused":
        sink.pause()
    else:
        db.server.reload({"kafka_sink.enabled": "off"})
    sink.wait_until(state="paused")

    for _ in range(2 * disk.size_mb // 16):
        write_segment(db)
        wait_for(lambda: (sink.health()["retained_wal_bytes"] or 0) < 130 * MEGABYTE)
        db.sql("CHECKPOINT")
    assert f"{GAVE_UP} to keep the disk from filling up" in sink.health()["problem"]

    sink.resume()
    db.server.reload({"kafka_sink.enabled": None})
    sink.wait_until(healthy=True)
    assert_healthy_and_equal(kafka, sink)


@pytest.mark.slow
def test_sink_that_got_its_first_mirror_while_it_ran_gives_up(new_small_disk, kafka):
    disk = new_small_disk(size_mb=200, wal_mb=32)
    db = disk.server.create_database()
    db.create_orders("t", rows=30)
    sink = db.create_sink(None, UPSERT, name="t")
    sink.flush()
    db.sql("SELECT kafka_sink.add_table('t', 't')")
    sink.flush()

    # The slot keeps the WAL from this transaction on, though the sink streams with no problem.
    with db.connect() as session, session.transaction():
        session.execute("INSERT INTO t DEFAULT VALUES")
        for _ in range(8):
            write_segment(db)
        wait_for(lambda: has_given_up(sink))
    assert_healthy_and_equal(kafka, sink)


def wait_for_reviewers(db, count):
    db.server.reload({"log_min_messages": "debug1"})
    started = 'starting background worker process "kafka_sink reviewer"'
    wait_for(lambda: db.server.log.text().count(started) >= count, "the reviewers")
    db.server.reload({"log_min_messages": None})


def wait_for_worker_to_last(sink, seconds):
    query = (
        "SELECT FROM pg_stat_activity WHERE application_name = %s AND backend_start < now() - %s"
    )
    arguments = [f"kafka_sink {sink.name}", timedelta(seconds=seconds)]
    wait_for(lambda: sink.database.rows(query, arguments), "a lasting worker", timeout_s=90)


@pytest.mark.slow
@pytest.mark.parametrize("obstacle", ["log", "open emit"])
def test_sink_keeps_its_worker_until_it_may_give_up(new_small_disk, kafka, obstacle):
    disk = new_small_disk(size_mb=200, wal_mb=32)
    db = disk.server.create_database()
    db.create_orders("t", rows=30)
    db.create_orders("events")
    sink = db.create_sink("t", UPSERT)
    if obstacle == "log":
        add_log(sink)
    sink.flush()
    first_worker = sink.worker_pid

    with db.connect() as holder, holder.transaction(), db.connect() as emitter:
        holder.execute("INSERT INTO t DEFAULT VALUES")
        if obstacle == "open emit":
            emitter.execute("BEGIN")
            emitter.execute("SELECT kafka_sink.emit('t', %s, 'x'::text)", [db.topic("emitted")])
        for _ in range(8):
            write_segment(db)
        wait_for_reviewers(db, 2)
        assert sink.worker_pid == first_worker

        if obstacle == "log":
            db.sql("SELECT kafka_sink.remove_table('t', 'events')")
            sink.flush()
        else:
            emitter.execute("ROLLBACK")
        wait_for(lambda: has_given_up(sink))
    assert_healthy_and_equal(kafka, sink)


@contextmanager
def blocked_worker(db):
    """The worker reads a catalog to print a new row of `t`, and waits for a lock on it."""
    db.sql("CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE moods AS SELECT 'calm'::mood")
    db.sql("ALTER TABLE t ADD mood mood")
    db.sink("t").flush()
    with db.connect() as holder, holder.transaction():
        holder.execute("LOCK pg_enum")
        db.sql("INSERT INTO t (mood) TABLE moods")
        wait_for(lambda: db.rows("SELECT FROM pg_locks WHERE NOT granted"), "the worker to wait")
        yield


@pytest.mark.slow
def test_blocked_sink_that_has_lost_its_log_gives_up(new_small_disk, kafka):
    db = new_small_disk(size_mb=200, wal_mb=32).server.create_database()
    db.create_orders("t", rows=30)
    db.create_orders("events")
    sink = db.create_sink(None, {"topic": None}, name="t")
    add_log(sink)
    sink.flush()
    mirror = Jsonb(UPSERT | {"topic": db.topic("t")})
    db.sql("SELECT kafka_sink.add_table('t', 't', %s)", [mirror])
    sink.alter({"linger.ms": 1})
    sink.flush()
    db.sql("SELECT kafka_sink.remove_table('t', 'events')")

    with blocked_worker(db):
        for _ in range(8):
            db.sql("SELECT txid_current(), pg_switch_wal()")
        wait_for(lambda: has_given_up(sink))
    sink.flush()
    assert_holds(kafka, db.topic("t"), db.rows_as_json("t"), "id")


@pytest.mark.slow
def test_blocked_mirror_gives_up_once_an_emit_is_rolled_back(new_small_disk, kafka):
    db = new_small_disk(size_mb=200, wal_mb=32).server.create_database()
    db.create_orders("t", rows=30)
    sink = db.create_sink("t", UPSERT)

    with blocked_worker(db), db.connect() as emitter:
        first_worker = sink.worker_pid
        emitter.execute("BEGIN")
        emitter.execute("SELECT kafka_sink.emit('t', %s, 'x'::text)", [db.topic("emitted")])
        for _ in range(8):
            db.sql("SELECT txid_current(), pg_switch_wal()")
        wait_for_reviewers(db, 2)
        assert sink.worker_pid == first_worker

        emitter.execute("ROLLBACK")
        wait_for(lambda: has_given_up(sink))
    sink.flush()
    assert_holds(kafka, sink.topic, db.rows_as_json("t"), "id")


@pytest.mark.slow
def test_mirror_gives_up_though_its_repair_has_the_last_worker(new_small_disk, kafka):
    server = new_small_disk(size_mb=200, wal_mb=32, max_worker_processes=4).server
    db = server.create_database()
    db.create_orders("t", rows=3000)
    sink = db.create_sink("t", UPSERT)
    sink.flush()
    sink.alter({"snapshot.rows.per.second": 1})
    db.sql("ALTER TABLE t ADD late int DEFAULT 1")
    repair = "SELECT FROM pg_stat_activity WHERE backend_type = 'kafka_sink repair'"
    wait_for(lambda: db.rows(repair), "the repair")

    with db.connect() as holder, holder.transaction():
        holder.execute("INSERT INTO t DEFAULT VALUES")
        for _ in range(8):
            write_segment(db)
        wait_for(lambda: GAVE_UP in server.log.text())
    sink.alter({"snapshot.rows.per.second": None})
    assert_healthy_and_equal(kafka, sink)


@pytest.mark.slow
def test_log_on_a_full_disk_may_take_long_over_its_first_epoch(new_small_disk, kafka, closed_port):
    disk = new_small_disk(size_mb=200, wal_mb=32)
    db = disk.server.create_database()
    db.sql("CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t (id int PRIMARY KEY, mood mood)")
    sink = db.create_sink("t")
    sink.flush()
    sink.alter({"bootstrap.servers": closed_port})
    db.sql("INSERT INTO t VALUES (1, 'calm')")
    for _ in range(8):
        db.sql("SELECT txid_current(), pg_switch_wal()")
    sink.wait_until(state="retrying")

    # The worker reads this catalog to print the row.
    with db.connect() as holder, holder.transaction():
        holder.execute("LOCK pg_enum")
        sink.alter({"bootstrap.servers": kafka.bootstrap})
        wait_for_worker_to_last(sink, 40)
        assert sink.health()["state"] == "retrying"
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("t")


def test_log_counts_down_to_a_full_disk_and_keeps_its_changes(new_small_disk, kafka):
    disk = new_small_disk(size_mb=400, wal_mb=32)
    db = disk.server.create_database()
    db.create_orders("t")
    sink = db.create_sink("t")
    sink.flush()
    assert sink.health()["slot_lost_in"] is None
    sink.pause_and_wait()

    def write_segments(count):
        for _ in range(count):
            db.insert("t")
            db.sql("SELECT pg_switch_wal()")
        db.insert("t")

    write_segments(3)
    health = sink.health()
    assert disk.free_mb > 0.75 * disk.size_mb
    assert health["needs_action"]
    assert timedelta(0) < health["slot_lost_in"] < timedelta(hours=1)
    assert "the disk of pg_wal is full after" in health["problem"]
    assert f'keeps its slot because topic "{sink.topic}" is no upsert mirror' in health["hint"]
    assert "kafka_sink_slot_lost_in_seconds{" in db.value("SELECT kafka_sink.metrics()")

    db.server.reload({"max_slot_wal_keep_size": "10GB"})
    assert "the disk of pg_wal" in sink.health()["problem"]
    db.server.reload({"max_slot_wal_keep_size": "200MB"})
    sink.wait_until(problem=None, slot_lost_in=bool)
    db.server.reload({"max_slot_wal_keep_size": None})

    write_segments(14)
    sink.resume()
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("t")
    sink.wait_until(healthy=True)


def test_mirror_that_keeps_up_is_quiet_on_a_disk_that_is_nearly_full(new_small_disk, kafka):
    disk = new_small_disk(size_mb=400, wal_mb=128)
    db = disk.server.create_database()
    db.create_orders("t", rows=10)
    sink = db.create_sink("t", UPSERT)
    for _ in range(3):
        write_segment(db)
    db.sql(CHANGES)
    sink.flush()
    disk.fill(leave_mb=4)

    # A worker judges the disk whenever it starts.
    sink.alter({"linger.ms": 1})
    db.sql(CHANGES)
    assert_healthy_and_equal(kafka, sink)
    assert sink.health()["slot_lost_in"] is None
    assert not any(GAVE_UP in entry["detail"] for entry in sink.view("history"))


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("guarantee", "size_mb", "wal_mb"),
    [*((guarantee, 384, 64) for guarantee in GUARANTEES), ("at-least-once", 2048, None)],
)
def test_database_outlasts_an_outage_on_a_small_disk(
    new_small_disk, new_kafka, guarantee, size_mb, wal_mb
):
    disk = new_small_disk(size_mb, wal_mb)
    db = disk.server.create_database()
    db.create_orders("t", rows=5000)
    port = processes.free_port()
    with Proxy([port]) as proxy:
        cluster = new_kafka(ports=[port], advertised_ports=proxy.ports)
        options = {"bootstrap.servers": cluster.bootstrap, "delivery.guarantee": guarantee}
        sink = db.create_sink("t", UPSERT | options)
        sink.flush()

        written = "SELECT (pg_current_wal_lsn() - '0/0')::bigint"
        first, started_at, least_free_mb = db.value(written), time.monotonic(), size_mb
        rewrite = "UPDATE t SET note = repeat(md5(random()::text), 50) WHERE id % 40 = 1"

        # Stands for all else that the server writes, at a small part of the cost.
        other = (
            f"SELECT pg_logical_emit_message(false, '', repeat('x', {size_mb * MEGABYTE // 256}))"
        )
        with proxy.outage(), db.repeating(f"{rewrite}; {other}; {CHANGES}", pause_s=0):

            def has_written_enough():
                nonlocal least_free_mb
                least_free_mb = min(least_free_mb, disk.free_mb)
                return db.value(written) - first > 4 * size_mb * MEGABYTE

            wait_for(has_written_enough, timeout_s=600)
            assert has_given_up(sink)
            seconds = time.monotonic() - started_at
        assert_healthy_and_equal(Kafka(cluster.bootstrap), sink)

    times = db.server.log.text().count(GAVE_UP)
    print(
        f"{4 * size_mb / seconds:.0f} MB/s; gave up {times} times; {least_free_mb} MB stayed free"
    )
    assert "No space left" not in db.server.log.text()
