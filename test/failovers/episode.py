"""One cluster, taken through a row of failovers."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from confluent_kafka import KafkaException

from failovers.arena import Arena, Counts
from failovers.circumstances import BEFORE_A_FAILOVER, PREPARED
from failovers.cluster import Cluster, Rejoin
from failovers.judge import Failover, Judge
from failovers.kinds import KINDS, Kind
from rig import Installation, Kafka, Postgres, retention, wait_for
from rig.paths import discard
from rig.traffic import ROUTES, Route

_MOST_EXTRA_SINKS = 2


def describe(seed: int) -> str:
    return ", ".join(f"{name} = {value}" for name, value in _setup(seed).items())


def _setup(seed: int) -> dict[str, bool]:
    """Four seeds in a row have all set-ups."""
    return {"has_feedback": bool(seed & 1), "has_physical_slots": bool(seed & 2)}


def play(
    installation: Installation,
    kafka: Kafka,
    scratch: Path,
    seed: int,
    failovers: int,
    kinds: Sequence[Kind] | None = None,
) -> Counts:
    """Raises at the first finding. `kinds` fixes the kind of each failover."""
    directory = scratch / f"failovers_{seed}"
    with Cluster(installation, directory, lambda: kafka.bootstrap, **_setup(seed)) as cluster:
        cluster.start()
        arena = Arena(cluster, kafka, seed)
        judge = Judge(arena)
        try:
            for number in range(failovers):
                [drawn] = arena.rng.choices(KINDS, [kind.weight for kind in KINDS])
                _fail_over(arena, judge, kinds[number] if kinds else drawn)
            _check_that_nothing_stays(arena)
        except Exception as error:
            error.add_note("\n".join([f"seed {seed}: {describe(seed)}", *arena.transcript]))
            error.add_note(f"the log of {cluster.primary.name}:\n{cluster.primary.log.tail(30)}")
            raise
        finally:
            arena.sessions.close()
    discard(directory)
    with suppress(KafkaException):
        kafka.delete_topics(*(t for t in kafka.topics() if t.startswith(arena.database_name)))
    return arena.counts


def _fail_over(arena: Arena, judge: Judge, kind: Kind) -> None:
    cluster, rng = arena.cluster, arena.rng
    former = cluster.primary
    target = former if kind.promotes_the_same_server else rng.choice(cluster.standbys)
    arena.note(f"{kind.name}: from {former.name} to {target.name}")

    with arena.traffic.running():
        if kind.is_synchronous:
            cluster.make_synchronous(target)
        earlier_routes = set(arena.routes())
        at_risk = _prepare(arena, target)
        failover = Failover(kind, at_risk, scanning=set(arena.routes()) - earlier_routes)
        kind.strike(arena, target)
        arena.sessions.close()
        cluster.promote(target)
        _bring_back_the_others(arena, kind, former)

        if arena.db.rows("SELECT FROM pg_prepared_xacts"):
            arena.db.sql(f"COMMIT PREPARED '{PREPARED}'")
        for route in arena.throttled & set(arena.routes()):
            arena.sink(route).alter({"snapshot.rows.per.second": None})
        arena.throttled.clear()
        judge.attend(failover)

    judge.check(failover)
    _check_logs(arena)
    for route in [route for route in arena.routes() if route not in ROUTES][_MOST_EXTRA_SINKS:]:
        arena.sink(route).drop()
    retention.wait_until_no_slot_is_stale(arena.db, cluster.servers)
    arena.counts.failovers[kind.name] += 1


def _prepare(arena: Arena, target: Postgres) -> set[Route]:
    """Bring about the circumstances. Returns the sinks that may be left with a gap.

    Once the cluster is ready for all its sinks, it must stay so, for later sinks too. But some
    failovers do not wait for that, and so find a standby that has only just joined.
    """
    is_hasty = arena.rng.random() < 0.2
    if not is_hasty:
        _wait_until_ready(arena)
    was_ready = not _not_ready(arena)

    for circumstance, chance in BEFORE_A_FAILOVER:
        if arena.rng.random() < chance:
            name = circumstance.__name__.replace("_", " ")
            arena.note(f"  {name}")
            circumstance(arena, target)
            arena.counts.circumstances[name] += 1

    at_risk = set() if was_ready or target is arena.cluster.primary else _not_ready(arena)
    if at_risk:
        arena.note(f"  not ready: {sorted(route.name for route in at_risk)}")
        arena.counts.circumstances["sinks not ready to fail over"] += 1
    return at_risk


def _wait_until_ready(arena: Arena) -> None:
    """A new standby lacks WAL that the slots hold. A checkpoint lets them move on sooner."""
    query = "SELECT name, failover_problem FROM kafka_sink.health WHERE NOT failover_ready"

    def is_ready() -> bool:
        if not arena.db.rows(query):
            return True
        arena.db.sql("CHECKPOINT")
        return False

    wait_for(is_ready, lambda: f"the sinks to be ready to fail over: {arena.db.rows(query)}")


def _not_ready(arena: Arena) -> set[Route]:
    return {route for route in arena.routes() if not arena.sink(route).health()["failover_ready"]}


def _bring_back_the_others(arena: Arena, kind: Kind, former: Postgres) -> None:
    cluster = arena.cluster
    if cluster.primary is former:
        for server in cluster.standbys:
            cluster.wait_until_streaming(server)
        return
    for server in sorted(cluster.standbys, key=lambda server: server is former):
        # Drawn even if it is not needed, which depends on timing, so that later draws do not.
        way = arena.rng.choice([Rejoin.REWIND, Rejoin.REWIND, Rejoin.BASE_BACKUP])
        if server is not former and cluster.follow(server):
            continue
        if server is former and kind.is_clean and way is Rejoin.REWIND:
            way = Rejoin.AS_IT_IS
        way = cluster.rejoin(server, way)
        arena.note(f"  {server.name} rejoins {way.value}")
        role = "former primary" if server is former else "standby that was ahead"
        arena.counts.rejoins[f"{role}, {way.value}"] += 1


def _check_logs(arena: Arena) -> None:
    for server in arena.cluster.servers:
        assert not (crashes := server.log.unexpected_crashes()), f"{server.name}: {crashes}"


def _check_that_nothing_stays(arena: Arena) -> None:
    servers = arena.cluster.servers
    arena.note("the end")
    with arena.traffic.running():
        retention.wait_until_all_is_released(arena.db, servers)
    for route in arena.routes():
        arena.sink(route).drop()
    retention.wait_until_no_slot_is_stale(arena.db, servers)
    _check_logs(arena)
