"""Times one pipeline at one backlog, by watching its topics' offsets."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec

from bench.peers import delivery
from bench.peers.meter import Meter
from bench.peers.pipelines import PARTITIONS, Check, Pipeline, Turn
from bench.usage import cpu_s
from rig import Kafka

# Looks are frequent only near the two ends of the timed stretch.
_SHORTEST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 0.5
_CHECK_S = 2
_STALL_S = 120


@dataclass(frozen=True)
class Run:
    """CPU time and memory are of all the pipeline's processes, in the server and outside it."""

    rows: int
    elapsed_s: float
    cpu_s: float
    broker_cpu_s: float | None = None
    private_mb: float | None = None
    startup_s: float | None = None
    stored_bytes_a_row: float | None = None

    @property
    def rate(self) -> float:
        return self.rows / self.elapsed_s


@dataclass(frozen=True)
class _Sample:
    at: float
    ends: Mapping[str, Mapping[int, int]]
    cpu_s: float
    broker_cpu_s: float

    @property
    def rows(self) -> int:
        return sum(sum(ends.values()) for ends in self.ends.values())


def _committed_ends(kafka: Kafka, topics: Sequence[str]) -> dict[str, dict[int, int]]:
    """In one request, where `Kafka.end_offsets` would take two for each topic."""
    wanted = {TopicPartition(t, n): OffsetSpec.latest() for t in topics for n in range(PARTITIONS)}
    ends: dict[str, dict[int, int]] = {topic: {} for topic in topics}
    replies = kafka.admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_COMMITTED)
    for asked, reply in replies.items():
        ends[asked.topic][asked.partition] = reply.result().offset
    return ends


def _watch(look: Callable[[], _Sample], check: Check, rows: int, timed_s: float) -> list[_Sample]:
    """The looks that found more rows, until they span `timed_s` or all `rows` have come.

    Rows come in batches. A span that begins and ends as one arrives has no part of a batch in it.
    """
    samples: list[_Sample] = []
    moved_at = checked_at = time.monotonic()
    while True:
        sample = look()
        if sample.rows > (samples[-1].rows if samples else 0):
            samples.append(sample)
            moved_at = sample.at
            if sample.rows >= rows or sample.at - samples[0].at >= timed_s:
                return samples
        elif sample.at - moved_at > _STALL_S:
            raise TimeoutError(f"the topics stay at {sample.rows} messages of {rows}")
        elif sample.at - max(moved_at, checked_at) > _CHECK_S:
            check()
            checked_at = sample.at
        spent_s = sample.at - samples[0].at if samples else 0
        pause_s = min(spent_s / 2, timed_s - spent_s, _LONGEST_PAUSE_S)
        time.sleep(max(pause_s, _SHORTEST_PAUSE_S))


def _stored_bytes_a_row(turn: Turn, topics: Sequence[str]) -> float:
    directories = turn.lab.partition_directories(*topics)
    stored = sum(file.stat().st_size for path in directories for file in path.glob("*.log"))
    return stored / sum(sum(turn.lab.kafka.end_offsets(topic).values()) for topic in topics)


def drain(pipeline: Pipeline, turn: Turn, end_lsn: str, timed_s: float | None) -> Run:
    """Time it from its first messages, and stop it after `timed_s`.

    With None it runs to the backlog's end, and every message is read back.
    """
    kafka, counts, rows = turn.lab.kafka, pipeline.topics(turn), turn.workload.rows
    topics = list(counts)
    pipeline.create_topics(turn)
    meter = Meter(pipeline.residents())

    def look() -> _Sample:
        ends = _committed_ends(kafka, topics)
        return _Sample(time.monotonic(), ends, meter.sample(), cpu_s(kafka.nodes[0].pid))

    launch = look()
    with pipeline.running(turn, end_lsn) as check:
        samples = _watch(look, check, rows, timed_s or float("inf"))
        if timed_s is None:
            delivery.check_every_row(kafka, counts, in_order=not turn.is_snapshot)

    # By the look that found the backlog's end, the pipeline may have been idle for a while.
    busy = [sample for sample in samples if sample.rows < rows]
    first, last = (busy[0], busy[-1]) if len(busy) > 1 else (launch, samples[-1])
    # A snapshot promises no order, so its ids say nothing of its count.
    if timed_s is not None and not turn.is_snapshot:
        delivery.check_count(kafka, topics[0], last.ends[topics[0]])
    stored_bytes_a_row = _stored_bytes_a_row(turn, topics)
    turn.lab.delete_topics(*topics)
    return Run(
        last.rows - first.rows,
        last.at - first.at,
        last.cpu_s - first.cpu_s,
        last.broker_cpu_s - first.broker_cpu_s,
        meter.peak_mb,
        samples[0].at - launch.at,
        stored_bytes_a_row,
    )
