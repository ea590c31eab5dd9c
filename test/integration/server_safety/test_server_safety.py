"""A sink leaves nothing behind, never restarts the cluster, and cannot keep crashing it."""

import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from rig import EXACTLY_ONCE, assert_delivered, assert_same_rows, processes, storage, wait_for

SLOTS = "SELECT slot_name FROM pg_replication_slots WHERE database IS NULL OR database = %s"
WORKERS = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'kafka_sink worker' AND datid = %s"
CREATE = (
    "SELECT kafka_sink.create_sink('orders', 'orders',"
    """ '{"bootstrap.servers": "127.0.0.1:1", "envelope": "append"}')"""
)


def slots(db):
    return db.server.admin.column(SLOTS, [db.name])


def workers(db):
    return db.column(
        WORKERS, [db.value("SELECT oid FROM pg_database WHERE datname = %s", [db.name])]
    )


def wait_until_gone(pids):
    wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids), "processes to end")


@pytest.mark.parametrize(
    "command",
    [
        "DROP DATABASE {}",
        pytest.param("DROP DATABASE {} WITH (FORCE)", marks=pytest.mark.slow),
        "DROP EXTENSION kafka_sink",
        pytest.param("DROP SCHEMA kafka_sink CASCADE", marks=pytest.mark.slow),
    ],
)
def test_dropping_leaves_no_slot_and_no_process(db, silent_broker, command):
    db.create_orders(rows=10)
    running = db.create_sinks("orders")
    running.append(db.create_sink("orders", {"bootstrap.servers": silent_broker}, name="stuck"))
    db.create_sink("orders", name="paused").pause()
    pids = [pid for sink in running for pid in (sink.worker_pid, sink.writer_pid)]
    assert len(slots(db)) == 4

    db.close()
    (db.server.admin if "DATABASE" in command else db).sql(command.format(db.name))
    assert slots(db) == []
    wait_until_gone(pids)


def test_drop_that_fails_or_rolls_back_leaves_the_sink_running(db, kafka):
    db.create_orders(rows=10)
    sink = db.create_sink("orders", EXACTLY_ONCE)
    slot = sink.slot_name
    assert "currently open" in db.error(f"DROP DATABASE {db.name}").message_primary
    for command in ("DROP EXTENSION kafka_sink", "SELECT kafka_sink.drop_sink('orders')"):
        db.sql(f"BEGIN; {command}; ROLLBACK")
    db.sql("BEGIN; SELECT kafka_sink.resync('orders'); ROLLBACK")
    db.insert("orders", 10)
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))
    assert slots(db) == [slot]


def test_resync_and_drop_delete_only_a_generated_progress_topic(db, kafka):
    db.create_orders(rows=10)
    named = db.create_sink("orders", {**EXACTLY_ONCE, "progress.topic": db.topic("at")}, name="n")
    sink = db.create_sink("orders", EXACTLY_ONCE)
    topics = {sink.topic, named.progress_topic}
    assert_delivered(kafka, named)
    named.drop()
    for end in (sink.resync, sink.drop):
        db.insert("orders")
        # resync() sends every row again.
        assert_delivered(kafka, sink, allow_repeats=end == sink.drop)
        progress = sink.progress_topic
        assert progress in kafka.topics()
        end()
        wait_for(lambda progress=progress: progress not in kafka.topics(), lambda: str(db.notices))
    assert topics <= kafka.topics()
    assert slots(db) == []


def test_creation_that_does_not_commit_leaves_nothing(db):
    db.create_orders(rows=10)
    for script in [
        f"BEGIN; {CREATE}; ROLLBACK",
        f"BEGIN; INSERT INTO orders DEFAULT VALUES; {CREATE}; ROLLBACK",
        f"BEGIN; SAVEPOINT s; {CREATE}; ROLLBACK TO s; COMMIT",
        f"BEGIN; SAVEPOINT s; {CREATE}; RELEASE s; ROLLBACK",
        f"BEGIN; {CREATE}; DROP EXTENSION kafka_sink; CREATE EXTENSION kafka_sink; COMMIT",
    ]:
        db.sql(script)
        assert (slots(db), workers(db)) == ([], []), script

    with db.connect() as leaver:
        leaver.execute(f"BEGIN; {CREATE}")
        assert len(slots(db)) == 1
        leaver.close()
    wait_for(lambda: slots(db) == [])

    # Interrupted while it waits for another transaction.
    for interrupt in ("pg_cancel_backend", "pg_terminate_backend"):
        with db.connect() as other, db.connect() as creator, ThreadPoolExecutor(1) as pool:
            pid = creator.info.backend_pid
            other.execute("BEGIN; INSERT INTO orders DEFAULT VALUES")
            creation = pool.submit(creator.execute, CREATE)
            wait_for(lambda pid=pid: db.value("SELECT pg_blocking_pids(%s)", [pid]))
            db.sql(f"SELECT {interrupt}(%s)", [pid])
            with pytest.raises(psycopg.OperationalError):
                creation.result()
        wait_for(lambda: slots(db) == [])
    assert workers(db) == []


