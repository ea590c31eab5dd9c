"""A sink keeps its place on every standby, with no setting, and says whether it does."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import EXACTLY_ONCE, assert_delivered, assert_same_rows, mirror, wait_for
from rig.small_disk import MEGABYTE, SmallDisk, why_no_small_disk
from torture.stop_points import StopPoints

STANDBY_SLOT = "kafka_sink_standby"
LAUNCHER = "kafka_sink launcher"


def slots_of(server, columns="slot_name"):
    query = f"SELECT {columns} FROM pg_replication_slots WHERE slot_name ~ '^kafka_sink' ORDER BY 1"
    return server.admin.rows(query)


def wait_for_problem(sink, words):
    status = sink.wait_until(failover_problem=lambda text: words in (text or ""))
    assert not status["failover_ready"]
    return status


def leave_segment(db):
    db.sql("SELECT txid_current(), pg_switch_wal()")
    db.sql("CHECKPOINT")


def pid_of(server, backend_type):
    query = "SELECT pid FROM pg_stat_activity WHERE backend_type = %s"
    [pid] = wait_for(lambda: server.admin.column(query, [backend_type]), backend_type)
    return pid


def remove_tuples(db):
    db.sql("CREATE TABLE scrap AS SELECT 1 AS id; DELETE FROM scrap")
    db.sql("VACUUM scrap")


def make_restartpoint(standby, db):
    """The standby then has only the WAL, snapshots and mappings that a slot makes it keep."""
    for _ in range(2):
        leave_segment(db)
        standby.wait_for_replay(db.server)
        standby.admin.sql("CHECKPOINT")


def switch_over(old, new):
    """Stop the primary, promote its standby, and start the old one as a standby of that."""
    old.stop()
    new.promote()
    old.become_standby_of(new)


@pytest.fixture
def primary(new_postgres):
    """A database with a table, on a server with no setting for standbys."""
    db = new_postgres().create_database()
    db.create_orders(rows=10)
    return db


def test_idle_slots_stay_active(primary, closed_port):
    db = primary
    paused = db.create_paused_sink("orders", {})
    failed = db.create_sink("orders", {"message.max.bytes": 1000}, name="failed")
    retrying = db.create_sink("orders", {"bootstrap.servers": closed_port}, name="retrying")
    db.sql("INSERT INTO orders (note) VALUES (repeat('x', 2000))")

    # What a cluster manager does, but as often as it can.
    sweep = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active"
    with db.server.admin.repeating(sweep, pause_s=0):
        failed.wait_until(state="failed")
        retrying.kill_writer()
        launcher = pid_of(db.server, LAUNCHER)
        db.sql("SELECT pg_cancel_backend(%s)", [launcher])  # which is an error there
        wait_for(lambda: pid_of(db.server, LAUNCHER) != launcher)
        db.server.restart()
        db.server.reload({"kafka_sink.enabled": "off"})
        retrying.wait_until(state="paused")
        db.close()
        db.server.admin.sql(f"CREATE DATABASE copy TEMPLATE {db.name}")
        db.server.crash()
        db.server.reload({"kafka_sink.enabled": "on"})
        paused.resume()
        paused.flush()
    assert slots_of(db.server, "active") == [(True,)] * 3

    db.close()
    db.server.admin.sql(f"DROP DATABASE {db.name}")
    assert slots_of(db.server) == []


def test_switchover_and_back_repeat_nothing_and_leave_nothing(primary, new_postgres, kafka):
    first, second = primary.server, new_postgres(standby_of=primary.server)
    names = [sink.name for sink in primary.create_sinks("orders")]
    dropped = primary.create_sink("orders", name="dropped")
    dropped.wait_until(failover_ready=True, failover_problem=None, failover_hint=None)
    assert slots_of(second, "slot_name, active") == [(STANDBY_SLOT, True)]
    assert second.database(primary.name).sink("dropped").health()["failover_ready"]

    with primary.inserting("orders"):
        names.append(primary.create_sink("orders", EXACTLY_ONCE, name="last_minute").name)
        first.stop()
    switch_over(first, second)
    db = second.database(primary.name)
    db.sink("dropped").drop()
    names.append(db.create_sink("orders", name="later").name)
    db.insert("orders", 10)
    db.sink("later").wait_until(failover_ready=True)
    wait_for(lambda: slots_of(first) == [(STANDBY_SLOT,)])

    switch_over(second, first)
    primary.insert("orders", 10)
    for name in names:
        assert_delivered(kafka, primary.sink(name))
        assert primary.sink(name).health()["healthy"]
        primary.sink(name).drop()
    wait_for(lambda: slots_of(first) == slots_of(second) == [])


def test_backlog_of_a_paused_sink_survives_vacuum_and_restartpoints(primary, new_postgres, kafka):
    db = primary
    standby = new_postgres(standby_of=db.server)
    db.sql("CREATE TABLE t (id int PRIMARY KEY, v int)")
    sink = db.create_sink("t", EXACTLY_ONCE)
    sink.flush()
    restart_lsn = "SELECT restart_lsn >= %s::pg_lsn FROM pg_replication_slots"

    # The slot comes to start where a transaction was running that it will never see begin.
    with db.connect() as earlier, db.connect() as running:
        began = db.value("SELECT pg_current_wal_insert_lsn()")
        earlier.execute("BEGIN; SELECT txid_current()")
        db.sql("CHECKPOINT")
        running.execute("BEGIN; INSERT INTO t VALUES (1, 1)")
        earlier.execute("COMMIT")
        db.sql("CHECKPOINT")
        sink.flush()
        assert db.value(restart_lsn, [began])
        sink.pause_and_wait()
        db.sql("INSERT INTO t VALUES (2, 2)")
        running.execute("COMMIT")

    db.sql("""BEGIN; INSERT INTO t VALUES (3, 3); ALTER TABLE t ADD w int;
              INSERT INTO t VALUES (4, 4, 4); ALTER TABLE t DROP v; INSERT INTO t VALUES (5, 5);
              COMMIT""")
    db.sql("VACUUM FULL pg_attribute, pg_class")
    db.sql("VACUUM")
    make_restartpoint(standby, db)
    standby.restart("immediate")
    sink.wait_until(failover_ready=True)
    standby.wait_for_replay(db.server)
    db.server.stop("immediate")
    standby.promote()

    sink = standby.database(db.name).sink("t")
    sink.resume()
    sink.flush()
    assert kafka.read_committed(sink.topic) == [
        {"id": 2, "v": 2},
        {"id": 1, "v": 1},
        {"id": 3, "v": 3},
        {"id": 4, "v": 4, "w": 4},
        {"id": 5, "w": 5},
    ]


def test_scan_goes_on_with_its_old_rows_and_then_holds_back_nothing(pair, kafka):
    db = pair.db
    pair.make_synchronous()
    sink = db.create_sink("orders", EXACTLY_ONCE | {"snapshot.rows.per.second": 10})
    rows = db.rows_as_json("orders")
    sink.wait_until(records_written=bool, failover_ready=True)

    # A copy such as Patroni makes has the scan's xmin, and nothing of Patroni's would clear that.
    pair.standby.stop()
    pair.copy_slot_file(sink.slot_name)
    pair.standby.start()
    copy = "SELECT xmin IS NULL FROM pg_replication_slots WHERE slot_name = %s"
    wait_for(lambda: pair.standby.admin.value(copy, [sink.slot_name]))

    db.sql("DELETE FROM orders")
    db = pair.fail_over()
    db.sql("VACUUM orders")
    sink = db.sink("orders")
    sink.alter({"snapshot.rows.per.second": 0})
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), rows)
    wait_for(lambda: slots_of(db.server, "slot_name, xmin") == [(sink.slot_name, None)])


def test_replay_of_drop_database_waits_while_a_copy_is_moved(pair):
    sink = pair.db.create_sink("orders", {"snapshot.rows.per.second": 1})
    sink.wait_until(records_written=bool, failover_ready=True)
    pair.standby.stop()
    pair.copy_slot_file(sink.slot_name)
    stop_points = StopPoints(pair.standby)
    stop_points.arm("launcher-before-moving-slot")
    pair.standby.start()
    launcher = wait_for(lambda: stop_points.caught("launcher-before-moving-slot"))

    pair.db.close()
    pair.primary.admin.sql(f"DROP DATABASE {pair.db.name}")
    waiting = (
        "SELECT FROM pg_stat_activity WHERE backend_type = 'startup' AND wait_event = 'object'"
    )
    wait_for(lambda: pair.standby.admin.rows(waiting))
    pair.standby.send_signal(launcher.pid, signal.SIGCONT)
    pair.standby.wait_for_replay(pair.primary)
    wait_for(lambda: slots_of(pair.standby) == [])


def test_crash_while_slots_are_taken_over_loses_none(primary, new_postgres, kafka):
    standby = new_postgres(standby_of=primary.server)
    stop_points = StopPoints(standby)
    standby.restart()
    sink = primary.create_sink("orders", EXACTLY_ONCE)
    sink.wait_until(failover_ready=True)
    primary.server.stop()
    stop_points.arm("launcher-before-moving-slot")
    standby.promote()
    launcher = wait_for(lambda: stop_points.caught("launcher-before-moving-slot"))

    db = standby.database(primary.name)
    db.insert("orders", 10)
    remove_tuples(db)
    db.sql("CHECKPOINT")
    standby.crash(launcher.pid)
    assert_delivered(kafka, db.sink("orders"))
    assert slots_of(standby) == [(db.sink("orders").slot_name,)]


def test_primary_that_is_restarted_as_a_standby_and_promoted_keeps_its_sinks(primary, kafka):
    sinks = primary.create_sinks("orders")
    for sink in sinks:
        sink.flush()
        sink.pause_and_wait()
    primary.insert("orders", 10)
    leave_segment(primary)
    primary.server.stop()
    primary.server.become_standby_of(None)
    primary.sql(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active"
    )
    primary.server.promote()
    for sink in sinks:
        sink.resume()
        assert_delivered(kafka, sink)


def test_own_slots_keep_their_rows_where_there_is_no_standby_slot(primary, kafka):
    server = primary.server
    sink = primary.create_sink("orders")
    sink.flush()
    sink.pause_and_wait()
    primary.insert("orders", 10)
    server.stop()
    server.configure({"max_replication_slots": 1})
    server.become_standby_of(None)
    wait_for_problem(sink, "too few free replication slots")
    with server.frozen(pid_of(server, LAUNCHER)):
        server.promote()
        remove_tuples(primary)
    sink.resume()
    assert_delivered(kafka, sink)


def test_no_slot_is_made_to_decode_wal_of_a_lower_level(primary, new_postgres):
    standby = new_postgres({"wal_level": "replica"}, standby_of=primary.server)
    sink = primary.create_sink("orders")
    wait_for_problem(sink, "does not have wal_level = logical")
    switch_over(primary.server, standby)
    standby.database(primary.name).insert("orders")
    standby.restart()  # which a logical slot would prevent
    assert slots_of(standby) == []

    primary.server.wait_for_replay(standby)
    switch_over(standby, primary.server)
    sink.wait_for_failure("is missing")


@pytest.mark.parametrize("gets_library", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_no_slot_is_made_after_a_primary_that_vacuumed_without_it(
    primary, new_postgres, gets_library
):
    first = primary.server
    second = new_postgres({"shared_preload_libraries": ""}, standby_of=first)
    sink = primary.create_sink("orders")
    sink.flush()
    sink_slot = sink.slot_name
    first.stop()
    second.promote()
    remove_tuples(second.database(primary.name))
    if gets_library:
        second.restart(settings={"shared_preload_libraries": "kafka_sink"})
        second.database(primary.name).sink("orders").wait_for_failure("is missing")

    # The launcher gets no chance to drop the former primary's slot before the promotion.
    first.become_standby_of(None)
    wait_for(lambda: slots_of(first) == [(sink_slot,), (STANDBY_SLOT,)])
    with first.frozen(pid_of(first, LAUNCHER)):
        first.admin.sql(f"ALTER SYSTEM SET primary_conninfo = '{second.conninfo()}'")
        first.reload()
        first.wait_for_replay(second)
        second.stop()
        first.promote()
    sink.wait_for_failure("is missing")
    wait_for(lambda: slots_of(first) == [])


@pytest.mark.slow
def test_place_outlasts_a_long_checkpoint_that_is_cut_short(primary, new_postgres, kafka):
    standby = new_postgres(standby_of=primary.server)
    sink = primary.create_sink("orders")
    sink.flush()
    sink.pause_and_wait()
    primary.insert("orders", 10)
    sink.wait_until(failover_ready=True)

    # A spread checkpoint naps for a tenth of a second after each of these pages.
    primary.sql("CREATE TABLE pages AS SELECT repeat('x', 1500) FROM generate_series(1, 6000)")
    with primary.connect() as backup, ThreadPoolExecutor() as pool:
        spread = pool.submit(backup.execute, "SELECT pg_backup_start('spread')")
        query = (
            "SELECT FROM pg_stat_activity WHERE pid = %s AND query_start < now() - interval '65s'"
        )
        wait_for(lambda: primary.rows(query, [backup.info.backend_pid]), timeout_s=90)
        assert not spread.done()
        with primary.server.frozen(pid_of(primary.server, LAUNCHER)):
            primary.sql("CHECKPOINT")
            standby.wait_for_replay(primary.server)
            standby.promote()
    primary.server.stop()
    sink = standby.database(primary.name).sink("orders")
    sink.resume()
    assert_delivered(kafka, sink)


@pytest.mark.slow
def test_standby_lets_go_once_its_primary_has_lost_the_library(primary, new_postgres):
    standby = new_postgres(standby_of=primary.server)
    primary.create_sink("orders").wait_until(failover_ready=True)
    primary.server.restart(settings={"shared_preload_libraries": ""})
    with primary.repeating("CHECKPOINT", pause_s=1):
        wait_for(lambda: slots_of(standby) == [], timeout_s=120)


def test_report_goes_to_a_new_stream_while_the_old_one_lingers(primary, new_postgres):
    standby = new_postgres({"wal_retrieve_retry_interval": "10ms"}, standby_of=primary.server)
    sink = primary.create_sink("orders")
    sink.wait_until(failover_ready=True)
    walsender = primary.value("SELECT pid FROM pg_stat_replication WHERE state = 'streaming'")
    metrics = "SELECT failover_ready, standbys FROM kafka_sink.sink_metrics"
    with primary.server.frozen(walsender):
        standby.send_signal(pid_of(standby, "walreceiver"), signal.SIGTERM)
        wait_for(lambda: primary.rows(metrics) == [(1, 2)])
    wait_for(lambda: primary.rows(metrics) == [(1, 1)])


@pytest.mark.slow
def test_paused_sink_holds_back_no_table_through_feedback_with_no_slot(
    primary, new_postgres, kafka
):
    settings = {"hot_standby_feedback": "on", "wal_receiver_status_interval": 1}
    standby = new_postgres(settings, standby_of=primary.server)
    sink = primary.create_sink("orders", EXACTLY_ONCE)
    sink.flush()
    sink.pause_and_wait()
    sink.wait_until(failover_ready=True)
    primary.insert("orders", 10)
    primary.sql("ALTER TABLE orders ALTER note SET STATISTICS 1")
    held = """SELECT age(backend_xmin) >= age(catalog_xmin)
              FROM pg_stat_replication, pg_replication_slots WHERE backend_xmin IS NOT NULL"""
    wait_for(lambda: primary.column(held) == [True])
    wait_for(lambda: primary.column(held) == [False], "the primary to be let go")
    assert sink.health()["failover_ready"]

    primary.server.stop()
    standby.promote()
    db = standby.database(primary.name)
    db.sql("VACUUM")
    db.sink("orders").resume()
    assert_delivered(kafka, db.sink("orders"))


def test_standby_without_the_sinks_wal_says_so_and_stops_it(primary, new_postgres, kafka):
    db = primary
    db.sql("CREATE TABLE t (id int PRIMARY KEY)")
    sinks = [db.create_sink("orders"), db.create_sink("t", {"envelope": "upsert"})]
    for sink in sinks:
        sink.flush()
        sink.pause_and_wait()
    assert wait_for_problem(sinks[0], "no standby is streaming")["failover_hint"] is None
    assert not [finding for finding in sinks[0].validate() if finding["object"] == "failover"]
    db.insert("orders")
    db.sql("INSERT INTO t VALUES (1)")

    standby = new_postgres(standby_of=db.server)
    db.create_sink("orders", name="current").wait_until(failover_ready=True)
    wait_for_problem(sinks[0], f'standby "{standby.name}" lacks older WAL')
    assert [finding for finding in sinks[0].validate() if finding["object"] == "failover"]
    db.server.stop()
    standby.promote()

    db = standby.database(db.name)
    db.sink("orders").wait_for_failure("has lost its place")
    assert_delivered(kafka, db.sink("current"))
    db.sink("t").resume()
    db.sink("t").wait_until(healthy=True)
    mirror.assert_healthy_and_equal(kafka, db.sink("t"))


def test_each_standby_is_asked_and_names_what_it_lacks(primary, new_postgres):
    db = primary
    well, other = (new_postgres(standby_of=db.server) for _ in range(2))
    warnings = "SELECT problem FROM kafka_sink.validate() WHERE object = 'failover'"
    wait_for(lambda: not db.column(warnings) and len(db.rows("TABLE pg_stat_replication")) == 2)
    sink = db.create_sink("orders")
    sink.wait_until(failover_ready=True)
    metrics = "SELECT failover_ready, standbys FROM kafka_sink.sink_metrics"
    wait_for(lambda: db.rows(metrics) == [(1, 2)])

    for setting, value, words in [
        ("shared_preload_libraries", "", "has not said"),
        ("max_replication_slots", 1, "has too few free replication slots"),
        ("wal_level", "replica", "does not have wal_level = logical"),
    ]:
        other.restart(settings={setting: value})
        status = wait_for_problem(sink, f'standby "{other.name}" {words}')
        assert status["failover_hint"]
        assert db.column(warnings) == [status["failover_problem"]]
        other.configure({setting: well.settings[setting]})
    assert slots_of(other) == []
    other.stop()
    sink.wait_until(failover_ready=True)

    # The standby must neither fail at this, nor make a slot in a database that is gone.
    db.close()
    db.server.admin.sql(f"DROP DATABASE {db.name}")
    db.server.stop()
    well.promote()
    wait_for(lambda: slots_of(well) == [])


@pytest.mark.slow
def test_standby_that_would_start_no_sink_says_so(primary, new_postgres):
    standby = new_postgres({"kafka_sink.max_sinks": 1}, standby_of=primary.server)
    sink, _ = primary.create_sinks("orders")
    assert "max_sinks" in wait_for_problem(sink, "allows fewer sinks")["failover_hint"]
    standby.restart(settings={"kafka_sink.max_sinks": 2, "kafka_sink.enabled": "off"})
    wait_for_problem(sink, "has kafka_sink.enabled off")
    standby.reload({"kafka_sink.enabled": "on"})
    sink.wait_until(failover_ready=True)


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["disk", "max_slot_wal_keep_size"])
def test_standby_with_no_room_for_a_backlog_lets_go(primary, new_postgres, scratch, kafka, limit):
    settings = {"max_wal_size": "32MB", "min_wal_size": "32MB"}
    standby = new_postgres(settings, standby_of=primary.server, start=False)
    if limit != "disk":
        standby.configure({limit: "64MB"})
        standby.start()
    elif reason := why_no_small_disk(scratch):
        pytest.skip(reason)
    else:
        SmallDisk(standby, size_mb=256)
    sink = primary.create_sink("orders")
    sink.flush()
    sink.pause_and_wait()
    sink.wait_until(failover_ready=True)

    kept = "SELECT sum(size) FROM pg_ls_waldir()"

    def standby_has_room():
        primary.insert("orders")
        primary.sql("CHECKPOINT")
        standby.wait_for_replay(primary.server)
        standby.admin.sql("CHECKPOINT")
        return standby.admin.value(kept) < 200 * MEGABYTE

    for _ in range(24):
        leave_segment(primary)
        wait_for(standby_has_room)
    wait_for_problem(sink, f'standby "{standby.name}"')

    sink.resume()
    assert_delivered(kafka, sink)
    with primary.repeating("CHECKPOINT", pause_s=0.5):
        sink.wait_until(failover_ready=True)
    primary.server.stop()
    standby.promote()
    db = standby.database(primary.name)
    db.insert("orders", 10)
    assert_delivered(kafka, db.sink("orders"))


@pytest.mark.parametrize("has_target", [True, False], ids=["recovery-target", "no-signal-file"])
def test_standby_that_is_made_a_copy_stays_quiet(primary, new_postgres, has_target):
    copy = new_postgres(standby_of=primary.server)
    sink = primary.create_sink("orders")
    sink.wait_until(failover_ready=True)
    copy.stop()
    if has_target:
        primary.sql("SELECT pg_create_restore_point('here')")
        copy.configure({"recovery_target_name": "here", "recovery_target_action": "promote"})
    else:
        (copy.data / "standby.signal").unlink()
    copy.start()
    copy.database(primary.name).sink("orders").wait_for_failure("is missing")
    assert slots_of(copy) == []


@pytest.mark.parametrize(
    "options",
    [EXACTLY_ONCE, pytest.param({}, marks=pytest.mark.slow)],
    ids=["exactly-once", "at-least-once"],
)
def test_copied_slot_that_is_ahead_of_the_promoted_standby_is_no_silent_gap(pair, kafka, options):
    pair.standby.restart(settings={"shared_preload_libraries": ""})
    sink = pair.db.create_sink("orders", options)
    sink.flush()
    pair.standby.wait_for_replay(pair.primary)
    pair.standby.stop()
    pair.db.insert("orders", 100)
    sink.flush()
    slot = sink.slot_name
    pair.primary.stop()
    pair.copy_slot_file(slot)

    db = pair.fail_over()
    db.insert("orders", 1000)
    db.server.restart(settings={"shared_preload_libraries": "kafka_sink"})
    db.sink("orders").wait_for_failure(f'"{slot}" is at')
    assert len(kafka.read(db.topic("orders"))) == 200


def synchronize_slots(primary, standby, names):
    def synchronized():
        primary.admin.sql("SELECT txid_current()")
        primary.admin.sql("CHECKPOINT")
        primary.admin.sql("""SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn())
                             FROM pg_replication_slots WHERE plugin = 'pgoutput'""")
        standby.wait_for_replay(primary)
        standby.admin.sql("SELECT pg_sync_replication_slots()")
        query = "SELECT slot_name FROM pg_replication_slots WHERE synced AND NOT temporary"
        return sorted(standby.admin.column(query)) == sorted(names)

    wait_for(synchronized, "the slots to be synchronized")


def test_slots_of_others_go_on_being_synchronized_after_a_switchover(installation, request, kafka):
    if installation.major_version < 17:
        pytest.skip("sync_replication_slots came with PostgreSQL 17")
    pair = request.getfixturevalue("pair")
    sink = pair.db.create_sink("orders", EXACTLY_ONCE)
    sink.flush()
    synchronize_slots(pair.primary, pair.standby, [sink.slot_name])
    pair.standby.admin.sql("SELECT pg_create_physical_replication_slot('back', true)")
    pair.primary.configure({"primary_slot_name": "back", "hot_standby_feedback": "on"})
    switch_over(pair.primary, pair.standby)

    db = pair.standby_db
    db.sql("SELECT pg_create_logical_replication_slot('theirs', 'pgoutput', failover => true)")
    db.insert("orders", 10)
    assert_delivered(kafka, db.sink("orders"))
    db.sink("orders").wait_until(failover_ready=True)
    synchronize_slots(pair.standby, pair.primary, [db.sink("orders").slot_name, "theirs"])
