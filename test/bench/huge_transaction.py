"""Whether a larger transaction takes more memory, and arrives whole all the same."""

import shutil
import time
from dataclasses import dataclass

from bench import arrival
from bench.command import Effort
from bench.lab import EXACTLY_ONCE, PATIENCE_S, Lab, progress
from bench.memory import FLAT, MEMORY_HEADER, median_mb, memory_cells
from bench.report import Figure, print_table, spread
from bench.usage import PeakMemory, watch_memory

_TRANSACTION = """
    BEGIN;
    INSERT INTO t SELECT g, repeat('p', 100) FROM (SELECT generate_series(1, {rows})) s (g);
    SAVEPOINT s; DELETE FROM t; ROLLBACK TO s;
    COMMIT
"""

# The table, its index, the WAL, and the files that decoding spills to.
_DISK_BYTES_A_ROW = 900

_OPTIONS = {
    "delivery.guarantee": EXACTLY_ONCE,
    "compression.type": "lz4",
    # Short enough that the larger transaction has to be split.
    "transaction.timeout.ms": 20_000,
}


@dataclass(frozen=True)
class Outcome:
    peak: PeakMemory
    delivery_s: float
    kafka_transactions: int
    splits: int


def _send(lab: Lab, rows: int) -> Outcome:
    with lab.database() as db:
        db.sql("CREATE TABLE t (id int PRIMARY KEY, pad text)")
        sink = lab.start_sink(db, "huge", "t", _OPTIONS)
        progress(f"writing {rows:,} rows in one transaction")
        with watch_memory(sink) as peak:
            db.sql(_TRANSACTION.format(rows=rows))
            committed_at = time.monotonic()
            progress("committed")
            sink.flush(PATIENCE_S)
            delivery_s = time.monotonic() - committed_at
        progress(f"delivered in {peak.together_mb:.1f} MB; reading it back")
        arrival.check_rows(lab.kafka, sink.topic, rows)

        epochs = [epoch for epoch in sink.view("epochs") if epoch["outcome"] == "committed"]
        kafka_transactions = sum(epoch["records"] > 0 for epoch in epochs)
        splits = sum("was split" in entry["detail"] for entry in sink.view("history"))
        if splits < kafka_transactions - 1:
            raise RuntimeError(f"history notes {splits} splits for {kafka_transactions} epochs")
    return Outcome(peak, delivery_s, kafka_transactions, splits)


def huge_transaction(lab: Lab, effort: Effort) -> list[Figure]:
    few, many = effort.scaled(5_000_000), effort.scaled(50_000_000)
    if shutil.disk_usage(lab.directory).free < (needed := many * _DISK_BYTES_A_ROW):
        raise SystemExit(f"{lab.directory} needs {needed / 1e9:.0f} GB free; set TMPDIR or --scale")

    outcomes = {rows: [_send(lab, rows) for _ in range(effort.runs)] for rows in (few, many)}
    peaks = {rows: [outcome.peak for outcome in outcomes[rows]] for rows in outcomes}
    print_table(
        "One transaction, exactly-once",
        ["Rows", *MEMORY_HEADER, "Commit to delivery, s", "Kafka transactions", "Splits noted"],
        (
            [
                f"{rows:,}",
                *memory_cells(peaks[rows]),
                spread((outcome.delivery_s for outcome in runs), ".0f"),
                spread((outcome.kafka_transactions for outcome in runs), ".0f"),
                spread((outcome.splits for outcome in runs), ".0f"),
            ]
            for rows, runs in outcomes.items()
        ),
    )
    growth = median_mb(peaks[many]) / median_mb(peaks[few])
    return [
        Figure(f"Memory, {many:,} rows at once against {few:,}", growth, "{:.0%}", at_most=FLAT)
    ]
