"""The writer as a child process: what it inherits, which signals it heeds, and that it ends."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from rig import assert_delivered, wait_for
from rig.processes import children


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def descriptors(pid):
    def listing():
        return {int(fd.name): str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir()}

    return wait_for(listing, "a steady list of descriptors", ignoring=(FileNotFoundError,))


@pytest.fixture
def sink(db):
    db.create_orders(rows=1)
    sink = db.create_sink("orders")
    sink.flush()
    return sink


def test_writer_inherits_only_its_channel_and_the_log(sink):
    own = descriptors(sink.writer_pid)
    workers = set(descriptors(sink.worker_pid).values())
    assert own.pop(0) == own.pop(1) == os.devnull
    assert own.pop(2) in workers
    assert all(target.startswith(("socket:", "pipe:", "anon_inode:")) for target in own.values())
    assert {target for target in own.values() if "anon_inode" not in target}.isdisjoint(workers)


def test_writer_sees_only_chosen_variables(new_postgres, installation, monkeypatch):
    monkeypatch.setitem(installation.environment, "PGPASSWORD", "secret")
    monkeypatch.setitem(installation.environment, "SSL_CERT_DIR", "/etc/ssl/certs")
    db = new_postgres().create_database()
    db.create_orders()
    sink = db.create_sink("orders")
    sink.wait_until(brokers_up=1)
    variables = Path(f"/proc/{sink.writer_pid}/environ").read_text().split("\0")
    assert "SSL_CERT_DIR=/etc/ssl/certs" in variables
    assert not [entry for entry in variables if entry.startswith(("PG", "PATH=", "HOME=", "LC_"))]


def test_writer_ignores_signals_that_are_meant_for_its_parent(db, kafka, sink):
    pid = sink.writer_pid
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGPIPE):
        db.server.send_signal(pid, number)
    db.insert("orders")
    assert_delivered(kafka, sink)
    assert sink.writer_pid == pid


@pytest.mark.parametrize(
    ("number", "report"),
    [(signal.SIGQUIT, "exited with exit code 0"), (signal.SIGSEGV, "terminated by signal 11")],
)
def test_a_dead_writer_is_reaped_reported_and_replaced(db, kafka, sink, number, report):
    backend_pid = db.value("SELECT pg_backend_pid()")
    pid = sink.kill_writer(number)
    sink.wait_until(writer_pid=lambda current: current not in (None, pid))
    db.insert("orders")
    sink.flush()
    assert not Path(f"/proc/{pid}").exists()
    assert any(report in entry["detail"] for entry in sink.view("history"))
    assert len(kafka.read(sink.topic)) == 2
    assert db.value("SELECT pg_backend_pid()") == backend_pid


def test_writer_ends_with_a_parent_that_had_no_chance_to_end_it(new_postgres, silent_broker):
    server = new_postgres()
    db = server.create_database()
    db.create_orders(rows=1)
    sink = db.create_sink("orders", {"bootstrap.servers": silent_broker})
    pid = sink.writer_pid
    server.crash(sink.worker_pid)
    wait_for(lambda: not is_running(pid), "the writer to end", timeout_s=5)


@pytest.mark.parametrize(
    "interrupt", ["pg_cancel_backend", pytest.param("pg_terminate_backend", marks=pytest.mark.slow)]
)
def test_an_interrupted_peek_leaves_no_process(db, silent_broker, interrupt):
    db.create_orders()
    db.create_sink("orders", {"bootstrap.servers": silent_broker})
    with db.connect() as connection, ThreadPoolExecutor(1) as pool:
        backend_pid = connection.info.backend_pid
        peek = pool.submit(connection.execute, "SELECT * FROM kafka_sink.peek('orders')")
        (pid,) = wait_for(lambda: children(backend_pid), "the backend's writer")
        db.sql(f"SELECT {interrupt}(%s)", [backend_pid])
        with pytest.raises((psycopg.errors.QueryCanceled, psycopg.errors.AdminShutdown)):
            peek.result()
        wait_for(lambda: not Path(f"/proc/{pid}").exists(), "it to be reaped", timeout_s=5)


def test_requests_cut_short_at_any_moment_leak_nothing(db, silent_broker):
    def channels():
        return [target for target in descriptors(backend_pid).values() if target[0] != "/"]

    db.create_orders()
    db.create_sink("orders", {"bootstrap.servers": silent_broker})
    backend_pid = db.value("SELECT pg_backend_pid()")
    before = channels()
    for timeout_ms in range(1, 30):
        error = db.error(f"SET statement_timeout = {timeout_ms}; SELECT kafka_sink.peek('orders')")
        assert error.sqlstate == "57014"
    db.sql("SELECT 1")
    assert children(backend_pid) == []
    assert sorted(channels()) == sorted(before)
    assert "memfd:kafka_sink" not in Path(f"/proc/{backend_pid}/maps").read_text()


def test_a_request_and_a_sink_name_an_unreachable_broker(db, closed_port):
    db.create_orders()
    sink = db.create_sink("orders", {"bootstrap.servers": closed_port})
    error = db.error("SET statement_timeout = '10s'; SELECT kafka_sink.peek('orders')")
    assert error.message_detail == f"Connection refused at {closed_port}."
    status = sink.wait_until(state="retrying", brokers_up=0)
    assert f"Connection refused at {closed_port}" in status["problem"]
