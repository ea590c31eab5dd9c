"""A sink on a promoted standby notices what Kafka has and the database lacks, and only that."""

import os
import time

import psycopg
import pytest

from rig import (
    EXACTLY_ONCE,
    GUARANTEES,
    assert_delivered,
    assert_same_rows,
    mirror,
    processes,
    wait_for,
)

FORK = "consumers may have rows that the database has lost"
MIRROR = {"envelope": "upsert"}


def create_mirrors(db):
    return [
        db.create_sink("orders", MIRROR | {"delivery.guarantee": guarantee}, name=f"mirror{number}")
        for number, guarantee in enumerate(GUARANTEES)
    ]


def flush_all(db):
    db.sql("SELECT kafka_sink.flush(name, '60 s') FROM kafka_sink.sinks")


def leave_standby_behind(pair):
    """It keeps all that the primary has so far."""
    pair.db.sql("CHECKPOINT")
    pair.standby.wait_for_replay(pair.primary)
    pair.standby.stop()


def date_promotion(server, unix_s):
    """Have the server believe that timeline 2 began at this time."""
    os.utime(server.data / "pg_wal" / "00000002.history", (unix_s, unix_s))


def wait_for_record_beyond(kafka, sink, lsn):
    def is_beyond():
        needed = kafka.read(sink.progress_topic)[-1].json()["needed_lsn"]
        return sink.database.value("SELECT %s::pg_lsn > %s::pg_lsn", [needed, lsn])

    wait_for(is_beyond, f"a progress record beyond {lsn}")


def history(sink):
    return [entry["detail"] for entry in sink.view("history")]


def forks_in(sink):
    return [detail for detail in history(sink) if "went on from a fork" in detail]


def assert_mirror_is_equal(kafka, sink):
    sink.flush()
    assert_same_rows(mirror.fold(kafka, sink.topic).values(), sink.database.rows_as_json("orders"))
    assert sink.health()["healthy"]


def test_mirrors_repair_themselves_and_other_sinks_go_on_once_resumed(pair, kafka):
    old = pair.db
    names = [sink.name for sink in old.create_sinks("orders")]
    mirrors = [sink.name for sink in create_mirrors(old)]
    flush_all(old)
    pair.wait_until_ready()
    old.insert("orders", 7)
    leave_standby_behind(pair)
    kept = {row["id"] for row in old.rows_as_json("orders")}
    old.insert("orders", 10)
    lost = [row for row in old.rows_as_json("orders") if row["id"] not in kept]
    old.sql("DELETE FROM orders WHERE id <= 3")
    epochs = {name: old.sink(name).flush() for name in names + mirrors}

    # By the time that the sinks start, the new timeline goes far beyond Kafka's position.
    pair.standby.configure({"kafka_sink.enabled": "off"})
    db = pair.fail_over()
    db.sql("SELECT setval(pg_get_serial_sequence('orders', 'id'), 1000)")
    db.insert("orders", 2000)
    db.server.reload({"kafka_sink.enabled": "on"})

    for sink in map(db.sink, names):
        status = sink.wait_for_failure(FORK)
        assert "timeline 1 up to" in status["problem"]
        assert f"resume_sink('{sink.name}')" in status["hint"]
        assert len(kafka.read(sink.topic)) == 117

    # Only a person's word lets them go on.
    db.server.restart("immediate")
    for sink in map(db.sink, names):
        sink.wait_for_failure(FORK)
        sink.resume()
    for sink in map(db.sink, names):
        assert sink.flush() > epochs[sink.name]
        assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders") + lost)
    for sink in map(db.sink, mirrors):
        assert_mirror_is_equal(kafka, sink)
    assert [len(forks_in(db.sink(name))) for name in names + mirrors] == [1] * 4

    # The old primary comes back as one, and stays quiet.
    pair.primary.start()
    old.insert("orders")
    for sink in map(old.sink, names + mirrors):
        assert "take_over" in sink.wait_for_failure("promoted to timeline 2")["hint"]
    for sink in map(db.sink, names):
        assert len(kafka.read(sink.topic)) == 2117


