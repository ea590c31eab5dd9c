"""The ways in which a primary goes."""

from collections.abc import Callable
from dataclasses import dataclass

from failovers.arena import Arena
from rig import Postgres
from rig.traffic import ROUTES


@dataclass(frozen=True)
class Kind:
    name: str
    weight: int
    # Takes the primary down. Its second argument is the server that will be promoted.
    strike: Callable[[Arena, Postgres], None]
    is_synchronous: bool = False
    may_lose_commits: bool = False
    # Whether the former primary has no WAL that the new one lacks.
    is_clean: bool = False
    promotes_the_same_server: bool = False


def _shut_down(arena: Arena, _: Postgres) -> None:
    arena.cluster.primary.stop("fast")


def _kill(arena: Arena, _: Postgres) -> None:
    arena.cluster.primary.kill()


def _kill_and_come_back(arena: Arena, server: Postgres) -> None:
    """Patroni brings a primary back in this way, after a crash or a reboot."""
    server.kill()
    arena.cluster.start_as_standby_of_nobody(server)


def _kill_ahead_of_the_standby(arena: Arena, target: Postgres) -> None:
    cluster, rng = arena.cluster, arena.rng
    cluster.wait_for_receipt(target)
    for standby in rng.choice([[target], cluster.standbys]):
        hold_back = rng.choice([cluster.cut_stream, cluster.stall_stream])
        arena.note(f"  {hold_back.__name__} of {standby.name}")
        hold_back(standby)
    arena.traffic.wait_for_commits(rng.choice([1, 5, 30]))

    if rng.random() < 0.5:
        arena.note("  flush and checkpoint, unseen by the standby")
        running = arena.db.column("SELECT name FROM kafka_sink.sinks WHERE NOT paused")
        for route in ROUTES:
            if route.name in running and route not in arena.throttled:
                arena.sink(route).flush()
        arena.db.sql("CHECKPOINT")
    cluster.primary.kill()


KINDS = [
    Kind("switchover", 3, _shut_down, is_clean=True),
    Kind("killed, synchronous standby", 3, _kill, is_synchronous=True),
    Kind("killed, lagging standby", 4, _kill_ahead_of_the_standby, may_lose_commits=True),
    Kind("killed, promoted again", 1, _kill_and_come_back, promotes_the_same_server=True),
]
