"""What the faults act on: a server, brokers behind a proxy, and a sink with its workload."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from confluent_kafka import murmur2
from psycopg.types.json import Jsonb

from rig import Installation, KafkaCluster, Postgres, processes, wait_for
from rig.paths import discard
from rig.proxy import Proxy
from torture import evidence, journal
from torture.change_checker import ChangeChecker
from torture.checker import Checker, Verdict
from torture.profile import Profile
from torture.stop_points import Process, StopPoints
from torture.transaction import WAL_POSITION_SQL
from torture.workload import PARTITIONS_OF, TOPIC_OF, Workload

T = TypeVar("T")

PATIENCE_S = 180

# Short, so that a freeze can outlast it.
TRANSACTION_TIMEOUT_MS = 8000

_BROKER_SETTINGS = {
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "auto.leader.rebalance.enable": "false",
    "replica.lag.time.max.ms": 10_000,
    **evidence.BROKER_SETTINGS,
}

_SERVER_SETTINGS = {
    # So that transactions of a modest size spill to disk.
    "logical_decoding_work_mem": "4MB",
    "autovacuum_naptime": "5s",
    "shared_buffers": "32MB",
}

# Compacted, so that the table counts as a mirror, but not before the checker has read it all.
_MIRROR_TOPIC = {"cleanup.policy": "compact", "min.compaction.lag.ms": 7 * 86_400_000}

_KEYED_TABLES = {
    table: {"envelope": envelope, "key.format": "text", "headers.metadata": True}
    for table, envelope in journal.ENVELOPE_OF.items()
}

_SPLIT_NOTE = re.compile(r"committed at (\w+)/(\w+) was split")
_CRASH_LOOP = "crashed the server twice"


@dataclass(frozen=True)
class Brokers:
    cluster: KafkaCluster
    proxy: Proxy


@contextmanager
def start_brokers(directory: Path, count: int) -> Iterator[Brokers]:
    ports = [processes.free_port() for _ in range(count)]
    with ExitStack() as cleanup:
        cleanup.callback(discard, directory)
        proxy = cleanup.enter_context(Proxy(ports))
        cluster = KafkaCluster(
            directory, count, _BROKER_SETTINGS, ports=ports, advertised_ports=proxy.ports
        )
        cleanup.enter_context(cluster).start()
        yield Brokers(cluster, proxy)


@contextmanager
def open_arena(
    installation: Installation,
    directory: Path,
    brokers: Brokers,
    profile: Profile,
    *,
    seed: int = 0,
    largest_transaction: int = 2000,
) -> Iterator["Arena"]:
    with ExitStack() as cleanup:
        server = Postgres(installation, directory, _SERVER_SETTINGS)
        cleanup.callback(discard, server.data)
        cleanup.enter_context(server).initdb()
        try:
            yield Arena(server, brokers, profile, seed, largest_transaction)
        except Exception as error:
            error.add_note(f"The server's log ends:\n{server.log.tail(40)}")
            raise


class Arena:
    def __init__(
        self, server: Postgres, brokers: Brokers, profile: Profile, seed: int, largest: int
    ) -> None:
        self.server = server
        self.kafka = brokers.cluster
        self.proxy = brokers.proxy
        self.profile = profile
        self.stop_points = StopPoints(server)
        server.start()

        self.database = server.create_database()
        self.workload = Workload(self.database, seed, largest)
        profile.prepare(self.database)
        self.sink = self.database.sink("torture")
        self.topics = {self.database.topic(name): count for name, count in PARTITIONS_OF.items()}
        self.crash_loops = 0
        self._streamed_from = 0
        self._split_lsns: set[int] = set()

    def create_sink(self, snapshot_rows_per_second: int = 0) -> None:
        for topic, partitions in self.topics.items():
            is_mirror = topic == self.database.topic("mirror")
            self.kafka.create_topic(topic, partitions, _MIRROR_TOPIC if is_mirror else None)
        options: dict[str, object] = {
            "bootstrap.servers": self.kafka.bootstrap,
            "delivery.guarantee": self.profile.guarantee,
            "snapshot.rows.per.second": snapshot_rows_per_second,
            "topic": self.database.topic("{table}"),
            # So that a row that is sent again goes to the same partition.
            "key.column": "id",
        }
        if self.profile.exactly_once:
            options["transactional.id"] = self.database.name
            options["transaction.timeout.ms"] = TRANSACTION_TIMEOUT_MS
        options.update(self.profile.options)
        source = ", ".join([*_KEYED_TABLES, *TOPIC_OF])
        self.database.sql(
            "SELECT kafka_sink.create_sink(%s, %s, %s, tables => %s)",
            [self.sink.name, source, Jsonb(options), Jsonb(_KEYED_TABLES)],
        )
        self._streamed_from = int(self.database.value(f"SELECT {WAL_POSITION_SQL}"))
        self.workload.changes_keyed_tables = True

    def status(self) -> dict[str, Any]:
        query = "SELECT * FROM kafka_sink.health JOIN kafka_sink.stats USING (name)"
        return self.database.dicts(query)[0]

    def wait_for(self, probe: Callable[[], T | None], what: str) -> T:
        """Wait through restarts, but not on a sink that has failed or a load that has ended."""
        seen: dict[str, Any] = {}

        def checked_probe() -> T | None:
            if result := probe():
                return result
            self.workload.check()
            seen.update(self.status())
            if seen["state"] == "failed":
                self._resume_after_crash_loop(seen["problem"])
            return None

        return wait_for(
            checked_probe,
            lambda: f"{what}; the sink has {seen}",
            timeout_s=PATIENCE_S,
            ignoring=(psycopg.OperationalError, ProcessLookupError, FileNotFoundError),
        )

    def _resume_after_crash_loop(self, problem: str) -> None:
        """Two kills of the worker at one position look like a crash loop, as they should."""
        assert _CRASH_LOOP in problem, f"the sink has failed: {problem}"
        self.crash_loops += 1
        self.sink.resume()

    def worker(self) -> Process:
        return self._process("worker_pid")

    def writer(self) -> Process:
        return self._process("writer_pid")

    def _process(self, column: str) -> Process:
        def find() -> Process | None:
            pid = self.status()[column]
            return Process(self.server, pid) if pid else None

        return self.wait_for(find, f"a {column}")

    def await_delivery(self) -> None:
        """Wait until rows get through. The workload must be running."""
        since = self.wait_for(lambda: self.database.value("SELECT now()"), "the server")

        def delivered() -> bool:
            written_at = self.status()["last_write_at"]
            return written_at is not None and written_at > since

        self.wait_for(delivered, "rows to get through")

    def catch_up(self) -> None:
        """Wait until the slot has passed a new checkpoint.

        A slot's restart point moves only at a checkpoint, or once a server has been up for 15 s.
        Without one, each recovery would read more WAL than the last.
        """

        def checkpoint() -> object:
            self.database.sql("CHECKPOINT")
            return self.database.value("SELECT pg_current_wal_lsn()")

        lsn = self.wait_for(checkpoint, "a checkpoint")
        query = "SELECT confirmed_flush_lsn >= %s::pg_lsn FROM pg_replication_slots"
        self.wait_for(lambda: self.database.value(query, [lsn]), f"the slot to reach {lsn}")

    def take_notes(self) -> None:
        """Look at the log for crashes, and at `history`, which is bounded, for splits."""
        crashes = self.server.log.unexpected_crashes()
        assert not crashes, "\n".join(crashes)
        for note in self.sink.view("history"):
            if split := _SPLIT_NOTE.search(note["detail"]):
                self._split_lsns.add(int(split[1], 16) << 32 | int(split[2], 16))

    def judge(self) -> Verdict:
        """Deliver the rest, and check all that Kafka has. The workload must have stopped."""
        self.sink.flush(PATIENCE_S * 5)
        self.take_notes()
        checker = Checker(
            self.workload.commits(self._streamed_from, self._split_lsns),
            exactly_once=self.profile.exactly_once,
        )
        for topic in self.topics:
            evidence.await_markers(self.kafka, topic)
        transactions = (
            evidence.committed_transactions(self.kafka, self.database.name)
            if self.profile.exactly_once
            else {}
        )
        for topic in sorted(map(self.database.topic, set(TOPIC_OF.values()))):
            for n in range(self.topics[topic]):
                messages = evidence.committed_rows(self.kafka, topic, n, self.profile.decode)
                checker.read_partition(topic, n, messages, transactions.get((topic, n), ()))
        checker.set_aside(self.profile.dead_letters(self.sink))
        self._judge_keyed_tables(checker, transactions)
        return checker.verdict()

    def _judge_keyed_tables(
        self, checker: Checker, transactions: Mapping[evidence.Partition, Sequence[int]]
    ) -> None:
        change_checker = ChangeChecker(checker, self.profile.dead_letter_ids(self.sink))
        for table in _KEYED_TABLES:
            topic, count = self.database.topic(table), PARTITIONS_OF[table]
            all_keys = journal.keys(self.database, table)
            for n in range(count):
                keys = [key for key in all_keys if murmur2(str(key).encode(), count) == n]
                change_checker.read_partition(
                    f"{topic}[{n}]",
                    journal.changes(self.database, table, keys),
                    evidence.committed_events(self.kafka, topic, n, self.profile.decode),
                    journal.rows(self.database, table, keys),
                    transactions.get((topic, n), ()),
                )
        change_checker.finish()