def test_a_fork_that_loses_the_start_of_a_sink_is_accepted_like_any_other(pair, kafka):
    old = pair.db
    old.server.reload({"kafka_sink.enabled": "off"})
    with old.connection.transaction():
        old.insert("orders")
        old.create_sink("orders", EXACTLY_ONCE, name="log")
        old.create_sink("orders", MIRROR, name="mirror")
    leave_standby_behind(pair)
    old.server.reload({"kafka_sink.enabled": "on"})
    old.insert("orders", 10)
    flush_all(old)

    db = pair.fail_over()
    log = db.sink("log")
    assert FORK in log.wait_until(state="failed")["problem"]
    log.resume()
    log.flush()
    [fork] = forks_in(log)
    assert "rows of a snapshot may be sent again" in fork
    assert_mirror_is_equal(kafka, db.sink("mirror"))
    assert forks_in(db.sink("mirror"))


@pytest.mark.slow
def test_a_token_that_the_standby_never_got_is_no_fork(pair, kafka):
    sinks = pair.db.create_sinks("orders")
    pair.db.insert("orders", 5)
    flush_all(pair.db)
    pair.wait_until_ready()
    leave_standby_behind(pair)
    for _ in range(2):
        for sink in sinks:
            sink.resume()
        flush_all(pair.db)

    db = pair.fail_over()
    db.insert("orders", 5)
    assert_delivered(kafka, db.sink("exact"))
    assert_delivered(kafka, db.sink("plain"), allow_repeats=True)
    assert forks_in(db.sink("exact")) == forks_in(db.sink("plain")) == []


@pytest.mark.slow
def test_a_switchover_under_load_is_no_fork(pair, kafka):
    sinks = pair.db.create_sinks("orders")
    flush_all(pair.db)
    pair.wait_until_ready()
    with pair.db.inserting("orders"):
        for sink in sinks:
            sink.wait_until(records_written=lambda count: count > 500)
        pair.primary.stop("fast")
    pair.standby.promote()

    db = pair.standby_db
    assert_delivered(kafka, db.sink("exact"))
    assert_delivered(kafka, db.sink("plain"), allow_repeats=True)
    assert forks_in(db.sink("exact")) == forks_in(db.sink("plain")) == []


def test_a_standby_with_no_slot_is_not_forgotten_when_it_is_cut_off(pair, kafka):
    pair.standby.restart(settings={"primary_slot_name": None})
    drop = "SELECT pg_drop_replication_slot('standby')"
    wait_for(lambda: pair.db.rows(drop), ignoring=(psycopg.errors.ObjectInUse,))
    sink = pair.db.create_sink("orders", {"epoch.interval.ms": 0})
    pair.wait_until_ready()
    sink.flush()
    pair.standby.stop()
    wait_for(lambda: not pair.db.rows("SELECT FROM pg_stat_replication"))

    pair.db.insert("orders")
    kafka.wait_for_messages(sink.topic, 101)
    pair.primary.kill()

    pair.fail_over().sink(sink.name).wait_for_failure(FORK)


def test_a_message_that_a_standby_lacks_follows_its_record(pair, kafka):
    # No epoch ends, so only the standby's lag can bring about a record within a second.
    sink = pair.db.create_sink("orders", {"epoch.interval.ms": 0})
    sink.flush()
    pair.standby.stop()
    for count in range(101, 106):
        with pair.db.connection.transaction():
            pair.db.insert("orders")
            before_commit = pair.db.value("SELECT pg_current_wal_insert_lsn()")
        kafka.wait_for_messages(sink.topic, count)
        needed = kafka.read(sink.progress_topic)[-1].json()["needed_lsn"]
        assert pair.db.value("SELECT %s::pg_lsn > %s::pg_lsn", [needed, before_commit])


