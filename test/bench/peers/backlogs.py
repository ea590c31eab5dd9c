"""The sections that time a backlog or a snapshot."""

import statistics
from collections.abc import Callable, Sequence

from bench.lab import EXACTLY_ONCE
from bench.memory import FLAT
from bench.peers.chart import Panel
from bench.peers.field import Field
from bench.peers.pipelines import Pipeline
from bench.peers.race import DECODING, Race
from bench.peers.workloads import Inserts, PgbenchMix, WideInserts, Workload
from bench.report import Figure

_TIMES = "{:.1f} times"
_SHARE = "{:.0%}"

_BULK = "1,000-row transactions"
_BULK_TRANSACTIONS = 400


def _report(field: Field, race: Race) -> Race:
    race.print()
    rates = {label: [rate / 1000 for rate in race.rates(label)] for label in race.runs}
    field.panels.append(Panel(race.workload.title, "thousand rows a second", rates))
    return race


def _race(
    field: Field, workload: Callable[[int], Workload], size: int, pipelines: Sequence[Pipeline]
) -> Race:
    """Each kind of change has code of its own in Debezium, which half a backlog warms up."""
    Race(workload(field.effort.scaled(size // 2))).stream(field.lab, [field.debezium()], 1)
    race = Race(workload(field.effort.scaled(size)))
    race.stream(field.lab, pipelines, field.effort.runs, with_decoding=True)
    return _report(field, race)


def bulk(field: Field) -> list[Figure]:
    debezium, exact_debezium = field.debezium(), field.debezium(EXACTLY_ONCE)
    sink, exact, append = field.sink.label, field.exact_sink.label, field.append.label
    race = Race(Inserts(_BULK, field.effort.scaled(_BULK_TRANSACTIONS), 1000))
    pipelines = [
        field.append,
        field.sink,
        field.exact_sink,
        field.wal2json,
        debezium,
        exact_debezium,
    ]
    race.stream(field.lab, pipelines, field.effort.runs, with_decoding=True)
    _report(field, race)
    return [
        Figure(f"{_BULK}, against Debezium", race.ratio(sink, debezium.label), _TIMES, at_least=10),
        Figure(
            "The same, both exactly-once",
            race.ratio(exact, exact_debezium.label),
            _TIMES,
            at_least=10,
        ),
        Figure(
            f"{_BULK}, `append` against decoding alone",
            race.ratio(append, DECODING),
            _SHARE,
            at_least=0.5,
        ),
        Figure(
            f"{_BULK}, `append` against wal2json",
            race.ratio(append, field.wal2json.label),
            _TIMES,
            at_least=6,
        ),
        Figure("Exactly-once against at-least-once", race.ratio(exact, sink), _SHARE, at_least=0.9),
        Figure(
            "Memory against Debezium's",
            race.private_mb(sink) / race.private_mb(debezium.label),
            "{:.1%}",
            at_most=0.1,
        ),
        Figure("Private memory", race.private_mb(sink), "{:.0f} MB", at_most=64),
    ]


def single(field: Field) -> list[Figure]:
    title, debezium, sink = "One-row transactions", field.debezium(), field.sink.label
    pipelines = [field.append, field.sink, field.wal2json, debezium]
    race = _race(field, lambda n: Inserts(title, n, 1), 150_000, pipelines)
    return [
        Figure(f"{title}, against Debezium", race.ratio(sink, debezium.label), _TIMES, at_least=5),
        Figure(
            f"{title}, against decoding alone", race.ratio(sink, DECODING), _SHARE, at_least=0.6
        ),
        Figure(
            "The same, `append`", race.ratio(field.append.label, DECODING), _SHARE, at_least=0.6
        ),
    ]


def _against_debezium(field: Field, race: Race, target: float | None = None) -> list[Figure]:
    ratio = race.ratio(field.sink.label, field.debezium().label)
    return [Figure(f"{race.workload.title}, against Debezium", ratio, _TIMES, at_least=target)]


def mix(field: Field) -> list[Figure]:
    pipelines = [field.sink, field.wal2json, field.debezium()]
    race = _race(field, lambda n: PgbenchMix("pgbench's mix", n), 25_000, pipelines)
    return _against_debezium(field, race)


def wide(field: Field) -> list[Figure]:
    pipelines = [field.sink, field.wal2json, field.debezium()]
    race = _race(field, lambda n: WideInserts("Wide rows with jsonb", n, 100), 400, pipelines)
    return _against_debezium(field, race)


def snapshot(field: Field) -> list[Figure]:
    warm_up, race = (
        Race(Inserts("Snapshot", field.effort.scaled(size), 1000))
        for size in (_BULK_TRANSACTIONS // 2, _BULK_TRANSACTIONS)
    )
    warm_up.snapshot(field.lab, [field.debezium()], 1)
    race.snapshot(field.lab, [field.sink, field.debezium()], field.effort.runs)
    return _against_debezium(field, _report(field, race), 10)


def growth(field: Field) -> list[Figure]:
    label, transactions = field.append.label, field.effort.scaled(_BULK_TRANSACTIONS)
    few, many = (Race(Inserts(_BULK, transactions * n, 1000)) for n in (1, 10))
    # The larger goes first, and so warms up the broker if no other section has.
    for race in (many, few):
        race.stream(field.lab, [field.append], field.effort.runs)
        race.print()
    few_s, many_s = (
        statistics.median(r.elapsed_s for r in race.runs[label]) for race in (few, many)
    )
    memory = many.private_mb(label) / few.private_mb(label)
    return [
        Figure("Ten times the rows, time", many_s / few_s, _TIMES, at_most=11),
        Figure("Ten times the rows, memory", memory, _SHARE, at_most=FLAT),
    ]
