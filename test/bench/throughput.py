"""How fast each contestant drains the same backlog."""

import statistics
from collections.abc import Mapping

from bench.backlog import Contestant, Drain, build_backlog
from bench.command import Effort
from bench.contestants import DecodingAlone, KafkaSink, Wal2jsonKcat
from bench.lab import AT_LEAST_ONCE, EXACTLY_ONCE, Lab, progress
from bench.report import Figure, print_table, spread

DECODING = "Decoding alone"
PLAIN = f"kafka_sink, {AT_LEAST_ONCE}"
TRANSACTIONAL = f"kafka_sink, {EXACTLY_ONCE}"
WAL2JSON = "wal2json with kcat"

CONTESTANTS: Mapping[str, Contestant] = {
    DECODING: DecodingAlone(),
    PLAIN: KafkaSink(AT_LEAST_ONCE),
    TRANSACTIONAL: KafkaSink(EXACTLY_ONCE),
    WAL2JSON: Wal2jsonKcat(),
}


class Race:
    """Contestants take turns, so that a change in the machine's speed falls on all of them."""

    def __init__(self, lab: Lab, runs: int, rows: int, rows_per_commit: int) -> None:
        # The first two turns only warm up the broker's compiler.
        turns = [PLAIN, TRANSACTIONAL, *(label for _ in range(runs) for label in CONTESTANTS)]
        labels = {f"turn_{n}": label for n, label in enumerate(turns)}
        entries = {name: CONTESTANTS[label] for name, label in labels.items()}
        drains: dict[str, list[Drain]] = {label: [] for label in CONTESTANTS}

        with build_backlog(lab, entries, rows, rows_per_commit) as backlog:
            for name, label in labels.items():
                drains[label].append(entries[name].drain(backlog, name))
                progress(f"{label}: {backlog.rows / drains[label][-1].elapsed_s:,.0f} rows/s")
        self.rows = backlog.rows
        self.drains = {label: all_drains[-runs:] for label, all_drains in drains.items()}

    def rate(self, label: str) -> float:
        return statistics.median(self.rows / drain.elapsed_s for drain in self.drains[label])

    def ratio(self, label: str, reference: str) -> float:
        return self.rate(label) / self.rate(reference)

    def commit_ms(self) -> float:
        return statistics.median(drain.commit_ms or 0 for drain in self.drains[TRANSACTIONAL])

    def print(self, title: str) -> None:
        header = ["Pipeline", "Thousand rows/s", "CPU, ns a row", "Broker's CPU, ns a row"]
        print_table(
            f"{self.rows:,} rows in {title}",
            [*header, "Start-up, s"],
            (self._cells(label) for label in CONTESTANTS),
        )

    def _cells(self, label: str) -> list[str]:
        drains, ns_a_row = self.drains[label], 1e9 / self.rows
        return [
            label,
            spread((self.rows / drain.elapsed_s / 1000 for drain in drains), ",.0f"),
            spread((drain.cpu_s * ns_a_row for drain in drains), ",.0f"),
            spread((d.broker_cpu_s and d.broker_cpu_s * ns_a_row for d in drains), ",.0f"),
            spread((drain.startup_s for drain in drains), ".2f"),
        ]


def bulk(lab: Lab, effort: Effort) -> list[Figure]:
    race = Race(lab, effort.runs, effort.scaled(3_000_000), 1000)
    kind = "1,000-row transactions"
    race.print(kind)
    return [
        Figure(kind, race.rate(PLAIN), "{:,.0f} rows/s", at_least=300_000),
        Figure(
            f"{kind}, against wal2json", race.ratio(PLAIN, WAL2JSON), "{:.1f} times", at_least=3
        ),
        Figure(f"{kind}, against decoding alone", race.ratio(PLAIN, DECODING), "{:.0%}"),
        Figure(
            f"{kind}, exactly-once against at-least-once",
            race.ratio(TRANSACTIONAL, PLAIN),
            "{:.0%}",
            at_least=0.8,
        ),
        Figure(f"{kind}, median Kafka commit", race.commit_ms(), "{:.0f} ms", at_most=50),
    ]


def single(lab: Lab, effort: Effort) -> list[Figure]:
    race = Race(lab, effort.runs, effort.scaled(600_000), 1)
    kind = "one-row transactions"
    race.print(kind)
    kind = kind.capitalize()
    return [
        Figure(kind, race.rate(PLAIN), "{:,.0f} rows/s"),
        Figure(f"{kind}, against wal2json", race.ratio(PLAIN, WAL2JSON), "{:.1f} times"),
        Figure(f"{kind}, against decoding alone", race.ratio(PLAIN, DECODING), "{:.0%}"),
        Figure(
            f"{kind}, exactly-once against at-least-once",
            race.ratio(TRANSACTIONAL, PLAIN),
            "{:.0%}",
            at_least=0.8,
        ),
        Figure(f"{kind}, median Kafka commit", race.commit_ms(), "{:.0f} ms", at_most=50),
    ]
