"""The sections that time a backlog or a snapshot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.peers import workloads
from bench.peers.chart import Panel
from bench.peers.field import (
    APPEND,
    CONTESTANTS,
    DEBEZIUM,
    DECODING,
    EXACT_DEBEZIUM,
    EXACT_SINK,
    OURS,
    SINK,
    WAL2JSON,
    Field,
)
from bench.peers.race import DECODING_LABEL, Race
from bench.peers.rehearsal import rehearse_and_race
from bench.report import SHARE, TIMES, Figure, ratios


@dataclass(frozen=True)
class _Comparison:
    """A line of the summary for each compression, if both contestants take part."""

    title: str
    contestant: str
    reference: str
    template: str = TIMES
    at_least: float | None = None
    at_most: float | None = None
    measure: Callable[[Race, str], Sequence[float]] = Race.rates


def _against_debezium(at_least: float | None) -> _Comparison:
    return _Comparison("against Debezium", SINK, DEBEZIUM, at_least=at_least)


def _section(
    field: Field, workload: workloads.Workload, comparisons: Sequence[_Comparison]
) -> list[Figure]:
    wanted = {name for each in comparisons for name in (each.contestant, each.reference)}
    names = [name for name in CONTESTANTS if name in wanted and name in field.contestants]
    if not names:
        return []
    entries = {codec: field.pipelines(names, codec) for codec in field.compressions}
    pipelines = [pipeline for by_name in entries.values() for pipeline in by_name.values()]

    race = rehearse_and_race(
        field.lab,
        workload.scaled(field.effort.scale),
        pipelines,
        field.timed_s,
        rounds=field.effort.runs,
        with_decoding=DECODING in names,
    )
    race.print()
    rates = {label: [rate / 1000 for rate in race.rates(label)] for label in race.runs}
    field.panels.append(Panel(workload.title, "thousand rows a second", rates))
    for label, runs in race.runs.items():
        for run in runs:
            field.note_timed_run(f"{workload.title}: {label}", run.elapsed_s)

    figures = []
    for compression, by_name in entries.items():
        labels = {DECODING: DECODING_LABEL} | {name: p.label for name, p in by_name.items()}
        for label in (labels[name] for name in names if name in OURS):
            peaks_mb = [run.private_mb or 0 for run in race.runs[label]]
            field.note_memory(f"{workload.title}: {label}", peaks_mb)
        if {SINK, DEBEZIUM} <= set(names):
            lead = ratios(race.rates(labels[SINK]), race.rates(labels[DEBEZIUM]))
            field.leads.setdefault(workload.title, {})[compression] = lead
        figures += [
            Figure.median(
                f"{workload.title}, compression {compression}: {each.title}",
                ratios(*(each.measure(race, labels[n]) for n in (each.contestant, each.reference))),
                each.template,
                at_least=each.at_least,
                at_most=each.at_most,
            )
            for each in comparisons
            if {each.contestant, each.reference} <= set(names)
        ]
    return figures


def bulk(field: Field) -> list[Figure]:
    comparisons = [
        _against_debezium(10),
        _Comparison("against Debezium, both exactly-once", EXACT_SINK, EXACT_DEBEZIUM, at_least=10),
        _Comparison(
            "CPU for a row, against Debezium's",
            SINK,
            DEBEZIUM,
            SHARE,
            at_most=1 / 20,
            measure=Race.cpu_us_a_row,
        ),
        _Comparison("`append` against decoding alone", APPEND, DECODING, SHARE, at_least=0.5),
        _Comparison("`append` against wal2json", APPEND, WAL2JSON),
    ]
    return _section(field, workloads.BULK, comparisons)


def single(field: Field) -> list[Figure]:
    decoding = _Comparison("against decoding alone", SINK, DECODING, SHARE)
    return _section(field, workloads.ONE_ROW, [_against_debezium(7), decoding])


def mix(field: Field) -> list[Figure]:
    return _section(field, workloads.MIX, [_against_debezium(None)])


def wide(field: Field) -> list[Figure]:
    return _section(field, workloads.WIDE, [_against_debezium(7)])


def snapshot(field: Field) -> list[Figure]:
    return _section(field, workloads.SNAPSHOT, [_against_debezium(7)])
