"""Where a gap cannot be avoided the sink stops, says what to type, and that works."""

import re
import signal

import pytest

from rig import EXACTLY_ONCE, assert_delivered, assert_same_rows, wait_for


def stop(sink):
    sink.flush()
    sink.pause_and_wait()


def assert_stops_until_resync(db, kafka, sink, problem):
    hint = sink.wait_for_failure(problem)["hint"]
    sent = len(kafka.read(sink.topic))
    db.insert("orders", 5)
    sink.resume()
    sink.wait_for_failure(problem)
    error = db.error("SELECT kafka_sink.flush(%s)", [sink.name])
    assert problem in error.message_primary
    assert error.message_hint == hint
    assert len(kafka.read(sink.topic)) == sent

    db.sql(re.search(r"SELECT [^;]*;", hint)[0])
    db.insert("orders", 5)
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic)[sent:], db.rows_as_json("orders"))
    assert sink.health()["healthy"]


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("SELECT pg_drop_replication_slot({slot})", "is missing"),
        (
            "SELECT pg_drop_replication_slot({slot}),"
            " pg_create_logical_replication_slot({slot}, 'pgoutput')",
            "was dropped and created again",
        ),
        ("SELECT pg_replication_slot_advance({slot}, pg_current_wal_lsn())", "was advanced"),
    ],
    ids=["dropped", "made-again", "advanced"],
)
def test_slot_that_was_tampered_with(db, kafka, damage, problem):
    db.create_orders(rows=10)
    for sink in db.create_sinks("orders"):
        stop(sink)
        db.insert("orders", 5)
        with db.server.slots_inactive():
            db.sql(damage.format(slot=f"'{sink.slot_name}'"))
        assert_stops_until_resync(db, kafka, sink, problem)
    ours = "SELECT slot_name FROM pg_replication_slots WHERE database = %s AND plugin = %s"
    assert len(db.column(ours, [db.name, "kafka_sink"])) == 2


def test_slot_cannot_be_made_again_with_our_plugin(db):
    error = db.error("SELECT pg_create_logical_replication_slot('forged', 'kafka_sink')")
    assert "only the extension's own workers" in error.message_primary


@pytest.mark.slow
def test_slot_invalidated_while_kafka_is_away(new_postgres, kafka, silent_broker):
    db = new_postgres({"max_slot_wal_keep_size": "1MB"}).create_database()
    db.create_orders(rows=10)
    sinks = db.create_sinks("orders")
    for sink in sinks:
        sink.flush()
        sink.alter({"bootstrap.servers": silent_broker})
        sink.wait_until(brokers_up=0, writer_pid=bool)

    def invalidated():
        db.insert("orders")
        db.sql("SELECT pg_switch_wal()")
        db.sql("CHECKPOINT")
        return db.column("SELECT DISTINCT wal_status FROM pg_replication_slots") == ["lost"]

    wait_for(invalidated)
    db.server.reload({"max_slot_wal_keep_size": None})
    for sink in sinks:
        sink.wait_for_failure("max_slot_wal_keep_size")
        sink.alter({"bootstrap.servers": kafka.bootstrap})
        assert_stops_until_resync(db, kafka, sink, "was invalidated")
    assert db.value("SELECT count(*) FROM pg_replication_slots") == 2


def test_database_rewound_to_a_disk_snapshot(new_postgres, kafka):
    db = new_postgres().create_database()
    db.create_orders(rows=10)
    sinks = db.create_sinks("orders")
    for sink in sinks:
        sink.flush()
    rewound = new_postgres(snapshot_of=db.server, start=False)
    db.insert("orders", 10)
    db.sql("SELECT pg_switch_wal()")
    for sink in sinks:
        sink.flush()

    # One slot is from a later time than the rest, as in a backup that copied file by file.
    slot = f"pg_replslot/{sinks[0].slot_name}/state"
    db.server.stop()
    (rewound.data / slot).write_bytes((db.server.data / slot).read_bytes())
    rewound.start()
    db = rewound.database(db.name)
    assert_stops_until_resync(db, kafka, db.sink("exact"), "it was rewound")

    plain = db.sink("plain")
    plain.wait_for_failure("past the end of the WAL")
    wait_for(lambda: any("rewound" in entry["detail"] for entry in plain.view("history")))
    for _ in range(2):
        db.insert("orders")
        db.sql("SELECT pg_switch_wal()")
    assert_stops_until_resync(db, kafka, plain, "are lost")


