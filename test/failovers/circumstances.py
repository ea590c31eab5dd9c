"""What can be under way when the primary goes. A function's name is how the summary calls it."""

from collections.abc import Callable

import psycopg

from failovers.arena import Arena
from rig import Postgres, wait_for
from rig.traffic import ROUTES

# Its arguments are the arena, and the server that is about to be promoted.
Circumstance = Callable[[Arena, Postgres], None]

PREPARED = "across_the_failover"

_SLOW: dict[str, object] = {"snapshot.rows.per.second": 50}

_CATALOGS = ["pg_class", "pg_attribute", "pg_type", "pg_index", "pg_namespace", "pg_database"]


def _run_past_deadlocks(arena: Arena, statement: str) -> None:
    def ran() -> bool:
        arena.db.sql(statement)
        return True

    arena.note(f"  {statement}")
    wait_for(ran, statement, ignoring=(psycopg.errors.DeadlockDetected,))


def sink_just_dropped(arena: Arena, _: Postgres) -> None:
    extras = [route for route in arena.routes() if route not in ROUTES]
    if not extras:
        extras.append(arena.new_route())
        arena.create_sink(extras[0])
    route = arena.rng.choice(extras)
    arena.note(f"  drop {route.name}")
    arena.sink(route).drop()


def sink_just_created(arena: Arena, _: Postgres) -> None:
    arena.create_sink(arena.new_route())


def sink_created_in_a_migration(arena: Arena, _: Postgres) -> None:
    """Its slot cannot be made ready until older transactions have ended."""
    with arena.db.connection.transaction():
        arena.db.sql("INSERT INTO events (id) VALUES (%s)", [arena.traffic.next_id()])
        arena.create_sink(arena.new_route("events"))


def repair(arena: Arena, _: Postgres) -> None:
    mirrors = [route for route in ROUTES if route.is_mirror]
    for route in mirrors:
        arena.sink(route).alter(_SLOW)
        arena.throttled.add(route)
    _run_past_deadlocks(arena, "ALTER TABLE accounts ALTER balance TYPE bigint USING -balance - 1")
    sink = arena.sink(arena.rng.choice(mirrors))
    wait_for(lambda: sink.view("tables")[0]["repair_rows_compared"], "the repair to begin")


def snapshot(arena: Arena, _: Postgres) -> None:
    """Vacuum then removes whatever the snapshot's xmin does not protect."""
    route = arena.new_route()
    sink = arena.create_sink(route, _SLOW)
    arena.throttled.add(route)
    sink.wait_until(records_written=bool)
    arena.traffic.wait_for_commits()
    arena.db.sql("VACUUM accounts, events")


def paused_sinks(arena: Arena, _: Postgres) -> None:
    routes = arena.routes()
    for route in arena.rng.sample(routes, arena.rng.randint(1, len(routes))):
        arena.note(f"  pause {route.name}")
        arena.sink(route).pause()
    arena.traffic.wait_for_commits()


def catalog_changes_behind_a_pause(arena: Arena, target: Postgres) -> None:
    """The paused sinks will need catalog rows that are dead, in files that were rewritten."""
    paused_sinks(arena, target)
    for table in "events", "accounts":
        _run_past_deadlocks(arena, f"ALTER TABLE {table} ADD passing int")
        arena.traffic.wait_for_commits(2)
        _run_past_deadlocks(arena, f"ALTER TABLE {table} DROP passing")

    # A rewrite makes a snapshot start again, which repeats rows whether or not a failover follows.
    scans = "SELECT FROM pg_replication_slots WHERE plugin = 'kafka_sink' AND xmin IS NOT NULL"
    _run_past_deadlocks(arena, f"VACUUM FULL {'accounts' if arena.db.rows(scans) else 'events'}")
    for catalog in arena.rng.sample(_CATALOGS, 3):
        _run_past_deadlocks(arena, f"VACUUM {arena.rng.choice(['FULL', 'FREEZE'])} {catalog}")


def long_transaction(arena: Arena, _: Postgres) -> None:
    """It spans checkpoints. Then it commits, stays open, or is prepared, to commit afterwards."""
    session = arena.db.connect()
    arena.sessions.callback(session.close)
    session.execute("BEGIN")
    for _round in range(2):
        session.execute("INSERT INTO events (id) VALUES (%s)", [arena.traffic.next_id()])
        arena.cluster.checkpoint()
        arena.traffic.wait_for_commits()
    ending = arena.rng.choice(["COMMIT", f"PREPARE TRANSACTION '{PREPARED}'", "SELECT 'left open'"])
    arena.note(f"  {ending}")
    session.execute(ending)


def recycled_wal(arena: Arena, _: Postgres) -> None:
    arena.cluster.recycle_wal()


def restarted_standby(arena: Arena, target: Postgres) -> None:
    standbys = arena.cluster.standbys
    standby = target if target in standbys else arena.rng.choice(standbys)
    standby.restart(arena.rng.choice(["fast", "immediate"]))
    arena.cluster.wait_until_streaming(standby)


def paused_replay(arena: Arena, target: Postgres) -> None:
    """The standby has WAL that it first replays as it is promoted."""
    if target is not arena.cluster.primary:
        target.admin.sql("SELECT pg_wal_replay_pause()")
        arena.traffic.wait_for_commits(15)


# Each with its chance. In this order, none waits for what an earlier one has left unfinished.
BEFORE_A_FAILOVER: list[tuple[Circumstance, float]] = [
    (sink_just_dropped, 0.15),
    (repair, 0.2),
    (snapshot, 0.25),
    (paused_sinks, 0.2),
    (catalog_changes_behind_a_pause, 0.2),
    (sink_just_created, 0.15),
    (long_transaction, 0.25),
    (recycled_wal, 0.3),
    (restarted_standby, 0.25),
    (sink_created_in_a_migration, 0.1),
    (paused_replay, 0.15),
]
