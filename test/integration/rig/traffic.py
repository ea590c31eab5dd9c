"""Load that follows a cluster's primary, sinks for it, and what their topics must then hold.

Ids come from the client and are never used twice. So a row that a failover lost cannot be taken for
a later one, as it could with a sequence.
"""

import itertools
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random

import psycopg
from psycopg.conninfo import make_conninfo

from rig.database import Database
from rig.installation import SUPERUSER
from rig.kafka import Kafka
from rig.mirror import live_among
from rig.postgres import Postgres
from rig.rows import parse_json
from rig.sink import Sink
from rig.waiting import PATIENCE, wait_for

FIRST_ROWS = 500

_TABLES = f"""
    CREATE TABLE events (id bigint PRIMARY KEY, note text);
    CREATE TABLE accounts (id int PRIMARY KEY, balance bigint);
    CREATE TABLE emitted (id bigint PRIMARY KEY);
    INSERT INTO events SELECT generate_series(1, {FIRST_ROWS});
    INSERT INTO accounts SELECT generate_series(1, {FIRST_ROWS}), 0
"""

_PAUSE_S = 0.02

# The server went away or became a standby, a deadlock with DDL, or `emit` to a sink with no slot.
_PASSING_STATES = ("57P", "25006", "40P01", "55000")


@dataclass(frozen=True)
class Route:
    """A sink of the traffic. `table` has what it must send; for "emitted", through `emit`."""

    name: str
    table: str
    guarantee: str

    @property
    def is_mirror(self) -> bool:
        return self.table == "accounts"

    def create(self, db: Database, options: Mapping[str, object] | None = None) -> Sink:
        own = {"delivery.guarantee": self.guarantee, "topic.partitions": 2}
        if self.is_mirror:
            own["envelope"] = "upsert"
        source = None if self.table == "emitted" else self.table
        return db.create_sink(source, {**own, **(options or {})}, name=self.name)


OUTBOX = Route("outbox", "emitted", "exactly-once")
ROUTES = [
    Route("exact_log", "events", "exactly-once"),
    Route("plain_log", "events", "at-least-once"),
    Route("exact_mirror", "accounts", "exactly-once"),
    Route("plain_mirror", "accounts", "at-least-once"),
    OUTBOX,
]


@dataclass
class Difference:
    """Between a topic and its table, as ids. A mirror's stale row is both missing and surplus."""

    missing: set[int]
    surplus: set[int]
    repeated: set[int]

    def __bool__(self) -> bool:
        return bool(self.missing or self.surplus or self.repeated)

    def __repr__(self) -> str:
        kinds = [(kind, sorted(ids)) for kind, ids in vars(self).items() if ids]
        return ", ".join(f"{len(ids)} {kind} ({ids[0]} to {ids[-1]})" for kind, ids in kinds)


def compare(kafka: Kafka, db: Database, routes: Sequence[Route]) -> dict[Route, Difference]:
    """Needs the traffic stopped and the sinks flushed. At-least-once may repeat rows."""
    topics = {route: db.topic(route.name) for route in routes}
    for topic in topics.values():
        _wait_until_stable(kafka, topic)
    messages = kafka.read_topics(list(topics.values()))

    def difference(route: Route) -> Difference:
        if route.is_mirror:
            live = map(parse_json, live_among(messages[topics[route]]).values())
            sent = Counter((row["id"], row["balance"]) for row in live)
            rows = set(db.rows("SELECT id, balance FROM accounts"))
        else:
            sent = Counter((message.json()["id"], None) for message in messages[topics[route]])
            rows = set(db.rows(f"SELECT id, NULL FROM {route.table}"))
        is_exact = route.guarantee == "exactly-once"
        return Difference(
            missing={row[0] for row in rows - sent.keys()},
            surplus={row[0] for row in sent.keys() - rows},
            repeated={row[0] for row, count in sent.items() if count > 1 and is_exact},
        )

    return {route: difference(route) for route in routes}


def _wait_until_stable(kafka: Kafka, topic: str) -> None:
    """A transaction that a dead producer left open hides all that follows, until it times out."""
    wait_for(
        lambda: kafka.end_offsets(topic, "read_committed") == kafka.end_offsets(topic),
        f"the transactions in {topic} to end",
        timeout_s=90,
    )


class Traffic:
    """One client, which writes to whichever of `servers` is the primary. It makes its tables."""

    def __init__(self, db: Database, servers: Sequence[Postgres], seed: int = 0) -> None:
        db.sql(_TABLES)
        self._topic = db.topic(OUTBOX.name)
        self._conninfo = make_conninfo(
            host=",".join(str(server.directory) for server in servers),
            port=",".join(str(server.port) for server in servers),
            dbname=db.name,
            user=SUPERUSER,
            target_session_attrs="primary",
        )
        self._rng = Random(seed)
        self._ids = itertools.count(FIRST_ROWS + 1)
        self._commits = 0
        self._failure: Exception | None = None

    def next_id(self) -> int:
        """Greater than that of every row so far."""
        return next(self._ids)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Write for the length of a `with` block. The sink `OUTBOX` must exist."""
        stopping = threading.Event()
        # After a failure, it may wait for ever for a synchronous standby.
        client = threading.Thread(target=self._write_until, args=[stopping], daemon=True)
        client.start()
        try:
            self.wait_for_commits()
            yield
            self.wait_for_commits()
        finally:
            stopping.set()
        client.join(60 * PATIENCE)
        assert not client.is_alive(), "the traffic's last commit hangs"

    def wait_for_commits(self, count: int = 5) -> None:
        goal = self._commits + count
        wait_for(lambda: self._commits >= goal or self._failure, "the traffic to commit")
        if self._failure:
            raise self._failure

    def _write_until(self, stopping: threading.Event) -> None:
        while not stopping.wait(_PAUSE_S):
            try:
                with psycopg.connect(self._conninfo, autocommit=True) as connection:
                    while not stopping.wait(_PAUSE_S):
                        connection.execute(self._next_transaction())
                        self._commits += 1
            except psycopg.Error as error:
                if error.sqlstate and not error.sqlstate.startswith(_PASSING_STATES):
                    self._failure = error
                    return

    def _next_transaction(self) -> str:
        rng, number = self._rng, self.next_id()
        if rng.random() < 0.25:
            return f"""INSERT INTO emitted VALUES ({number});
                SELECT kafka_sink.emit('{OUTBOX.name}', '{self._topic}', '{{"id": {number}}}')"""
        events = ", ".join(f"({self.next_id()})" for _ in range(rng.randint(1, 4)))
        changed, deleted = rng.randint(1, 2 * FIRST_ROWS), rng.randint(1, 2 * FIRST_ROWS)
        return f"""INSERT INTO events (id) VALUES {events};
            INSERT INTO accounts (id, balance) VALUES ({changed}, {number})
                ON CONFLICT (id) DO UPDATE SET balance = excluded.balance;
            DELETE FROM accounts WHERE id = {deleted}"""
