"""The time from a commit to a consumer's receipt of it, under a steady load.

A row's last act before its commit is to read the clock, so the time includes the WAL's flush.
"""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from bench.backlog import TABLE
from bench.lab import Lab, progress
from bench.peers.chart import Panel
from bench.peers.delivery import row_id
from bench.peers.field import DEBEZIUM, EXACT_SINK, SINK, WAL2JSON, Field
from bench.peers.meter import Meter
from bench.peers.pipelines import PARTITIONS, Pipeline, Turn
from bench.peers.rehearsal import warm_up
from bench.peers.workloads import ONE_ROW, Inserts, pgbench
from bench.report import SHARE, Figure, percentile, print_table, ratios, spread
from bench.usage import cpu_s

RATE = 2000

_CLIENTS = 8
_SETTLING_ROWS = 2 * RATE
# pgbench's schedule is random, so a given number of rows may take a little less than its time.
_MARGIN = 1.04
_GIVE_UP_S = 120
_MOST_WARM_UP_ROUNDS = 6
_STILL_FALLING = 0.9

# Before the load, to see that the pipeline runs, and after it, since kcat reads in blocks.
_PADDING_ROWS = 100

_SCRIPT = f"INSERT INTO {TABLE} DEFAULT VALUES"
_COMMIT_TIMES = (
    f"SELECT id, extract(epoch FROM created_at)::float8 FROM {TABLE} WHERE id > %s AND id <= %s"
)


@dataclass(frozen=True)
class Outcome:
    delays_ms: Sequence[float]
    elapsed_s: float
    cpu_us_a_row: float
    broker_cpu_us_a_row: float
    private_mb: float


def _receive(consumer: Consumer, first: int, last: int) -> dict[int, float]:
    """When each of those rows came."""
    received: dict[int, float] = {}
    while len(received) <= last - first:
        message = consumer.poll(_GIVE_UP_S)
        now = time.time()
        if message is None:
            raise TimeoutError(f"only {len(received)} of the rows from {first} to {last} came")
        if message.error():
            raise KafkaException(message.error())
        if first <= (found := row_id(message.key())) <= last:
            received[found] = now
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
        pipeline.create_topics(turn)
        pipeline.prepare(turn)
        consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])

        def load() -> None:
            pgbench(
                db,
                *("--no-vacuum", "--protocol=prepared", "--file=-", f"--rate={RATE}"),
                *(f"--client={_CLIENTS}", f"--transactions={each}"),
                script=_SCRIPT,
            )
            db.insert(TABLE, _PADDING_ROWS)

        meter = Meter(pipeline.residents())
        with pipeline.running(turn, None):
            db.insert(TABLE, _PADDING_ROWS)
            _receive(consumer, 1, 1)
            meter.take_no_more()
            before_s, broker_before_s = meter.sample(), cpu_s(lab.kafka.nodes[0].pid)
            loading = pool.submit(load)
            received = _receive(consumer, _PADDING_ROWS + 1, last)
            used_s, peak_mb = meter.sample() - before_s, meter.peak_mb
            broker_s = cpu_s(lab.kafka.nodes[0].pid) - broker_before_s
            loading.result()

        committed: dict[int, float] = dict(db.rows(_COMMIT_TIMES, [last - measured, last]))
    delays_ms = [(received[row] - at) * 1000 for row, at in committed.items()]
    elapsed_s = max(committed.values()) - min(committed.values())
    progress(f"{pipeline.label}: p99 {percentile(delays_ms, 99):.1f} ms")
    return Outcome(delays_ms, elapsed_s, used_s / rows * 1e6, broker_s / rows * 1e6, peak_mb)


