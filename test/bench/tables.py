"""Whether ten times the tables, or the partitions, cost one sink more than ten times as much."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from bench.command import Effort
from bench.lab import PATIENCE_S, Lab, progress
from bench.report import TIMES, Figure, print_table, ratios, spread
from bench.usage import cpu_s, private_mb, watch_memory
from rig import Database, Sink

ABOUT_TENFOLD = 11

# For each table or partition: its rows, and the transactions that then update them, once each.
_ROWS = 500
_UPDATES = 10

_COLUMNS = "id int PRIMARY KEY, version int DEFAULT 0, note text DEFAULT md5(random()::text)"
_PHASES = ("Creation", "Snapshot", "Updates")


@dataclass(frozen=True)
class Layout:
    """`create` makes relation t{n}, for the ids from {first} up to {end}."""

    source: str
    setup: str
    create: str
    has_one_topic: bool


_LAYOUTS = {
    "tables": Layout("many.*", "", f"CREATE TABLE many.t{{n}} ({_COLUMNS})", has_one_topic=False),
    "partitions": Layout(
        "many.whole",
        f"CREATE TABLE many.whole ({_COLUMNS}) PARTITION BY RANGE (id)",
        "CREATE TABLE many.t{n} PARTITION OF many.whole FOR VALUES FROM ({first}) TO ({end})",
        has_one_topic=True,
    ),
}


@dataclass(frozen=True)
class Outcome:
    elapsed_s: Mapping[str, float]
    cpu_s: Mapping[str, float]
    backend_mb: float
    sink_mb: float


def _create(db: Database, layout: Layout, count: int) -> None:
    db.sql(f"CREATE SCHEMA many; {layout.setup}")
    for n in range(count):
        first, end = n * _ROWS, (n + 1) * _ROWS
        db.sql(layout.create.format(n=n, first=first, end=end))
        db.sql(f"INSERT INTO many.t{n} SELECT generate_series({first}, {end - 1})")


def _update_in_turns(db: Database, count: int) -> None:
    for turn in range(_UPDATES):
        for n in range(count):
            db.sql(f"UPDATE many.t{n} SET version = 1 WHERE id % {_UPDATES} = {turn}")


def _check_topics(lab: Lab, db: Database, topics: int, messages: int) -> None:
    names = [topic for topic in lab.kafka.topics() if topic.startswith(db.topic(""))]
    replies = lab.kafka.admin.list_offsets(
        {TopicPartition(name, 0): OffsetSpec.latest() for name in names}
    )
    counts = [reply.result().offset for reply in replies.values()]
    if counts != [messages // topics] * topics:
        raise RuntimeError(
            f"{len(counts)} topics have {sum(counts)} messages, not {topics} and {messages}"
        )


def _measure(lab: Lab, layout: Layout, count: int) -> Outcome:
    elapsed_s: dict[str, float] = {}
    used_s: dict[str, float] = {}

    @contextmanager
    def timed(phase: str) -> Iterator[None]:
        started_at = time.monotonic()
        yield
        elapsed_s[phase] = time.monotonic() - started_at
        progress(f"{phase}: {elapsed_s[phase]:.2f} s")

    def deliver(phase: str, sink: Sink) -> float:
        with watch_memory(sink) as peak, timed(phase):
            sink.resume()
            sink.flush(PATIENCE_S)
        used_s[phase] = cpu_s(sink.worker_pid) + cpu_s(sink.writer_pid)
        sink.pause()
        sink.wait_until(state="paused", worker_pid=None)
        return peak.together_mb

    with lab.database() as db:
        _create(db, layout, count)
        db.close()  # for a backend that has none of the tables in its caches
        backend = db.connection.info.backend_pid
        options = {"envelope": "upsert", "topic": db.topic("{table}"), "topic.partitions": 1}
        with timed("Creation"), db.connection.transaction():
            sink = db.create_sink(layout.source, options, name="many")
            sink.pause()
            backend_mb = private_mb(backend)
        used_s["Creation"] = cpu_s(backend)

        topics = 1 if layout.has_one_topic else count
        snapshot_mb = deliver("Snapshot", sink)
        _check_topics(lab, db, topics, count * _ROWS)
        _update_in_turns(db, count)
        streaming_mb = deliver("Updates", sink)
        _check_topics(lab, db, topics, 2 * count * _ROWS)
    return Outcome(elapsed_s, used_s, backend_mb, max(snapshot_mb, streaming_mb))


def _time_of(phase: str) -> Callable[[Outcome], float]:
    return lambda outcome: outcome.elapsed_s[phase]


def _total_cpu_s(outcome: Outcome) -> float:
    """Waits for the broker can hide its growth in the elapsed time."""
    return sum(outcome.cpu_s.values())


def _compare(lab: Lab, effort: Effort, kind: str) -> dict[str, Figure]:
    few, many = effort.scaled(100), effort.scaled(1000)
    outcomes: dict[int, list[Outcome]] = {few: [], many: []}
    for count in (few, many) * effort.runs:
        progress(f"{count:,} {kind}")
        outcomes[count].append(_measure(lab, _LAYOUTS[kind], count))

    print_table(
        f"One upsert sink, many {kind}: {_ROWS} rows in each, then as many updates",
        [
            kind.capitalize(),
            *(f"{phase}, {unit}" for phase in _PHASES for unit in ("s", "CPU s")),
            "Creating backend, MB",
            "Worker and writer, MB",
        ],
        (
            [
                f"{count:,}",
                *(
                    spread(seconds, ".2f")
                    for phase in _PHASES
                    for seconds in (
                        [outcome.elapsed_s[phase] for outcome in runs],
                        [outcome.cpu_s[phase] for outcome in runs],
                    )
                ),
                spread((outcome.backend_mb for outcome in runs), ".1f"),
                spread((outcome.sink_mb for outcome in runs), ".1f"),
            ]
            for count, runs in outcomes.items()
        ),
    )

    def growth(measure: str, cost: Callable[[Outcome], float]) -> Figure:
        small, large = (map(cost, outcomes[count]) for count in (few, many))
        title = f"{measure}, {many:,} {kind} against {few:,}"
        return Figure.median(title, ratios(large, small), TIMES, at_most=ABOUT_TENFOLD)

    costs = {phase: _time_of(phase) for phase in _PHASES}
    costs |= {"CPU time": _total_cpu_s, "Memory": lambda outcome: outcome.sink_mb}
    return {measure: growth(measure, cost) for measure, cost in costs.items()}


def _warm_up(lab: Lab, effort: Effort) -> None:
    """The broker's compiler would otherwise slow the smaller case, and flatter the ratio."""
    progress("warming up")
    _measure(lab, _LAYOUTS["tables"], effort.scaled(100))


def updates_in_many_tables(lab: Lab, effort: Effort) -> list[Figure]:
    _warm_up(lab, effort)
    return [_compare(lab, effort, "tables")["Updates"]]


def tables(lab: Lab, effort: Effort) -> list[Figure]:
    _warm_up(lab, effort)
    return [figure for kind in _LAYOUTS for figure in _compare(lab, effort, kind).values()]