def test_crash_during_creation_leaves_nothing(new_postgres):
    db = new_postgres().create_database()
    db.create_orders(rows=10)
    ready, reserved = db.connect(), db.connect()
    ready.execute(f"BEGIN; {CREATE}")
    reserved.execute(f"BEGIN; CREATE TABLE fresh (id int); {CREATE.replace('orders', 'fresh')}")
    assert len(slots(db)) == 2

    db.server.crash()
    ready.close()
    reserved.close()
    wait_for(lambda: (slots(db), workers(db)) == ([], []))
    assert db.server.log.text().count("which belongs to no sink") == 2


def test_dropping_needs_no_preloaded_library(new_postgres):
    server = new_postgres()
    databases = [server.create_database(), server.create_database()]
    for db in databases:
        db.create_orders()
        db.sql(CREATE)
    server.restart(settings={"shared_preload_libraries": ""})
    databases[0].sink("orders").drop()
    databases[1].sql("DROP EXTENSION kafka_sink")
    assert server.admin.rows("SELECT slot_name FROM pg_replication_slots") == []


def test_worker_that_crashes_twice_at_one_position_stays_failed(new_postgres, kafka):
    server = new_postgres()
    db = server.create_database()
    db.create_orders(rows=10)
    sink = db.create_sink("orders", EXACTLY_ONCE)

    def crash_worker():
        sink.flush()
        server.crash(sink.worker_pid)

    # Rows in between are progress, and the crashes of others are not the worker's.
    crash_worker()
    db.insert("orders")
    crash_worker()
    for crash in (server.crash, lambda: server.restart("immediate")):
        sink.flush()
        crash()

    # Nor do they make up for its own.
    crash_worker()
    assert "resume_sink('orders')" in sink.wait_for_failure("crashed the server twice")["hint"]
    server.restart()
    sink.wait_for_failure("crashed the server twice")

    db.insert("orders")
    sink.resume()
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))


def outer_pid(server, inner_pid):
    """Our id for a child or grandchild of a postmaster in a namespace."""
    children = processes.children(server.pid)
    for pid in children + [below for child in children for below in processes.children(child)]:
        status = Path(f"/proc/{pid}/status").read_text()
        if status.partition("NSpid:")[2].splitlines()[0].split()[-1] == str(inner_pid):
            return pid
    return None


def test_postmaster_as_pid_1_is_never_restarted(new_postgres, kafka, silent_broker):
    probe = subprocess.run(processes.in_pid_namespace(["true"]), capture_output=True, check=False)
    if probe.returncode != 0:
        pytest.skip(f"PID namespaces are not allowed here: {probe.stderr.decode().strip()}")
    server = new_postgres(start=False)
    server.start(as_pid_1=True)
    assert (server.data / "postmaster.pid").read_text().split()[0] == "1"
    db = server.create_database()
    db.create_orders()
    sink = db.create_sink("orders", EXACTLY_ONCE)
    db.create_sink("orders", {"bootstrap.servers": silent_broker}, name="silent")
    server.log.writer_crash_expected = True

    def signal_writer(number):
        pid = wait_for(lambda: outer_pid(server, sink.writer_pid), ignoring=(OSError,))
        server.send_signal(pid, number)

    def terminate_worker():
        assert db.value("SELECT pg_terminate_backend(%s, 60000)", [sink.worker_pid])

    with db.connect() as bystander:
        bystander.execute("CREATE TEMP TABLE still_here ()")
        with db.inserting("orders", pause_s=0.01):
            for fault in (
                terminate_worker,
                lambda: db.sql("SELECT pg_cancel_backend(%s)", [sink.worker_pid]),
                lambda: signal_writer(signal.SIGKILL),
                lambda: signal_writer(signal.SIGSEGV),
                lambda: (signal_writer(signal.SIGSTOP), terminate_worker()),
            ):
                sink.flush()
                writer = sink.writer_pid
                fault()
                sink.wait_until(writer_pid=lambda pid, old=writer: pid not in (None, old))

        for interrupt in ("pg_cancel_backend", "pg_terminate_backend"):
            with db.connect() as peeker, ThreadPoolExecutor(1) as pool:
                inner = peeker.info.backend_pid
                outer = wait_for(lambda pid=inner: outer_pid(server, pid), ignoring=(OSError,))
                peek = pool.submit(peeker.execute, "SELECT * FROM kafka_sink.peek('silent')")
                writers = wait_for(lambda pid=outer: processes.children(pid), "peek's writer")
                db.sql(f"SELECT {interrupt}(%s)", [inner])
                with pytest.raises(psycopg.OperationalError):
                    peek.result()
                wait_until_gone(writers)

        sink.flush()
        bystander.execute("SELECT FROM still_here")
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))
    assert "terminating any other active server processes" not in server.log.text()


