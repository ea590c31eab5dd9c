"""A broker that is down or frozen delays rows, and neither loses them nor holds up the server."""

import signal

import pytest

from rig import KafkaCluster, assert_same_rows, wait_for
from torture.stop_points import StopPoints


# Kafka 4.4 leaves a transaction hanging if it ends just as its partitions lose their leader, which
# test_hanging_transactions.py covers. So here no transaction ends while the broker shuts down, and
# a frozen broker's session does not expire.
@pytest.fixture(scope="module")
def own_broker(scratch):
    settings = {
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
        "broker.session.timeout.ms": 600_000,
    }
    with KafkaCluster(scratch / "kafka_outages", settings=settings) as cluster:
        yield cluster


@pytest.fixture
def broker(own_broker):
    own_broker.start()
    yield own_broker
    own_broker.thaw()


def create_sinks(db, broker, options=None):
    return db.create_sinks("orders", {"bootstrap.servers": broker.bootstrap, **(options or {})})


def assert_delivered(db, broker, sinks):
    for sink in sinks:
        sink.flush(120)
        rows = broker.read_committed(sink.topic)
        assert_same_rows(rows, db.rows_as_json("orders"), allow_repeats=sink.name == "plain")
        assert sink.health()["healthy"]


def test_broker_stopped_and_started_loses_nothing(new_postgres, broker):
    server = new_postgres(start=False)
    stop_points = StopPoints(server)
    server.start()
    db = server.create_database()
    db.create_orders()
    sinks = create_sinks(db, broker)
    with db.inserting("orders", pause_s=0.01):
        for sink in sinks:
            sink.wait_until(records_written=bool)
        stop_points.arm("before-commit")
        writer = wait_for(lambda: stop_points.caught("before-commit"), "a commit")
        with server.frozen(writer.parent):
            broker.stop()
        writer.send(signal.SIGCONT)
        sinks.append(db.create_sink("orders", {"bootstrap.servers": broker.bootstrap}, name="late"))
        for sink in sinks:
            status = sink.wait_until(state="retrying", brokers_up=0, lag=bool)
            assert broker.bootstrap in status["problem"]
            assert not status["needs_action"]
        error = db.error("SELECT kafka_sink.flush('plain', '100 ms')")
        assert broker.bootstrap in error.message_primary
        broker.start()
    assert_delivered(db, broker, sinks)


def test_fast_shutdown_does_not_wait_for_a_frozen_broker(new_postgres, broker):
    db = new_postgres().create_database()
    db.create_orders()

    # A stop that waited out these timeouts would miss the deadline below by far.
    sinks = create_sinks(db, broker, {"shutdown.timeout.ms": 120_000})
    for sink in sinks:
        sink.wait_until(state="streaming")
    broker.freeze()
    db.insert("orders")
    for sink in sinks:
        sink.wait_until(lag=bool)
    db.server.stop("fast", timeout_s=20)

    broker.thaw()
    db.server.start()
    assert_delivered(db, broker, sinks)


def test_commit_frozen_past_the_transaction_timeout_recovers_unaided(db, broker):
    db.create_orders()
    options = {"bootstrap.servers": broker.bootstrap, "transaction.timeout.ms": 2000}
    sink = db.create_sink("orders", {**options, "delivery.guarantee": "exactly-once"})
    sink.wait_until(state="streaming")
    with db.inserting("orders"):
        sink.wait_until(records_written=bool)
        broker.freeze()
        sink.wait_until(lag=lambda lag: lag.total_seconds() > 5)
    broker.thaw()
    db.insert("orders")
    assert_delivered(db, broker, [sink])


def test_delivery_timeout_reconnects_and_drops_nothing(db, broker):
    db.create_orders()
    sinks = create_sinks(db, broker, {"delivery.timeout.ms": 1500})
    for sink in sinks:
        sink.wait_until(state="streaming")
    broker.freeze()
    db.insert("orders", 100)
    for sink in sinks:
        sink.wait_until(restarts=bool, state="retrying", epochs_rolled_back=bool)
        assert "rolled back" in [epoch["outcome"] for epoch in sink.view("epochs")]
    broker.thaw()
    assert_delivered(db, broker, sinks)


def test_frozen_writer_is_replaced(db, kafka):
    db.create_orders()
    sink = db.create_sink("orders", {"delivery.timeout.ms": 1500})
    sink.wait_until(state="streaming")
    frozen = sink.kill_writer(signal.SIGSTOP)
    db.insert("orders", 100)
    sink.flush()
    assert sink.writer_pid != frozen
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))


def test_unreachable_broker_is_logged_once(db):
    db.create_orders(rows=1)
    sink = db.create_sink(
        "orders", {"bootstrap.servers": "127.0.0.1:1", "delivery.timeout.ms": 1000}
    )
    sink.wait_until(restarts=lambda count: count >= 2)
    errors = wait_for(lambda: [e for e in sink.view("history") if e["kind"] == "error"])
    assert len(errors) == 1
    assert db.server.log.text().count('sink "orders" is retrying: ' + errors[0]["detail"]) == 1
