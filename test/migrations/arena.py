"""What one episode acts on: a database, a sink of one of eight set-ups, and a record of it all."""

import itertools
from collections import Counter
from dataclasses import dataclass
from random import Random

from migrations import application, writes
from migrations.model import HIDDEN_WORD, Model
from migrations.step import SINK, call
from rig import Database, Kafka, Postgres, Registry

SERVER_SETTINGS = {
    "shared_buffers": "32MB",
    "autovacuum_naptime": "5s",
    "statement_timeout": "180s",
    # The other sessions give way first.
    "deadlock_timeout": "5s",
}


@dataclass(frozen=True)
class Setup:
    is_avro: bool
    has_pattern: bool
    is_exactly_once: bool

    @classmethod
    def of_seed(cls, seed: int) -> "Setup":
        """Eight seeds in a row have all set-ups, and four from a multiple of 4 have all pairs."""
        return cls(bool(seed & 1), bool(seed & 2), (seed & 7).bit_count() % 2 == 1)

    @property
    def guarantee(self) -> str:
        return "exactly-once" if self.is_exactly_once else "at-least-once"

    def __str__(self) -> str:
        source = "a pattern" if self.has_pattern else "named tables"
        return f"{'Avro' if self.is_avro else 'JSON'}, {source}, {self.guarantee}"


class Arena:
    def __init__(
        self, server: Postgres, kafka: Kafka, registry: Registry | None, seed: int
    ) -> None:
        self.server = server
        self.kafka = kafka
        self.registry = registry
        self.setup = Setup.of_seed(seed)
        self.rng = Random(seed)
        self.numbers = itertools.count(100)
        self.transcript: list[str] = []
        self.events: Counter[str] = Counter()
        self.is_paused = False

        self.database = server.create_database()
        self.second = Database(server, self.database.name)
        self.sink = self.database.sink(SINK)
        self.model = Model(
            self.database.topic("{schema}.{table}"),
            set(application.SCHEMAS if self.setup.has_pattern else []),
            application.first_tables(),
        )

    def note(self, text: str) -> None:
        self.transcript.append(f"-- {text}")

    def run(self, statements: str) -> None:
        """An error is a failure of the test: nothing that it runs may be refused."""
        self.transcript.append(f"{statements};")
        self.database.sql(statements)

    def run_in_second_session(self, statements: str) -> None:
        """It gives up on a table that the first session has locked."""
        self.transcript.append(f"/* second session */ {statements};")
        try:
            self.second.sql(f"SET LOCAL lock_timeout = '5ms'; {statements}")
        except writes.COLLISIONS as error:
            self.note(f"which failed: {error.diag.message_primary}")

    def topics(self) -> list[str]:
        """All that this episode has made, but for the progress topic."""
        return sorted(name for name in self.kafka.topics() if name.startswith(self.database.name))

    def create_sink(self) -> None:
        """The tables have rows already, which the snapshot sends."""
        tables = self.model.main
        self.run("CREATE SEQUENCE numbers")
        for schema in application.SCHEMAS:
            self.run(f"CREATE SCHEMA {schema}")
        for table in tables:
            table.topic = self.model.topic_by_name(table)
            self.run(application.create(table))
            self.run(writes.insert(table, self.rng, 10))

        source = "app_*.*" if self.setup.has_pattern else ", ".join(map(str, tables))
        self.run("BEGIN")
        self.run(call("create_sink", source, self._sink_options()))
        for table in tables:
            self.run(call("alter_table", table, application.options_of(table)))
        self.run("COMMIT")

    def _sink_options(self) -> dict[str, object]:
        options: dict[str, object] = {
            "bootstrap.servers": self.kafka.bootstrap,
            "envelope": "upsert",
            "topic": self.model.topic_pattern,
            "topic.partitions": 1,
            "delivery.guarantee": self.setup.guarantee,
            "columns.exclude": f"*{HIDDEN_WORD}*",
            "dlq.topic": self.database.topic("dead_letters"),
            "row.max.bytes": writes.ROW_MAX_BYTES,
        }
        if self.setup.is_exactly_once:
            options["progress.topic"] = f"progress.{self.database.name}"
        if self.registry is not None:
            options |= self.registry.options()
            options["key.format"] = self.rng.choice(["avro", "avro", "text"])
        return options
