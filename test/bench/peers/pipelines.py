"""The ways from PostgreSQL to Kafka that are compared, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from bench import wal2json
from bench.lab import AT_LEAST_ONCE, EXACTLY_ONCE, Lab
from bench.peers import tuning
from bench.peers.workloads import Workload
from rig import Connect, Database, wait_for

PARTITIONS = 12

UNCOMPRESSED = "none"
COMPRESSIONS = (UNCOMPRESSED, "lz4")

_CREATE_SLOT = "SELECT pg_create_logical_replication_slot(%s, %s)"


@dataclass(frozen=True)
class Turn:
    """One pipeline's go at a workload. `name` is unique in the database."""

    lab: Lab
    db: Database
    workload: Workload
    name: str
    is_snapshot: bool = False


# Raises if the running pipeline has failed.
Check = Callable[[], None]


class Pipeline(ABC):
    """Each gives a message a key, in which the only number is that of the row's key."""

    def __init__(self, name: str, guarantee: str, compression: str) -> None:
        self.label = name if compression == UNCOMPRESSED else f"{name}, {compression}"
        self.guarantee = guarantee
        self.compression = compression

    def create_topics(self, turn: Turn) -> None:
        for topic in self.topics(turn):
            turn.lab.kafka.create_topic(topic, PARTITIONS)

    def topics(self, turn: Turn) -> Mapping[str, int]:
        """How many messages each must get. The first is that of the numbered table."""
        prefix = turn.db.topic(turn.name)
        return {f"{prefix}.public.{table}": n for table, n in turn.workload.changes.items()}

    def residents(self) -> list[int]:
        """Its processes that are there before it runs."""
        return []

    @abstractmethod
    def prepare(self, turn: Turn) -> None:
        """Make a slot before the workload is written, or for a snapshot, get ready after that."""

    @abstractmethod
    def running(self, turn: Turn, end_lsn: str | None) -> AbstractContextManager[Check]:
        """Deliver during a `with` block: a backlog up to `end_lsn`, or else a live stream.

        The block may be left in mid-backlog. After it, the pipeline sends no more.
        """


class SinkPipeline(Pipeline):
    """A sink with default options, except that `append` is given a key like the others."""

    def __init__(self, envelope: str, guarantee: str, compression: str) -> None:
        super().__init__(f"kafka_sink, {envelope}, {guarantee}", guarantee, compression)
        self._envelope = envelope

    def prepare(self, turn: Turn) -> None:
        prefix = turn.db.topic(turn.name)
        options = {
            "envelope": self._envelope,
            "delivery.guarantee": self.guarantee,
            "snapshot": "initial" if turn.is_snapshot else "never",
            "topic": prefix + ".{schema}.{table}",
            "topic.prefix": prefix if self._envelope == "debezium" else None,
            "key.column": "id" if self._envelope == "append" else None,
            "compression.type": self.compression,
        }
        with turn.db.connection.transaction():
            turn.db.create_sink(", ".join(turn.workload.changes), options, name=turn.name).pause()

    @contextmanager
    def running(self, turn: Turn, end_lsn: str | None) -> Iterator[Check]:
        sink = turn.db.sink(turn.name)

        def check() -> None:
            if (health := sink.health())["state"] == "failed":
                raise RuntimeError(f"the sink has failed: {health['problem']}")

        sink.resume()
        yield check
        sink.pause()
        sink.wait_until(state="paused", worker_pid=None)
        sink.drop()


class DebeziumPipeline(Pipeline):
    """A new connector for each turn, in a worker that stays, and so keeps its compiled code."""

    def __init__(self, worker: Connect, guarantee: str, compression: str) -> None:
        super().__init__(f"Debezium, {guarantee}", guarantee, compression)
        self._worker = worker

    def residents(self) -> list[int]:
        return [self._worker.pid]

    def prepare(self, turn: Turn) -> None:
        turn.db.sql(f"CREATE PUBLICATION {turn.name} FOR TABLE {', '.join(turn.workload.changes)}")
        if not turn.is_snapshot:
            turn.db.sql(_CREATE_SLOT, [turn.name, "pgoutput"])

    @contextmanager
    def running(self, turn: Turn, end_lsn: str | None) -> Iterator[Check]:
        settings = {
            "slot.name": turn.name,
            "publication.name": turn.name,
            "publication.autocreate.mode": "disabled",
            "snapshot.mode": "initial" if turn.is_snapshot else "no_data",
            "table.include.list": ",".join(f"public.{table}" for table in turn.workload.changes),
            "producer.override.compression.type": self.compression,
            **tuning.CONNECTOR,
            **(tuning.FOR_LATENCY if end_lsn is None else {}),
            **(tuning.EXACTLY_ONCE_CONNECTOR if self.guarantee == EXACTLY_ONCE else {}),
        }
        connector = self._worker.debezium(turn.db, turn.db.topic(turn.name), settings)
        status = f"/connectors/{connector.name}/status"
        wait_for(lambda: connector.worker.request("GET", status), status, ignoring=(OSError,))
        yield connector.check
        connector.stop()
        connector.delete()


class Wal2jsonPipeline(Pipeline):
    def __init__(self, compression: str) -> None:
        super().__init__("wal2json with kcat", AT_LEAST_ONCE, compression)

    def topics(self, turn: Turn) -> Mapping[str, int]:
        return {turn.db.topic(turn.name): sum(turn.workload.changes.values())}

    def prepare(self, turn: Turn) -> None:
        turn.db.sql(_CREATE_SLOT, [turn.name, "wal2json"])

    @contextmanager
    def running(self, turn: Turn, end_lsn: str | None) -> Iterator[Check]:
        tables = turn.workload.changes
        with wal2json.piped(
            turn.lab, turn.db, turn.name, tables, end_lsn, compression=self.compression, keyed=True
        ) as receiver:

            def check() -> None:
                if receiver.poll():
                    raise RuntimeError(f"pg_recvlogical exited with {receiver.returncode}")

            yield check
