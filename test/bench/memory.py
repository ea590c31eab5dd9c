"""Whether a longer backlog takes more memory."""

import statistics
from collections.abc import Mapping, Sequence

from bench import arrival
from bench.backlog import build_backlog
from bench.command import Effort
from bench.contestants import KafkaSink
from bench.lab import AT_LEAST_ONCE, PATIENCE_S, Lab, progress
from bench.report import Figure, print_table, spread
from bench.usage import PeakMemory, watch_memory

LIMIT_MB = 100
FLAT = 1.1

MEMORY_HEADER = ("Worker, MB", "Writer, MB", "Together, MB")


def memory_cells(peaks: Sequence[PeakMemory]) -> list[str]:
    return [
        spread((peak.worker_mb for peak in peaks), ".1f"),
        spread((peak.writer_mb for peak in peaks), ".1f"),
        spread((peak.together_mb for peak in peaks), ".1f"),
    ]


def median_mb(peaks: Sequence[PeakMemory]) -> float:
    return statistics.median(peak.together_mb for peak in peaks)


def _measure(lab: Lab, runs: int, rows: int) -> list[PeakMemory]:
    entries = {f"turn_{n}": KafkaSink(AT_LEAST_ONCE) for n in range(runs)}
    peaks = []
    with build_backlog(lab, entries, rows, 1000) as backlog:
        for name in entries:
            sink = backlog.db.sink(name)
            with watch_memory(sink) as peak:
                sink.resume()
                sink.flush(PATIENCE_S)
            progress(f"{peak.together_mb:.1f} MB")
            peaks.append(peak)
            arrival.check_rows(lab.kafka, sink.topic, backlog.rows)
            sink.drop()
            lab.kafka.delete_topics(backlog.db.topic(name))
    return peaks


def memory(lab: Lab, effort: Effort) -> list[Figure]:
    few, many = effort.scaled(1_000_000), effort.scaled(10_000_000)
    peaks: Mapping[int, list[PeakMemory]] = {
        rows: _measure(lab, effort.runs, rows) for rows in (few, many)
    }
    print_table(
        "Peak private memory while draining",
        ["Rows", *MEMORY_HEADER],
        ([f"{rows:,}", *memory_cells(peaks[rows])] for rows in peaks),
    )
    growth = median_mb(peaks[many]) / median_mb(peaks[few])
    return [
        Figure(f"Memory for {many:,} rows", median_mb(peaks[many]), "{:.0f} MB", at_most=LIMIT_MB),
        Figure(f"The same, against {few:,} rows", growth, "{:.0%}", at_most=FLAT),
    ]
