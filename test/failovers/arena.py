"""What one episode acts on: a cluster, its traffic and sinks, and a record of it all."""

import itertools
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from random import Random

from failovers.cluster import Cluster
from rig import Database, Kafka, Sink
from rig.traffic import ROUTES, Route, Traffic

SINK_OPTIONS = {
    # After a resync, the former producer's open transaction hides later messages for this long.
    "transaction.timeout.ms": 15_000,
    # So many sinks can make a busy broker slower than the default, and epochs then queue up.
    "epoch.interval.ms": 1000,
}


@dataclass
class Counts:
    failovers: Counter[str] = field(default_factory=Counter)
    circumstances: Counter[str] = field(default_factory=Counter)
    rejoins: Counter[str] = field(default_factory=Counter)
    outcomes: Counter[str] = field(default_factory=Counter)


class Arena:
    def __init__(self, cluster: Cluster, kafka: Kafka, seed: int) -> None:
        self.cluster = cluster
        self.kafka = kafka
        self.rng = Random(seed)
        self.counts = Counts()
        self.transcript: list[str] = []
        self.database_name = cluster.primary.create_database().name
        self.traffic = Traffic(self.db, cluster.servers, seed)

        # Sessions that stay open until the primary has gone.
        self.sessions = ExitStack()
        # The sinks that read rows slowly, to make a snapshot or a repair last.
        self.throttled: set[Route] = set()

        self._numbers = itertools.count(1)
        self._routes: dict[str, Route] = {}
        for route in ROUTES:
            self.create_sink(route)

    @property
    def db(self) -> Database:
        return self.cluster.primary.database(self.database_name)

    def note(self, text: str) -> None:
        self.transcript.append(text)

    def routes(self) -> list[Route]:
        """Of the sinks that the primary has. A failover can undo their creation or their drop."""
        names = self.db.column("SELECT name FROM kafka_sink.sinks ORDER BY name")
        return [self._routes[name] for name in names]

    def sink(self, route: Route) -> Sink:
        return self.db.sink(route.name)

    def new_route(self, table: str | None = None) -> Route:
        table = table or self.rng.choice(["events", "accounts"])
        guarantee = self.rng.choice(["at-least-once", "exactly-once"])
        return Route(f"extra_{next(self._numbers)}", table, guarantee)

    def create_sink(self, route: Route, options: dict[str, object] | None = None) -> Sink:
        self.note(f"  create {route}")
        self._routes[route.name] = route
        return route.create(self.db, {**SINK_OPTIONS, **(options or {})})
