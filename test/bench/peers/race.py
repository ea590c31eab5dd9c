"""Pipelines take turns at one backlog, each timed from its first message to its last."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from bench import arrival
from bench.backlog import TABLE, Backlog
from bench.contestants import DecodingAlone
from bench.lab import EXACTLY_ONCE, Lab, progress
from bench.peers.meter import metering
from bench.peers.pipelines import Check, Pipeline, Turn
from bench.peers.workloads import Workload
from bench.report import print_table, spread
from bench.usage import cpu_s
from rig import Kafka, parse_json

DECODING = "Decoding alone"

_POLL_S = 0.05
_CHECK_S = 2
_STALL_S = 120


@dataclass(frozen=True)
class Run:
    """CPU time and memory are of all the pipeline's processes, in the server and outside it."""

    elapsed_s: float
    cpu_s: float
    broker_cpu_s: float | None = None
    private_mb: float | None = None
    startup_s: float | None = None


def _watch(
    kafka: Kafka, topics: Mapping[str, int], check: Check, done: Callable[[Sequence[int]], bool]
) -> None:
    """Wait until the topics' end offsets satisfy `done`, for as long as they move."""
    wanted = {TopicPartition(topic, 0): OffsetSpec.latest() for topic in topics}
    seen: list[int] = []
    moved_at = checked_at = time.monotonic()
    while True:
        offsets = [reply.result().offset for reply in kafka.admin.list_offsets(wanted).values()]
        if done(offsets):
            return
        now = time.monotonic()
        if offsets != seen:
            seen, moved_at = offsets, now
        elif now - moved_at > _STALL_S:
            raise TimeoutError(f"the topics stay at {offsets} messages of {topics}")
        elif now - max(moved_at, checked_at) > _CHECK_S:
            check()
            checked_at = now
        time.sleep(_POLL_S)


def _has_committed(kafka: Kafka, topic: str, row_id: int) -> bool:
    """Offsets count the markers of transactions too, so only a key tells that all has come."""
    end = kafka.end_offsets(topic, "read_committed")[0]
    settings = {"isolation.level": "read_committed", "enable.partition.eof": True}
    with closing(kafka.consumer(settings)) as consumer:
        consumer.assign([TopicPartition(topic, 0, max(end - 10, 0))])
        while (message := consumer.poll(_STALL_S)) and not message.error():
            if parse_json(message.key() or b"")["id"] == row_id:
                return True
    return False


def _check_arrival(pipeline: Pipeline, turn: Turn) -> None:
    kafka = turn.lab.kafka
    for topic, count in pipeline.topics(turn).items():
        if turn.is_snapshot:
            arrival.check_rows_in_any_order(kafka, topic, count, pipeline.id_place)
        elif TABLE in turn.workload.changes:
            arrival.check_rows(kafka, topic, count, pipeline.id_place)
        elif (arrived := arrival.count_messages(kafka, topic)) != count:
            raise RuntimeError(f"{topic} has {arrived} messages, not {count}")


def _drain(pipeline: Pipeline, turn: Turn, end_lsn: str) -> Run:
    kafka, topics = turn.lab.kafka, pipeline.topics(turn)
    rows = sum(topics.values())

    def has_all(offsets: Sequence[int]) -> bool:
        return sum(offsets) >= rows and (
            pipeline.guarantee != EXACTLY_ONCE
            or all(_has_committed(kafka, topic, count) for topic, count in topics.items())
        )

    residents = pipeline.residents()
    with metering(residents) as meter:
        broker_before_s = cpu_s(kafka.nodes[0].pid)
        started_at = time.time()
        with pipeline.running(turn, end_lsn) as check:
            # The work of starting a connector is left out. That of starting a process is not.
            _watch(kafka, topics, check, any)
            before_s = sum(map(cpu_s, residents))
            _watch(kafka, topics, check, has_all)
            used_s, peak_mb = meter.sample() - before_s, meter.peak_mb
            broker_s = cpu_s(kafka.nodes[0].pid) - broker_before_s

    _check_arrival(pipeline, turn)
    first_at = min(arrival.appended_at(kafka, topic, 0) for topic in topics)
    last_at = max(arrival.last_appended_at(kafka, topic) for topic in topics)
    kafka.delete_topics(*topics)
    # The broker's clock counts milliseconds.
    return Run(max(last_at - first_at, 0.001), used_s, broker_s, peak_mb, first_at - started_at)


