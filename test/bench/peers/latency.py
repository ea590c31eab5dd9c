"""The time from a commit to a consumer's receipt of it, under a steady load.

A row's last act before its commit is to read the clock, so the time includes the WAL's flush.
"""

import math
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from bench import arrival
from bench.backlog import TABLE
from bench.lab import Lab, progress
from bench.peers.chart import Panel
from bench.peers.field import Field
from bench.peers.meter import metering
from bench.peers.pipelines import Pipeline, Turn
from bench.peers.workloads import Inserts, pgbench
from bench.report import Figure, percentile, print_table, spread

RATE = 2000

_CLIENTS = 8
_SETTLING_ROWS = 2 * RATE
_MEASURED_ROWS = 6 * RATE
_GIVE_UP_S = 120

# Before the load, to see that the pipeline runs, and after it, since kcat reads in blocks.
_PADDING_ROWS = 100

_SCRIPT = f"INSERT INTO {TABLE} DEFAULT VALUES"
_COMMIT_TIMES = (
    f"SELECT id, extract(epoch FROM created_at)::float8 FROM {TABLE} WHERE id > %s AND id <= %s"
)


@dataclass(frozen=True)
class Outcome:
    delays_ms: Sequence[float]
    commits_a_second: float
    cpu_us_a_row: float
    private_mb: float


def _receive(consumer: Consumer, place: arrival.IdPlace, first: int, last: int) -> dict[int, float]:
    """When each of those rows came."""
    received: dict[int, float] = {}
    while len(received) <= last - first:
        message = consumer.poll(_GIVE_UP_S)
        now = time.time()
        if message is None:
            raise TimeoutError(f"only {len(received)} of the rows from {first} to {last} came")
        if message.error():
            raise KafkaException(message.error())
        (found,) = place.pattern.findall(
            (message.key() if place.in_key else message.value()) or b""
        )
        if first <= int(found) <= last:
            received[int(found)] = now
    return received


def _measure(lab: Lab, pipeline: Pipeline, settling: int, measured: int) -> Outcome:
    each = math.ceil((settling + measured) / _CLIENTS)
    rows = each * _CLIENTS
    last = _PADDING_ROWS + rows
    consumer = lab.kafka.consumer({"isolation.level": "read_committed"})
    with lab.database() as db, closing(consumer), ThreadPoolExecutor(max_workers=1) as pool:
        db.sql(f"ALTER DATABASE {db.name} SET synchronous_commit = on")
        db.sql("SET synchronous_commit = on")
        turn = Turn(lab, db, Inserts("latency", last + _PADDING_ROWS, 1), "live")
        turn.workload.create(db)
        (topic,) = pipeline.topics(turn)
        lab.create_topic(topic)
        pipeline.prepare(turn)
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])

        def load() -> None:
            pgbench(
                db,
                *("--no-vacuum", "--protocol=prepared", "--file=-", f"--rate={RATE}"),
                *(f"--client={_CLIENTS}", f"--transactions={each}"),
                script=_SCRIPT,
            )
            db.insert(TABLE, _PADDING_ROWS)

        with metering(pipeline.residents()) as meter, pipeline.running(turn, None):
            db.insert(TABLE, _PADDING_ROWS)
            _receive(consumer, pipeline.id_place, 1, 1)
            meter.take_no_more()
            before_s = meter.sample()
            loading = pool.submit(load)
            received = _receive(consumer, pipeline.id_place, _PADDING_ROWS + 1, last)
            used_s, peak_mb = meter.sample() - before_s, meter.peak_mb
            loading.result()

        committed: dict[int, float] = dict(db.rows(_COMMIT_TIMES, [last - measured, last]))
    delays_ms = [(received[row] - at) * 1000 for row, at in committed.items()]
    rate = (measured - 1) / (max(committed.values()) - min(committed.values()))
    progress(f"{pipeline.label}: p99 {percentile(delays_ms, 99):.1f} ms")
    return Outcome(delays_ms, rate, used_s / rows * 1e6, peak_mb)


def latency(field: Field) -> list[Figure]:
    effort, debezium = field.effort, field.debezium()
    sizes = effort.scaled(_SETTLING_ROWS), max(effort.scaled(_MEASURED_ROWS), 2)
    progress("warming up for latency")
    _measure(field.lab, debezium, *sizes)
    outcomes: dict[str, list[Outcome]] = {}
    for pipeline in [field.sink, field.exact_sink, field.wal2json, debezium] * effort.runs:
        outcomes.setdefault(pipeline.label, []).append(_measure(field.lab, pipeline, *sizes))

    def delays_ms(label: str, rank: int) -> list[float]:
        return [percentile(outcome.delays_ms, rank) for outcome in outcomes[label]]

    print_table(
        f"From commit to receipt, at {RATE:,} transactions a second",
        ["Pipeline", "p50, ms", "p99, ms", "Commits/s", "CPU, µs a row", "Private memory, MB"],
        (
            [
                label,
                spread(delays_ms(label, 50), ".1f"),
                spread(delays_ms(label, 99), ".1f"),
                spread((outcome.commits_a_second for outcome in runs), ",.0f"),
                spread((outcome.cpu_us_a_row for outcome in runs), ".0f"),
                spread((outcome.private_mb for outcome in runs), ",.0f"),
            ]
            for label, runs in outcomes.items()
        ),
    )
    p99 = {label: delays_ms(label, 99) for label in outcomes}
    field.panels.append(Panel("p99 latency", "ms; lower is better", p99))
    share = statistics.median(p99[field.sink.label]) / statistics.median(p99[debezium.label])
    return [Figure("p99 latency against Debezium's", share, "{:.0%}", at_most=1 / 3)]