def test_temporary_partitions_that_a_crash_left_can_be_dropped(new_postgres):
    server = new_postgres()
    db = server.create_database()
    db.sql("""
        CREATE TEMP TABLE t (id int) PARTITION BY RANGE (id);
        CREATE TEMP TABLE part PARTITION OF t DEFAULT;
        CHECKPOINT
    """)
    schema = db.value("SELECT pg_my_temp_schema()::regnamespace::text")
    server.crash()

    # Their files are gone. Autovacuum drops them likewise, and does nothing else until it has.
    db = server.database(db.name)
    assert db.value("SELECT count(*) FROM pg_class WHERE relname = 'part'") == 1
    db.sql(f"DROP TABLE {schema}.t")


def test_a_leaving_worker_does_not_wait_for_a_locked_catalog(db, kafka):
    db.create_orders(rows=1)
    sink = db.create_sink("orders")
    sink.flush()
    worker = sink.worker_pid
    with db.connect() as locker:
        storage.hold_writes(locker, "sink_state")
        db.sql("SELECT pg_terminate_backend(%s)", [worker])
        alive = "SELECT 1 FROM pg_stat_activity WHERE pid = %s"
        wait_for(lambda: not db.rows(alive, [worker]), "the worker to leave", timeout_s=10)
    db.insert("orders")
    assert_delivered(kafka, sink, allow_repeats=True)


@pytest.mark.parametrize("ending", ["drop_sink", pytest.param("resync", marks=pytest.mark.slow)])
def test_commit_does_not_wait_for_kafka(db, kafka, ending):
    db.create_orders(rows=10)
    sink, other = (
        db.create_sink("orders", EXACTLY_ONCE, name=name) for name in ("ending", "other")
    )
    sink.flush()
    progress = sink.progress_topic

    # The clean-up meets a broker that never answers, and outlasts the commit.
    with socket.create_server((processes.LOOPBACK, 0)) as listener:
        sink.alter({"bootstrap.servers": "{}:{}".format(*listener.getsockname())})
        sink.wait_until(state="retrying")
        with db.connection.transaction():
            db.sql(f"SELECT kafka_sink.{ending}('ending')")
            other.alter({"linger.ms": 1})
            db.sql("ALTER TABLE orders SET (fillfactor = 90)")
        assert not any("not deleted" in notice for notice in db.notices)
        assert f'"{progress}" was left' not in db.server.log.text()
        db.insert("orders")
        assert_delivered(kafka, other)
        wait_for(lambda: f'"{progress}" was left' in db.server.log.text())


@pytest.mark.parametrize(
    "command", ["SELECT kafka_sink.drop_sink('orders')", "DROP EXTENSION kafka_sink"]
)
def test_dropped_sink_leaves_no_transaction_open(new_postgres, kafka, topic, command):
    db = new_postgres().create_database()
    db.create_orders()
    chosen = {"transactional.id": topic, "progress.topic": db.topic("at"), "topic.partitions": 1}
    sink = db.create_sink("orders", EXACTLY_ONCE | chosen | {"epoch.interval.ms": 0})
    name = sink.topic
    db.insert("orders", 10)
    wait_for(lambda: len(kafka.read(name, "read_uncommitted")) == 10)
    db.sql(command)
    wait_for(lambda: kafka.end_offsets(name, "read_committed") == {0: 11})
