"""Two sinks on the same tables: one runs through each migration, and one is paused for it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from psycopg.types.json import Jsonb

from rig import Database, Kafka, Message, assert_same_rows, mirror


class SinkPair:
    """Both are `upsert` sinks by default. Methods name a topic by what `topic` resolves to."""

    def __init__(
        self,
        db: Database,
        kafka: Kafka,
        source: str | None,
        options: Mapping[str, object] | None = None,
        *,
        topic: str = "{table}",
    ) -> None:
        self.db, self.kafka = db, kafka
        self.sinks = [
            db.create_sink(
                source,
                {"envelope": "upsert", "topic": db.topic(f"{name}.{topic}"), **(options or {})},
                name=name,
            )
            for name in ("running", "paused")
        ]
        self.running, self.paused = self.sinks

    def call(self, function: str, *arguments: str | Mapping[str, object]) -> None:
        """Call a function of the extension for each sink, whose name is its first argument."""
        values = [each if isinstance(each, str) else Jsonb(each) for each in arguments]
        for sink in self.sinks:
            query = f"SELECT kafka_sink.{function}(%s{', %s' * len(values)})"
            self.db.sql(query, [sink.name, *values])

    def flush(self) -> None:
        for sink in self.sinks:
            sink.flush()

    @contextmanager
    def migration(self) -> Iterator[None]:
        """Both sinks have caught up before the block, and again after it."""
        self.flush()
        self.paused.pause_and_wait()
        yield
        self.paused.resume()
        self.flush()

    def migrate(self, *transactions: str) -> None:
        with self.migration():
            for transaction in transactions:
                self.db.sql(transaction)
                self.running.flush()

    def topics(self, topic: str) -> list[str]:
        return [self.db.topic(f"{sink.name}.{topic}") for sink in self.sinks]

    def read(self, topic: str) -> list[list[Message]]:
        return [self.kafka.read(each) for each in self.topics(topic)]

    def tables(self) -> list[str]:
        """The names of the tables that both sinks have."""
        first, second = (sorted(row["source"] for row in s.view("tables")) for s in self.sinks)
        assert first == second
        return first

    def assert_healthy(self) -> None:
        for sink in self.sinks:
            health = sink.health()
            assert health["healthy"], health
            assert set(sink.verify()) == {(0, 0, 0)}

    def assert_equal(
        self, table: str, topic: str | None = None, *, hidden: Collection[str] = ()
    ) -> None:
        """The live messages have the table's values in every column that is sent.

        A message may be older than a column that is null in its row, or have one that was dropped.
        """
        rows = self.db.rows_as_json(table)
        columns = [name for name in rows[0] if name not in hidden] if rows else []
        for each in self.topics(topic or table):
            live = mirror.fold(self.kafka, each).values()
            assert not any(name in value for value in live for name in hidden)
            assert_same_rows(
                [{name: value.get(name) for name in columns} for value in live],
                [{name: row[name] for name in columns} for row in rows],
            )

    def assert_never_sent(self, text: str) -> None:
        """It is in no message of any of the database's topics, and in no dead letter."""
        topics = [each for each in self.kafka.topics() if each.startswith(self.db.topic(""))]
        messages = [message for each in topics for message in self.kafka.read(each)]
        assert messages
        assert [message for message in messages if text in repr(message)] == []
        for relation in ("kafka_sink.dead_letters", "kafka_sink_internal.dead_letter"):
            for row in self.db.column(f"SELECT d::text FROM {relation} d"):
                assert text not in row
                assert text.encode().hex() not in row