def _warm_up_broker(lab: Lab, pipelines: Sequence[Pipeline], settling: int, measured: int) -> None:
    """Backlogs leave its code for small requests cold, and its compiler would take a whole core."""
    first, *others = pipelines
    earlier_us = _measure(lab, first, settling, measured).broker_cpu_us_a_row
    for pipeline in others:
        _measure(lab, pipeline, settling, measured)
    for _ in range(_MOST_WARM_UP_ROUNDS):
        latest_us = _measure(lab, first, settling, measured).broker_cpu_us_a_row
        if latest_us > earlier_us * _STILL_FALLING:
            return
        earlier_us = latest_us
    print("\nThe broker was still getting faster when its warm-up ended.", flush=True)


def latency(field: Field) -> list[Figure]:
    lab, effort = field.lab, field.effort
    measured = max(round(field.timed_s * RATE * _MARGIN), 2)
    sizes = effort.scaled(_SETTLING_ROWS), measured
    pipelines = field.pipelines([SINK, EXACT_SINK, WAL2JSON, DEBEZIUM], field.compressions[0])
    if not pipelines:
        return []

    progress("warming up for latency")
    if DEBEZIUM in pipelines and ONE_ROW.title not in field.leads:
        warm_up(lab, ONE_ROW.scaled(effort.scale), pipelines[DEBEZIUM], 0)
    _warm_up_broker(lab, list(pipelines.values()), *sizes)

    outcomes: dict[str, list[Outcome]] = {name: [] for name in pipelines}
    for name in [*pipelines] * effort.runs:
        outcomes[name].append(outcome := _measure(lab, pipelines[name], *sizes))
        field.note_timed_run(f"Latency: {pipelines[name].label}", outcome.elapsed_s)

    def delays_ms(name: str, rank: int) -> list[float]:
        return [percentile(outcome.delays_ms, rank) for outcome in outcomes[name]]

    def cpu_us(name: str) -> list[float]:
        return [outcome.cpu_us_a_row for outcome in outcomes[name]]

    print_table(
        f"From commit to receipt, at {RATE:,} transactions a second",
        [
            "Pipeline",
            "p50, ms",
            "p99, ms",
            "Commits/s",
            "CPU, µs a row",
            "Broker's CPU, µs a row",
            "Private memory, MB",
        ],
        (
            [
                pipelines[name].label,
                spread(delays_ms(name, 50), ".1f"),
                spread(delays_ms(name, 99), ".1f"),
                spread(((measured - 1) / outcome.elapsed_s for outcome in runs), ",.0f"),
                spread(cpu_us(name), ".0f"),
                spread((outcome.broker_cpu_us_a_row for outcome in runs), ".0f"),
                spread((outcome.private_mb for outcome in runs), ",.0f"),
            ]
            for name, runs in outcomes.items()
        ),
    )
    p99 = {pipelines[name].label: delays_ms(name, 99) for name in outcomes}
    field.panels.append(Panel("p99 latency", "ms; lower is better", p99))
    for name in outcomes.keys() & {SINK, EXACT_SINK}:
        field.note_memory(
            f"Latency: {pipelines[name].label}", [o.private_mb for o in outcomes[name]]
        )

    figures = []
    if {SINK, DEBEZIUM} <= outcomes.keys():
        figures += [
            Figure.median(
                f"CPU at {RATE:,} commits a second, against Debezium's",
                ratios(cpu_us(SINK), cpu_us(DEBEZIUM)),
                SHARE,
                at_most=0.2,
            ),
            Figure.median(
                "p99 at that rate, against Debezium's",
                ratios(delays_ms(SINK, 99), delays_ms(DEBEZIUM, 99)),
                SHARE,
                at_most=0.5,
            ),
        ]
    if {EXACT_SINK, DEBEZIUM} <= outcomes.keys():
        figures.append(
            Figure.median(
                "Exactly-once p99 at that rate, against Debezium's at-least-once",
                ratios(delays_ms(EXACT_SINK, 99), delays_ms(DEBEZIUM, 99)),
                "{:.2f} times",
                at_most=1,
            )
        )
    return figures
