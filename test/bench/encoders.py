"""Our encoders beside jansson and avro-c, on the standard row, by CPU time."""

import statistics

from bench.command import Effort
from bench.lab import Lab, progress
from bench.report import Figure, print_table, spread
from rig import processes
from rig.paths import ROOT

_ROUNDS = 1000

# Each of ours, the library that it is held against, and by how many times it must be faster.
_TARGETS = [("JSON", "jansson", 10), ("Avro", "avro-c", 5)]


def _measure(program: str, rounds: int) -> dict[str, float]:
    """Each encoder's nanoseconds for a row."""
    lines = (line.rsplit(maxsplit=1) for line in processes.run([program, str(rounds)]).splitlines())
    return {name: float(row_ns) for name, row_ns in lines}


def encoders(_: Lab, effort: Effort) -> list[Figure]:
    progress("encoding the standard row")
    build = [ROOT / "tools" / "build.sh", "--silent", "encoders-benchmark"]
    program = processes.run([str(word) for word in build]).strip()
    runs = [_measure(program, effort.scaled(_ROUNDS)) for _ in range(effort.runs)]
    print_table(
        "Encoding the standard row, or a wide one",
        ["Encoder", "CPU time for a row, ns", "Rows/s"],
        (
            [
                name,
                spread((r[name] for r in runs), ",.0f"),
                spread((1e9 / r[name] for r in runs), ",.0f"),
            ]
            for name in runs[0]
        ),
    )
    return [
        Figure(
            f"{ours} encoder against {library}",
            statistics.median(run[library] / run[ours] for run in runs),
            "{:.1f} times",
            at_least=times,
        )
        for ours, library, times in _TARGETS
    ]
