"""Pipelines take turns at one backlog, which each reads from the same start."""

import math
from collections.abc import Sequence

from bench.backlog import Backlog
from bench.contestants import DecodingAlone
from bench.lab import Lab, progress
from bench.peers.drain import Run, drain
from bench.peers.pipelines import Pipeline, Turn
from bench.peers.workloads import ExistingRows, Workload
from bench.report import print_table, spread
from rig import Database

DECODING_LABEL = "Decoding alone"

_DECODING_SLOT = "alone"

# Decoding alone cannot be stopped at a time, so it reads this share of the backlog over and over.
_DECODED_SHARE = 0.2


class Race:
    """Taking turns lets a change in the machine's speed fall on all the pipelines.

    Each is stopped once it has been timed for `timed_s`. With None, each sends the whole backlog,
    which is then read back. `runs` has the results by label.

    The race ends after its first round if a pipeline's rate was above `give_up_above`.
    """

    def __init__(
        self,
        lab: Lab,
        workload: Workload,
        pipelines: Sequence[Pipeline],
        timed_s: float | None,
        *,
        rounds: int = 1,
        with_decoding: bool = False,
        give_up_above: float = math.inf,
    ) -> None:
        self.workload = workload
        self.runs: dict[str, list[Run]] = {}
        is_snapshot = isinstance(workload, ExistingRows)

        progress(f"writing {workload.rows:,} rows: {workload.title}")
        with lab.database() as db:
            workload.create(db)
            turns = [
                (pipeline, Turn(lab, db, workload, f"turn_{n}", is_snapshot))
                for n, pipeline in enumerate([*pipelines] * rounds)
            ]
            for pipeline, turn in [] if is_snapshot else turns:
                pipeline.prepare(turn)
            if with_decoding:
                DecodingAlone().prepare(lab, db, _DECODING_SLOT)
            workload.write(db)
            db.sql("CHECKPOINT")
            end_lsn = db.value("SELECT pg_current_wal_flush_lsn()::text")

            for n in range(rounds):
                if with_decoding:
                    self._record(DECODING_LABEL, _decode(lab, db, end_lsn, timed_s or 0))
                for pipeline, turn in turns[n * len(pipelines) : (n + 1) * len(pipelines)]:
                    if is_snapshot:
                        pipeline.prepare(turn)
                    self._record(pipeline.label, drain(pipeline, turn, end_lsn, timed_s))
                if n == 0 and self.best_rate() > give_up_above:
                    break

    def _record(self, label: str, run: Run) -> None:
        self.runs.setdefault(label, []).append(run)
        progress(f"{label}: {run.rate:,.0f} rows/s for {run.elapsed_s:.1f} s")

    def best_rate(self) -> float:
        """Of any pipeline. Decoding alone is none, and cannot run out of backlog."""
        labels = self.runs.keys() - {DECODING_LABEL}
        return max((rate for label in labels for rate in self.rates(label)), default=0)

    def rates(self, label: str) -> list[float]:
        return [run.rate for run in self.runs[label]]

    def cpu_us_a_row(self, label: str) -> list[float]:
        return [run.cpu_s / run.rows * 1e6 for run in self.runs[label]]

    def print(self) -> None:
        print_table(
            f"{self.workload.title}: a backlog of {self.workload.rows:,} rows",
            [
                "Pipeline",
                "Thousand rows/s",
                "CPU, µs a row",
                "Broker's CPU, µs a row",
                "Bytes a row in Kafka",
                "Private memory, MB",
                "Start-up, s",
                "Timed, s",
            ],
            (
                [
                    label,
                    spread((run.rate / 1000 for run in runs), ",.1f"),
                    spread(self.cpu_us_a_row(label), ".2f"),
                    spread((r.broker_cpu_s and r.broker_cpu_s / r.rows * 1e6 for r in runs), ".2f"),
                    spread((run.stored_bytes_a_row for run in runs), ",.0f"),
                    spread((run.private_mb for run in runs), ",.0f"),
                    spread((run.startup_s for run in runs), ".2f"),
                    spread((run.elapsed_s for run in runs), ".1f"),
                ]
                for label, runs in self.runs.items()
            ),
        )


def _decode(lab: Lab, db: Database, end_lsn: str, timed_s: float) -> Run:
    part_lsn = db.value(
        """SELECT (start + round((%s::pg_lsn - start) * %s::numeric))::text
           FROM pg_replication_slots, LATERAL (SELECT confirmed_flush_lsn AS start) AS slot
           WHERE slot_name = %s""",
        [end_lsn, _DECODED_SHARE, _DECODING_SLOT],
    )
    rows, elapsed_s, used_s = 0, 0.0, 0.0
    while elapsed_s <= timed_s:
        once = DecodingAlone().drain(Backlog(lab, db, 0, part_lsn), _DECODING_SLOT)
        rows += db.value("SELECT null_plugin_changes()")
        elapsed_s += once.elapsed_s
        used_s += once.cpu_s
    return Run(rows, elapsed_s, used_s)