@pytest.mark.slow
@pytest.mark.parametrize("guarantee", GUARANTEES)
def test_rows_that_a_scan_passed_by_for_a_lost_change_are_sent(pair, kafka, guarantee):
    old = pair.db
    old.insert("orders", 400)
    options = {"delivery.guarantee": guarantee, "snapshot.rows.per.second": 100, "envelope": "flat"}
    sink = old.create_sink("orders", options)
    sink.wait_until(records_written=bool)
    sink.pause_and_wait()
    pair.wait_until_ready()
    leave_standby_behind(pair)
    old.sql("DELETE FROM orders WHERE id > 400")
    sink.resume()
    sink.flush()
    assert sum(row["id"] == 450 for row in kafka.read_committed(sink.topic)) == 1

    sink = pair.fail_over().sink("orders")
    sink.alter({"snapshot.rows.per.second": 0})
    sink.resume()
    sink.wait_for_failure(FORK)
    sink.resume()
    sink.flush()
    ids = kafka.read_ids(sink.topic)
    assert set(ids) == set(range(1, 501))
    assert [ids.count(number) for number in (1, 450)] == [1, 2]
    assert "rows of a snapshot may be sent again" in forks_in(sink)[0]


@pytest.mark.slow
@pytest.mark.parametrize("guarantee", GUARANTEES)
def test_a_dead_letter_from_before_the_fork_is_made_again(pair, kafka, guarantee):
    old = pair.db
    old.sql("CREATE TABLE t (id int PRIMARY KEY, body text)")
    options = {"delivery.guarantee": guarantee, "on.error": "dead-letter"}
    sink = old.create_sink("t", options | {"topic.config.max.message.bytes": 10_000})
    sink.flush()
    sink.pause_and_wait()
    pair.wait_until_ready()
    old.sql("INSERT INTO t VALUES (1, repeat('x', 20000)), (2, 'kept')")
    leave_standby_behind(pair)
    old.sql("INSERT INTO t VALUES (3, repeat('x', 20000)), (4, 'lost')")
    sink.resume()
    assert len(sink.dead_letters()) == 2

    db = pair.fail_over()
    sink = db.sink("t")
    sink.resume()
    sink.wait_for_failure(FORK)
    sink.resume()
    db.sql("INSERT INTO t VALUES (5, 'new')")
    assert len(sink.dead_letters()) == 1
    assert sorted(kafka.read_ids(sink.topic)) == [2, 4, 5]


def lose_the_first_of_two_standbys(pair, new_postgres):
    """It is promoted, delivers ten rows and dies. Returns the second, stopped, and those rows."""
    pair.wait_until_ready()
    pair.db.sql("CHECKPOINT")
    pair.standby.wait_for_replay(pair.primary)
    second = new_postgres(snapshot_of=pair.standby, start=False)
    db = pair.fail_over()
    db.insert("orders", 10)
    lost = db.rows_as_json("orders")[100:]
    flush_all(db)
    pair.standby.stop("immediate")
    return second, lost


@pytest.mark.slow
def test_a_timeline_that_is_no_ancestor_is_a_fork(pair, new_postgres, kafka):
    pair.db.create_sink("orders", EXACTLY_ONCE).flush()
    sibling, lost = lose_the_first_of_two_standbys(pair, new_postgres)

    # It knows of timeline 2, as it would through a shared archive, but does not follow that.
    history_file = sibling.data / "pg_wal" / "00000002.history"
    history_file.write_bytes((pair.standby.data / "pg_wal" / history_file.name).read_bytes())
    processes.give_to_server_user(history_file)
    sibling.configure({"recovery_target_timeline": "current"})
    sibling.start()
    sibling.promote()

    db = sibling.database(pair.db.name)
    sink = db.sink("orders")
    assert "timeline 3 does not descend" in sink.wait_for_failure(FORK)["problem"]
    db.insert("orders", 5)
    sink.resume()
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders") + lost)


