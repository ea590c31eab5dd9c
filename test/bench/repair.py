"""Whether repairing ten rows of a larger table costs no more than reading it."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from psycopg import Connection
from psycopg.rows import TupleRow

from bench.command import Effort
from bench.lab import PATIENCE_S, Lab, progress
from bench.memory import FLAT, MEMORY_HEADER, median_mb, memory_cells
from bench.report import Figure, print_table, spread
from bench.tables import ABOUT_TENFOLD
from bench.usage import PeakMemory, children_of, private_mb, sampling
from rig import Database

_CHANGED_ROWS = 10
_REPAIR_WORKER = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'kafka_sink repair'"


@dataclass(frozen=True)
class Outcome:
    elapsed_s: float
    messages: int
    peak: PeakMemory


@contextmanager
def _watch_repair_memory(db: Database) -> Iterator[PeakMemory]:
    """Sample the repair worker, and the writer that it starts, during a `with` block."""
    peak = PeakMemory()
    pids: list[int] = []

    def sample(connection: Connection[TupleRow]) -> None:
        if not any(map(private_mb, pids)):
            pids[:] = [pid for (pid,) in connection.execute(_REPAIR_WORKER)]
        for pid in pids:
            peak.note(private_mb(pid), sum(map(private_mb, children_of(pid))))

    with sampling(db, sample):
        yield peak


def _measure(lab: Lab, runs: int, rows: int) -> list[Outcome]:
    outcomes = []
    with lab.database() as db:
        db.sql(f"""
            CREATE TABLE t (id bigint PRIMARY KEY, version int DEFAULT 0, note text);
            INSERT INTO t (id, note) SELECT g, md5(g::text) FROM generate_series(1, {rows}) g
        """)
        sink = db.create_sink("t", {"envelope": "upsert", "topic.partitions": 1})
        sink.flush(PATIENCE_S)
        for _ in range(runs):
            # The rewrite is kept out of the time: the repair waits until the option allows it.
            sink.alter({"repair": "manual"})
            changed = f"id % {rows // _CHANGED_ROWS} = 0"
            db.sql(f"ALTER TABLE t ALTER version TYPE int USING version + ({changed})::int")
            db.sql("CHECKPOINT")
            sink.flush(PATIENCE_S)
            before = lab.kafka.end_offsets(sink.topic)[0]
            with _watch_repair_memory(db) as peak:
                started_at = time.monotonic()
                sink.alter({"repair": "auto"})
                sink.flush(PATIENCE_S)
                elapsed_s = time.monotonic() - started_at
            messages = lab.kafka.end_offsets(sink.topic)[0] - before
            progress(f"{messages} messages in {elapsed_s:.1f} s and {peak.together_mb:.1f} MB")
            outcomes.append(Outcome(elapsed_s, messages, peak))
        if (found := sink.verify()) != [(0, 0, 0)]:
            raise AssertionError(f"after the repair, verify finds {found}")
    return outcomes


def repair(lab: Lab, effort: Effort) -> list[Figure]:
    few, many = effort.scaled(1_000_000), effort.scaled(10_000_000)
    outcomes = {rows: _measure(lab, effort.runs, rows) for rows in (few, many)}
    times = {rows: [outcome.elapsed_s for outcome in outcomes[rows]] for rows in outcomes}
    sent = {rows: [outcome.messages for outcome in outcomes[rows]] for rows in outcomes}
    peaks = {rows: [outcome.peak for outcome in outcomes[rows]] for rows in outcomes}
    print_table(
        f"Repairing {_CHANGED_ROWS} changed rows",
        ["Rows", "Messages", "Time, s", *MEMORY_HEADER],
        (
            [f"{n:,}", spread(sent[n], ".0f"), spread(times[n], ".1f"), *memory_cells(peaks[n])]
            for n in outcomes
        ),
    )
    slowdown = statistics.median(times[many]) / statistics.median(times[few])
    growth = median_mb(peaks[many]) / median_mb(peaks[few])
    return [
        Figure(
            f"Messages to repair {_CHANGED_ROWS} rows of {many:,}",
            max(sent[many]),
            "{:.0f}",
            at_most=_CHANGED_ROWS,
        ),
        Figure(f"Its time, against {few:,} rows", slowdown, "{:.1f} times", at_most=ABOUT_TENFOLD),
        Figure(f"Its memory, against {few:,} rows", growth, "{:.0%}", at_most=FLAT),
    ]