@pytest.mark.parametrize("made_again", [False, True], ids=["deleted", "made-again"])
def test_progress_topic_deleted_under_a_paused_sink(db, kafka, made_again):
    db.create_orders(rows=10)
    sink = db.create_sink("orders", EXACTLY_ONCE)
    stop(sink)
    kafka.delete_topics(sink.progress_topic)
    if made_again:
        kafka.create_topic(sink.progress_topic, config={"cleanup.policy": "compact"})
    sink.resume()
    assert_stops_until_resync(db, kafka, sink, f'"{sink.progress_topic}" was deleted')


def test_progress_topic_deleted_under_a_running_sink(db, kafka):
    db.create_orders(rows=10)
    sink = db.create_sink("orders", EXACTLY_ONCE)
    sink.flush()
    kafka.delete_topics(sink.progress_topic)
    db.insert("orders")
    assert_stops_until_resync(db, kafka, sink, f'"{sink.progress_topic}" was deleted')


def create_rivals(new_db, options):
    """Two sinks with one transactional id, which only different databases allow."""
    sinks = []
    for db in (new_db(), new_db()):
        db.create_orders()
        sinks.append(db.create_sink("orders", {**EXACTLY_ONCE, **options}))
        sinks[-1].flush()
    return sinks


def test_rival_sink_stops_the_first_and_is_never_fenced_back(new_db, kafka, topic):
    first, second = create_rivals(new_db, {"transactional.id": topic, "progress.topic": topic})
    with first.database.inserting("orders"), second.database.inserting("orders"):
        first.wait_for_failure("another writer has taken over")
        first.resume()
        assert "resync('orders')" in first.wait_for_failure("another writer has taken over")["hint"]

    first.alter({"transactional.id": None, "progress.topic": None})
    first.resync()
    assert_delivered(kafka, first)
    assert_delivered(kafka, second)
    assert second.health()["restarts"] == 0


def test_rival_that_leaves_no_record_is_given_way_to_after_a_few_fences(new_db, kafka, topic):
    one, other = create_rivals(new_db, {"transactional.id": topic})
    with one.database.inserting("orders"), other.database.inserting("orders"):
        loser = wait_for(lambda: [s for s in (one, other) if s.health()["state"] == "failed"])[0]
    assert "resume_sink" in loser.wait_for_failure("another writer keeps taking over")["hint"]

    for sink in (other if loser is one else one, loser):
        sink.resume()
        assert_delivered(kafka, sink)
        sink.drop()


@pytest.mark.parametrize("acks", ["0", "1"])
def test_weaker_acks_warn_and_deliver(db, kafka, acks):
    db.create_orders(rows=10)
    sink = db.create_sink("orders", {"acks": acks})
    assert any(notice.startswith("WARNING") and "acks" in notice for notice in db.notices)
    db.insert("orders", 10)
    sink.flush()
    kafka.wait_for_messages(sink.topic, 20)
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))

    change = '{"delivery.guarantee": "exactly-once"}'
    assert (
        "acks" in db.error("SELECT kafka_sink.alter_sink('orders', %s)", [change]).message_primary
    )


def test_drain_commits_the_open_epoch_or_leaves_it_for_the_next_start(db, kafka):
    db.create_orders()
    options = {**EXACTLY_ONCE, "epoch.interval.ms": 0, "shutdown.timeout.ms": 60_000}
    sink = db.create_sink("orders", options)

    def pause_with_an_open_epoch(before_pause):
        sink.flush()
        db.insert("orders", 10)
        sink.wait_until(transaction_active=True)
        before_pause()
        sink.pause_and_wait()
        last = sink.view("epochs")[-1]
        return last["reason"], last["outcome"], len(kafka.read(sink.topic))

    assert pause_with_an_open_epoch(lambda: None) == ("shutdown", "committed", 10)
    sink.alter({"shutdown.timeout.ms": 0})
    sink.resume()
    outcome = pause_with_an_open_epoch(lambda: sink.kill_writer(signal.SIGSTOP))
    assert outcome == ("shutdown", "rolled back", 10)
    sink.resume()
    assert_delivered(kafka, sink)


def test_resync_ends_the_transaction_that_a_dead_writer_left_open(db, kafka):
    db.create_orders()
    options = {**EXACTLY_ONCE, "epoch.interval.ms": 0, "shutdown.timeout.ms": 0}
    sink = db.create_sink("orders", options)
    sink.flush()
    db.insert("orders", 10)
    wait_for(lambda: kafka.read(sink.topic, "read_uncommitted"))
    sink.kill_writer(signal.SIGSTOP)
    sink.pause_and_wait()
    sink.resync()
    sink.resume()
    assert_delivered(kafka, sink)
