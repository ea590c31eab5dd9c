"""Sinks under real Patroni, which is told nothing of their slots. `make test-ha` runs this."""

import uuid
from contextlib import ExitStack

import pytest

from rig import KafkaCluster, processes, retention, wait_for
from rig.paths import discard
from rig.patroni import QUICK_TIMINGS, Patroni
from rig.proxy import Proxy
from rig.traffic import ROUTES, Route, Traffic, compare

pytestmark = [pytest.mark.patroni, pytest.mark.timeout(1800)]

LOGS = [route for route in ROUTES if route.table == "events"]


@pytest.fixture(scope="module")
def proxy():
    with Proxy([processes.free_port()]) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def kafka(scratch, proxy):
    directory = scratch / "kafka_behind_proxy"
    with KafkaCluster(directory, ports=proxy.targets, advertised_ports=proxy.ports) as broker:
        broker.start()
        yield broker


class Shop:
    """A cluster with only the settings that validate() prints, and sinks of every kind."""

    def __init__(self, cluster, kafka):
        self.cluster = cluster
        self.kafka = kafka
        self.database_name = cluster.primary.create_database().name
        self.traffic = Traffic(self.db, cluster.members)
        self.routes = []
        for route in ROUTES:
            self.add(route)

    @property
    def db(self):
        return self.cluster.primary.database(self.database_name)

    def sinks(self, routes=None):
        return [self.db.sink(route.name) for route in routes or self.routes]

    def add(self, route, options=None):
        self.cluster.follow_advice(self.db)
        self.routes.append(route)
        return route.create(self.db, options)

    def wait_until_ready(self):
        for sink in self.sinks():
            sink.wait_until(failover_ready=True, failover_problem=None)

    def go_through(self, *events):
        """Each under load. After each, no sink needs help, and each topic equals its table."""
        for event in events:
            print(f"going through: {event.__name__}")
            with self.traffic.running():
                event(self)
                self.cluster.wait_for_loops()
            for sink in self.sinks():
                sink.flush(180)
                sink.wait_until(healthy=True)
            differences = compare(self.kafka, self.db, self.routes)
            assert {route.name: found for route, found in differences.items() if found} == {}

    def assert_nothing_is_left_behind(self):
        members = self.cluster.members
        retention.wait_until_no_slot_is_stale(self.db, members)
        with self.traffic.running():
            retention.wait_until_all_is_released(self.db, members)
        for sink in self.sinks():
            sink.drop()
        retention.wait_until_no_slot_is_stale(self.db, members)


@pytest.fixture(params=["quick_timings", "default_timings"])
def new_shop(request, installation, scratch, kafka, watch):
    """Takes keys of Patroni's dynamic configuration."""
    timings = QUICK_TIMINGS if request.param == "quick_timings" else {}
    with ExitStack() as cleanup:

        def create(**configuration):
            directory = scratch / f"patroni_{uuid.uuid4().hex[:8]}"
            cluster = Patroni(
                installation, directory, timings | configuration, lambda: kafka.bootstrap
            )
            for member in cluster.members:
                watch(member)
                cleanup.callback(discard, member.data)
            cleanup.enter_context(cluster).start()
            return Shop(cluster, kafka)

        yield create


def pause(shop):
    for sink in shop.sinks():
        sink.pause_and_wait()
    shop.cluster.wait_for_loops()
    for sink in shop.sinks():
        sink.resume()


def disable(shop):
    shop.cluster.set_parameters({"kafka_sink.enabled": "off"})
    for sink in shop.sinks():
        sink.wait_until(state="paused", worker_pid=None)
    shop.cluster.wait_for_loops()
    shop.cluster.set_parameters({"kafka_sink.enabled": "on"})


def stop_at_a_bad_row(shop):
    for sink in shop.sinks(LOGS):
        sink.flush()
    shop.db.sql("INSERT INTO events VALUES (%s, repeat('x', 1500000))", [shop.traffic.next_id()])
    for sink in shop.sinks(LOGS):
        sink.wait_for_failure("events")


def let_the_bad_row_pass(shop):
    for sink in shop.sinks(LOGS):
        shop.kafka.alter_topic(sink.topic, "max.message.bytes", 2_000_000)
        sink.resume()


def bad_row(shop):
    stop_at_a_bad_row(shop)
    shop.cluster.wait_for_loops()
    let_the_bad_row_pass(shop)


def restart(shop):
    """Patroni may not notice a slot until then. Afterwards it tries to drop it in each loop."""
    shop.cluster.restart(shop.cluster.standby)
    shop.cluster.restart(shop.cluster.primary)
    for slot in shop.db.dicts("SELECT * FROM pg_replication_slots WHERE plugin = 'kafka_sink'"):
        if not slot.get("failover"):
            attempt = f"Trying to drop unknown replication slot '{slot['slot_name']}'"
            shop.cluster.primary.log.wait_for(attempt)


def crash(shop):
    shop.cluster.crash_primary()


def switchover(shop):
    shop.wait_until_ready()
    shop.cluster.switch_over()


def killed_primary(shop):
    shop.wait_until_ready()
    shop.cluster.kill_primary()


def rejoin(shop):
    shop.cluster.rejoin()


