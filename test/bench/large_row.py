"""How much memory one large row takes, when it is sent, set aside, or past the limit."""

from dataclasses import dataclass, field

from bench.command import Effort
from bench.lab import PATIENCE_S, Lab, progress
from bench.memory import MEMORY_HEADER, median_mb, memory_cells
from bench.report import Figure, print_table
from bench.usage import PeakMemory, watch_memory

ROW_MB = 50
SMALL_MULTIPLE = 10

# PostgreSQL stores the first as it is, and compresses the second.
_NOISE = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, {bytes} / 32) g)"
_REPEATS = "repeat('x', {bytes})"
_TAKES_IT: dict[str, object] = {"topic.config.max.message.bytes": 100_000_000}


@dataclass(frozen=True)
class Case:
    column_type: str
    value: str
    options: dict[str, object] = field(default_factory=dict)
    row_mb: int = ROW_MB


CASES = {
    "text, sent": Case("text", _NOISE, _TAKES_IT),
    "text, sent as debezium": Case("text", _NOISE, _TAKES_IT | {"envelope": "debezium"}),
    "bytea, sent": Case("bytea", f"{_NOISE}::bytea", _TAKES_IT),
    "jsonb, sent": Case("jsonb", f"to_jsonb({_NOISE})", _TAKES_IT),
    "text, a dead letter": Case("text", _NOISE),
    "bytea, a dead letter": Case("bytea", f"{_NOISE}::bytea"),
    "text that compresses, past the limit": Case("text", _REPEATS, row_mb=500),
    "text, past the limit": Case("text", _NOISE, row_mb=200),
}


def _measure(lab: Lab, case: Case, row_bytes: int) -> PeakMemory:
    with lab.database() as db:
        db.sql(f"CREATE TABLE t (id int PRIMARY KEY, body {case.column_type})")
        options = {"topic.partitions": 1, "on.error": "dead-letter", **case.options}
        sink = db.create_sink("t", options)
        sink.flush()
        with watch_memory(sink) as peak:
            db.sql(f"INSERT INTO t VALUES (1, {case.value.format(bytes=row_bytes)})")
            sink.flush(PATIENCE_S)
        letters = db.value("SELECT count(*) FROM kafka_sink.dead_letters")
        assert letters == (0 if case.options else 1)
        assert sum(lab.kafka.end_offsets(sink.topic).values()) == 1 - letters
    progress(f"{case}: {peak}")
    return peak


def large_row(lab: Lab, effort: Effort) -> list[Figure]:
    peaks = {
        name: [_measure(lab, case, effort.scaled(case.row_mb << 20)) for _ in range(effort.runs)]
        for name, case in CASES.items()
    }
    print_table(
        "Peak private memory for one row",
        ["Row", "Its size, MB", *MEMORY_HEADER],
        (
            [name, f"{CASES[name].row_mb * effort.scale:g}", *memory_cells(peaks[name])]
            for name in peaks
        ),
    )
    most_mb = max(median_mb(peaks[name]) for name in peaks if CASES[name].row_mb == ROW_MB)
    multiple = most_mb / (ROW_MB * effort.scale)
    return [Figure("Memory for a large row", multiple, "{:.1f} times", at_most=SMALL_MULTIPLE)]
