"""What the sections of one run share: the contestants, and the results that span sections."""

import statistics
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack

from bench.command import Effort
from bench.lab import AT_LEAST_ONCE, EXACTLY_ONCE, Lab, progress
from bench.peers import tuning
from bench.peers.chart import Panel
from bench.peers.pipelines import DebeziumPipeline, Pipeline, SinkPipeline, Wal2jsonPipeline
from bench.report import TIMES, Figure
from rig import Connect

# The contestants, by their names on the command line.
APPEND = "append"
SINK = "sink"
EXACT_SINK = "sink-exact"
DECODING = "decoding"
WAL2JSON = "wal2json"
DEBEZIUM = "debezium"
EXACT_DEBEZIUM = "debezium-exact"

OURS = (APPEND, SINK, EXACT_SINK)
CONTESTANTS = (*OURS, DECODING, WAL2JSON, DEBEZIUM, EXACT_DEBEZIUM)

_TIMED_S = 10
_MEMORY_LIMIT_MB = 64


class Field:
    def __init__(
        self,
        lab: Lab,
        effort: Effort,
        contestants: Collection[str],
        compressions: Sequence[str],
        cleanup: ExitStack,
    ) -> None:
        self.lab = lab
        self.effort = effort
        self.contestants = contestants
        self.compressions = compressions
        self.timed_s = _TIMED_S * effort.scale
        self.panels: list[Panel] = []
        # The sink's rate against Debezium's in each round, by workload and then by compression.
        self.leads: dict[str, dict[str, Sequence[float]]] = {}
        self._timed_runs: list[tuple[float, str]] = []
        self._memory_mb: dict[str, Sequence[float]] = {}
        self._cleanup = cleanup
        self._workers: dict[str, Connect] = {}

    def pipelines(self, names: Iterable[str], compression: str) -> dict[str, Pipeline]:
        """Those of `names` that take part in this run."""
        chosen = [name for name in names if name in self.contestants and name != DECODING]
        return {name: self._pipeline(name, compression) for name in chosen}

    def _pipeline(self, name: str, compression: str) -> Pipeline:
        guarantee = EXACTLY_ONCE if name in (EXACT_SINK, EXACT_DEBEZIUM) else AT_LEAST_ONCE
        if name in OURS:
            return SinkPipeline("append" if name == APPEND else "debezium", guarantee, compression)
        if name == WAL2JSON:
            return Wal2jsonPipeline(compression)
        if guarantee not in self._workers:
            self._workers[guarantee] = self._start_worker(guarantee)
        return DebeziumPipeline(self._workers[guarantee], guarantee, compression)

    def _start_worker(self, guarantee: str) -> Connect:
        """Exactly-once is a setting of a whole worker."""
        progress(f"starting Kafka Connect for {guarantee}")
        is_exact = guarantee == EXACTLY_ONCE
        worker = Connect(
            self.lab.directory / f"connect-{guarantee}",
            self.lab.kafka,
            tuning.WORKER | tuning.EXACTLY_ONCE_WORKER if is_exact else tuning.WORKER,
            distributed=is_exact,
            heap_mb=tuning.HEAP_MB,
            jvm_options=tuning.JVM_OPTIONS,
        )
        self._cleanup.enter_context(worker).start()
        worker.wait_until_ready()
        return worker

    def note_timed_run(self, what: str, elapsed_s: float) -> None:
        self._timed_runs.append((elapsed_s, what))

    def note_memory(self, what: str, peaks_mb: Sequence[float]) -> None:
        """A sink's peak in each round."""
        self._memory_mb[what] = peaks_mb

    def short_runs(self) -> list[str]:
        return [f"{what}: {s:.1f} s" for s, what in self._timed_runs if s < self.timed_s]

    def overall_figures(self) -> list[Figure]:
        figures = []
        if self._memory_mb:
            what, peaks = max(self._memory_mb.items(), key=lambda item: statistics.median(item[1]))
            title = f"Private memory, the highest ({what})"
            figures.append(Figure.median(title, peaks, "{:.0f} MB", at_most=_MEMORY_LIMIT_MB))
        for compression in self.compressions if self.leads else ():
            leads = sorted(
                (statistics.median(runs[compression]), workload, runs[compression])
                for workload, runs in self.leads.items()
            )
            for end, (_, workload, runs) in [("Lowest", leads[0]), ("Highest", leads[-1])]:
                title = f"{end} ratio to Debezium, compression {compression} ({workload})"
                figures.append(Figure.median(title, runs, TIMES))
        if self._timed_runs:
            shortest_s, what = min(self._timed_runs)
            title = f"Shortest timed run ({what})"
            figures.append(Figure(title, shortest_s, "{:.1f} s", at_least=self.timed_s))
        return figures