@pytest.mark.slow
def test_a_second_promotion_to_the_same_timeline_is_a_fork(pair, new_postgres, kafka):
    names = [sink.name for sink in pair.db.create_sinks("orders")]
    mirrors = [sink.name for sink in create_mirrors(pair.db)]
    flush_all(pair.db)
    twin, lost = lose_the_first_of_two_standbys(pair, new_postgres)

    twin.start()
    twin.promote()
    db = twin.database(pair.db.name)
    db.sql("SELECT setval(pg_get_serial_sequence('orders', 'id'), 1000)")
    db.insert("orders", 5)
    for sink in map(db.sink, names):
        assert "promoted to that timeline before" in sink.wait_for_failure(FORK)["problem"]
        for _ in range(2):
            sink.resume()
            sink.flush()
        assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders") + lost)
    for sink in map(db.sink, mirrors):
        assert_mirror_is_equal(kafka, sink)


@pytest.mark.slow
def test_a_primary_that_outlives_the_promotion_for_a_moment_leaves_a_fork(pair, kafka):
    names = [sink.name for sink in pair.db.create_sinks("orders")]
    mirrors = [sink.name for sink in create_mirrors(pair.db)]
    flush_all(pair.db)
    pair.wait_until_ready()
    pair.standby.reload({"kafka_sink.enabled": "off"})
    pair.standby.promote()
    db = pair.standby_db
    db.insert("orders", 5)
    pair.db.sql("INSERT INTO orders (id) OVERRIDING SYSTEM VALUE VALUES (5000)")
    lost = pair.db.rows_as_json("orders")[100:]
    flush_all(pair.db)
    pair.primary.kill()

    date_promotion(pair.standby, time.time() - 9)
    pair.standby.reload({"kafka_sink.enabled": "on"})
    for sink in map(db.sink, names):
        sink.wait_for_failure(FORK)
        sink.resume()
        sink.flush()
        assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders") + lost)
    for sink in map(db.sink, mirrors):
        assert_mirror_is_equal(kafka, sink)


@pytest.mark.parametrize("starts_at_once", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_standby_that_is_promoted_beside_its_primary_stays_quiet(pair, kafka, starts_at_once):
    old = pair.db
    sinks = create_mirrors(old)
    flush_all(old)
    pair.wait_until_ready()
    writers = [sink.writer_pid for sink in sinks]
    with old.inserting("orders"):
        pair.standby.reload({"kafka_sink.enabled": "on" if starts_at_once else "off"})
        pair.standby.promote()
        if not starts_at_once:
            # In a real minute, the primary would have written such records.
            lsn = old.value("SELECT pg_current_wal_lsn()::text")
            for sink in sinks:
                wait_for_record_beyond(kafka, sink, lsn)
            date_promotion(pair.standby, time.time() - 60)
            pair.standby.reload({"kafka_sink.enabled": "on"})
        copy = pair.standby_db
        copy.sql("DELETE FROM orders")
        for sink in sinks:
            status = copy.sink(sink.name).wait_for_failure("this server is a copy")
            assert "take_over => true" in status["hint"]
            copy.sink(sink.name).drop()
    wait_for(lambda: copy.server.log.text().count("wrote to it last") == len(sinks))
    for sink in sinks:
        assert_mirror_is_equal(kafka, sink)
    assert [sink.writer_pid for sink in sinks] == writers


@pytest.mark.slow
def test_a_mirror_with_no_progress_topic_is_repaired_after_any_promotion(pair, kafka):
    kafka.create_topic(pair.db.topic("orders"), config={"cleanup.policy": "compact"})
    sink = pair.db.create_sink("orders", MIRROR | {"topic.create": False})
    sink.flush()
    pair.wait_until_ready()
    leave_standby_behind(pair)
    pair.db.insert("orders", 10)
    sink.flush()

    sink = pair.fail_over().sink("orders")
    assert_mirror_is_equal(kafka, sink)
    assert any("no progress record to show" in detail for detail in history(sink))