class Race:
    """Taking turns lets a change in the machine's speed fall on all the pipelines."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.rows = sum(workload.changes.values())
        self.runs: dict[str, list[Run]] = {}

    def stream(
        self, lab: Lab, pipelines: Sequence[Pipeline], rounds: int, *, with_decoding: bool = False
    ) -> None:
        progress(f"writing {self.rows:,} rows: {self.workload.title}")
        decoding = DecodingAlone()
        with lab.database() as db:
            self.workload.create(db)
            turns = [
                [
                    (p, Turn(lab, db, self.workload, f"turn_{r}_{n}"))
                    for n, p in enumerate(pipelines)
                ]
                for r in range(rounds)
            ]
            for one_round in turns:
                for pipeline, turn in one_round:
                    pipeline.prepare(turn)
            decoding.prepare(lab, db, "alone")
            self.workload.write(db)
            db.sql("CHECKPOINT")
            end_lsn = db.value("SELECT pg_current_wal_flush_lsn()::text")

            for one_round in turns:
                if with_decoding:
                    drain = decoding.drain(Backlog(lab, db, self.rows, end_lsn), "alone")
                    self._record(DECODING, Run(drain.elapsed_s, drain.cpu_s))
                for pipeline, turn in one_round:
                    self._take_turn(pipeline, turn, end_lsn)

    def snapshot(self, lab: Lab, pipelines: Sequence[Pipeline], rounds: int) -> None:
        progress(f"writing {self.rows:,} rows: {self.workload.title}")
        with lab.database() as db:
            self.workload.create(db)
            self.workload.write(db)
            db.sql("VACUUM (FREEZE, ANALYZE)")
            db.sql("CHECKPOINT")
            end_lsn = db.value("SELECT pg_current_wal_flush_lsn()::text")
            for n, pipeline in enumerate([*pipelines] * rounds):
                turn = Turn(lab, db, self.workload, f"turn_{n}", is_snapshot=True)
                pipeline.prepare(turn)
                self._take_turn(pipeline, turn, end_lsn)

    def _take_turn(self, pipeline: Pipeline, turn: Turn, end_lsn: str) -> None:
        for topic in pipeline.topics(turn):
            turn.lab.create_topic(topic)
        self._record(pipeline.label, _drain(pipeline, turn, end_lsn))

    def _record(self, label: str, run: Run) -> None:
        self.runs.setdefault(label, []).append(run)
        progress(f"{label}: {self.rows / run.elapsed_s:,.0f} rows/s")

    def rates(self, label: str) -> list[float]:
        return [self.rows / run.elapsed_s for run in self.runs[label]]

    def ratio(self, label: str, reference: str) -> float:
        return statistics.median(self.rates(label)) / statistics.median(self.rates(reference))

    def private_mb(self, label: str) -> float:
        return statistics.median(run.private_mb or 0 for run in self.runs[label])

    def print(self) -> None:
        us_a_row = 1e6 / self.rows
        print_table(
            f"{self.workload.title}: {self.rows:,} rows",
            [
                "Pipeline",
                "Thousand rows/s",
                "CPU, µs a row",
                "Broker's CPU, µs a row",
                "Private memory, MB",
                "Start-up, s",
            ],
            (
                [
                    label,
                    spread((rate / 1000 for rate in self.rates(label)), ",.1f"),
                    spread((run.cpu_s * us_a_row for run in runs), ".1f"),
                    spread((r.broker_cpu_s and r.broker_cpu_s * us_a_row for r in runs), ".1f"),
                    spread((run.private_mb for run in runs), ",.0f"),
                    spread((run.startup_s for run in runs), ".2f"),
                ]
                for label, runs in self.runs.items()
            ),
        )