def reinitialize(shop):
    shop.cluster.reinitialize_standby()


def test_synchronous_cluster_delivers_each_row_through_every_event(new_shop, proxy):
    shop = new_shop(synchronous_mode=True)

    def broker_outage(shop):
        with proxy.outage():
            for sink in shop.sinks():
                sink.wait_until(state="retrying")
            shop.cluster.wait_for_loops()

    shop.go_through(restart, pause, disable, bad_row, broker_outage, crash)
    shop.go_through(switchover, switchover, killed_primary, rejoin, switchover)
    shop.assert_nothing_is_left_behind()


def test_idle_sinks_keep_their_places_through_switchovers(new_shop):
    shop = new_shop()
    others = [route for route in ROUTES if route not in LOGS]

    def switchover_while_stopped(shop):
        stop_at_a_bad_row(shop)
        for sink in shop.sinks(others):
            sink.pause_and_wait()
        shop.cluster.wait_for_loops()
        switchover(shop)
        shop.cluster.wait_for_loops()
        let_the_bad_row_pass(shop)
        for sink in shop.sinks(others):
            sink.resume()

    def switchover_while_disabled(shop):
        shop.wait_until_ready()
        shop.cluster.set_parameters({"kafka_sink.enabled": "off"})
        shop.cluster.wait_for_loops()
        shop.cluster.switch_over()
        shop.cluster.wait_for_loops()
        shop.cluster.set_parameters({"kafka_sink.enabled": "on"})

    shop.go_through(restart, switchover_while_stopped, switchover_while_disabled)
    shop.go_through(reinitialize, switchover)
    shop.assert_nothing_is_left_behind()


def test_slot_that_patroni_copies_during_a_snapshot_leaves_no_xmin(new_shop):
    shop = new_shop()
    cluster = shop.cluster
    sink = shop.add(Route("copied", "events", "exactly-once"), {"snapshot.rows.per.second": 1})
    slot = sink.slot_name
    of_slot = "FROM pg_replication_slots WHERE slot_name = %s"

    def copy_during_the_snapshot(shop):
        before = cluster.standby.started_at()
        permanent = {"type": "logical", "database": shop.db.name, "plugin": "kafka_sink"}
        cluster.edit_configuration({"slots": {slot: permanent}})
        # Patroni restarts the standby to copy a slot. It leaves failover slots to the server.
        if not shop.db.dicts(f"SELECT * {of_slot}", [slot])[0].get("failover"):
            cluster.wait_for_start(cluster.standby, before)
        cluster.wait_for_loops()
        assert shop.db.value(f"SELECT xmin IS NOT NULL {of_slot}", [slot])
        sink.alter({"snapshot.rows.per.second": 0})

    shop.go_through(copy_during_the_snapshot)
    started_at = cluster.standby.started_at()
    retention.wait_until_no_slot_is_stale(shop.db, cluster.members)
    with shop.traffic.running():
        retention.wait_until_all_is_released(shop.db, cluster.members)
        cluster.wait_for_loops()
    assert cluster.standby.started_at() == started_at, "Patroni had to copy the slot again"

    shop.go_through(switchover)
    cluster.edit_configuration({"slots": None})
    cluster.wait_for_loops()
    shop.assert_nothing_is_left_behind()


def test_switch_back_keeps_new_sinks_and_the_failover_slots_of_others(installation, new_shop):
    shop = new_shop()
    cluster = shop.cluster
    has_slot_sync = installation.major_version >= 17
    if has_slot_sync:
        cluster.set_parameters({"sync_replication_slots": "on", "hot_standby_feedback": "on"})
        shop.db.sql(
            "SELECT pg_create_logical_replication_slot('theirs', 'pgoutput', failover => true)"
        )

    def their_slot_is_synchronized(shop):
        if not has_slot_sync:
            return
        standby, theirs = cluster.standby.admin, "pg_replication_slots WHERE slot_name = 'theirs'"
        # What a former primary keeps of their slot is for them to drop. Ours are not.
        standby.sql(f"SELECT pg_drop_replication_slot(slot_name) FROM {theirs} AND NOT synced")
        lsn = shop.db.value("SELECT pg_current_wal_lsn()")

        def followed():
            shop.db.sql("SELECT pg_log_standby_snapshot()")
            shop.db.sql("SELECT pg_replication_slot_advance('theirs', pg_current_wal_flush_lsn())")
            query = (
                f"SELECT FROM {theirs} AND synced AND NOT temporary AND confirmed_flush_lsn > %s"
            )
            return standby.rows(query, [lsn])

        wait_for(followed, "their slot to be synchronized", timeout_s=180)

    def switchover_just_after_a_new_sink(shop):
        shop.add(Route("later", "events", "exactly-once")).flush()
        shop.wait_until_ready()
        shop.add(Route("last_moment", "events", "exactly-once"))
        cluster.switch_over()

    shop.go_through(their_slot_is_synchronized, switchover, their_slot_is_synchronized)
    shop.go_through(switchover_just_after_a_new_sink, their_slot_is_synchronized)
    if has_slot_sync:
        shop.db.sql("SELECT pg_drop_replication_slot('theirs')")
    shop.assert_nothing_is_left_behind()
