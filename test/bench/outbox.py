"""What an emit() costs its caller, and what dead letters cost the sink."""

import statistics
import time

from bench import arrival
from bench.command import Effort
from bench.lab import EXACTLY_ONCE, PATIENCE_S, Lab, progress
from bench.memory import FLAT, MEMORY_HEADER, median_mb, memory_cells
from bench.report import Figure, print_table, spread
from bench.usage import PeakMemory, watch_memory
from rig import Database, Sink

_PAYLOAD = "repeat('x', 180)"
_CALLS_PER_COMMIT = 1000

# A row is bad if its timestamp is negative.
_TABLE = "CREATE TABLE t (id int, at bigint, pad text)"
_INSERT = """INSERT INTO t SELECT g, CASE WHEN g %% %(every)s = 0 THEN -1 END, repeat('p', 100)
             FROM generate_series(%(first)s::int, %(last)s) g"""
_ROWS_PER_LETTER = 2000


def _us_per_call(db: Database, statement: str, calls: int) -> float:
    loop = f"""DO $$ BEGIN FOR i IN 1..{calls} LOOP {statement};
               IF i % {_CALLS_PER_COMMIT} = 0 THEN COMMIT; END IF; END LOOP; END $$"""
    started_at = time.monotonic()
    db.sql(loop)
    return (time.monotonic() - started_at) / calls * 1e6


def emit(lab: Lab, effort: Effort) -> list[Figure]:
    calls = effort.scaled(50_000)
    with lab.database() as db:
        db.sql("CREATE TABLE outbox (id bigserial PRIMARY KEY, key text, value text)")
        sink = lab.start_sink(db, "events", "outbox", {"value.column": "value"})
        statements = {
            "emit()": f"PERFORM kafka_sink.emit('events', '{sink.topic}', {_PAYLOAD}, i::text)",
            "An insert into an outbox": f"INSERT INTO outbox VALUES (DEFAULT, i, {_PAYLOAD})",
        }
        costs: dict[str, list[float]] = {label: [] for label in statements}
        for _ in range(effort.runs):
            for label, statement in statements.items():
                costs[label].append(_us_per_call(db, statement, calls))
                sink.flush(PATIENCE_S)
        if (sent := arrival.count_messages(lab.kafka, sink.topic)) != 2 * effort.runs * calls:
            raise RuntimeError(f"{sent} messages arrived")
    print_table(
        "Publishing 180 bytes, with the sink running",
        ["By", "µs a call"],
        ([label, spread(values, ".1f")] for label, values in costs.items()),
    )
    return [Figure("One emit()", statistics.median(costs["emit()"]), "{:.1f} µs")]


def _start_sink(lab: Lab, db: Database) -> Sink:
    db.sql(_TABLE)
    lab.create_topic(db.topic("dlq"))
    options = {"timestamp.column": "at", "dlq.topic": db.topic("dlq")}
    return lab.start_sink(db, "t", "t", options | {"delivery.guarantee": EXACTLY_ONCE})


def _check(lab: Lab, db: Database, sink: Sink, rows: int, letters: int) -> None:
    found = (
        arrival.count_messages(lab.kafka, sink.topic),
        arrival.count_messages(lab.kafka, db.topic("dlq")),
        db.value("SELECT count(*) FROM kafka_sink.dead_letters"),
    )
    if found != (rows - letters, letters, letters):
        raise RuntimeError(f"rows, letters sent and letters stored are {found}")


def _drain_s(lab: Lab, rows: int, every: int) -> float:
    with lab.database() as db:
        sink = _start_sink(lab, db)
        sink.pause()
        sink.wait_until(state="paused")
        for first in range(1, rows, 1000):
            db.sql(_INSERT, {"every": every, "first": first, "last": min(first + 999, rows)})
        started_at = time.monotonic()
        sink.resume()
        sink.flush(PATIENCE_S)
        elapsed_s = time.monotonic() - started_at
        _check(lab, db, sink, rows, rows // every)
    return elapsed_s


def dead_letters(lab: Lab, effort: Effort) -> list[Figure]:
    rows = max(effort.scaled(200), 1) * _ROWS_PER_LETTER
    letters = rows // _ROWS_PER_LETTER
    pairs = [
        (_drain_s(lab, rows, rows + 1), _drain_s(lab, rows, _ROWS_PER_LETTER))
        for _ in range(effort.runs)
    ]
    clean, spoilt = zip(*pairs, strict=True)
    print_table(
        f"Draining {rows:,} rows, exactly-once",
        ["Dead letters", "Seconds"],
        [["0", spread(clean, ".2f")], [f"{letters:,}", spread(spoilt, ".2f")]],
    )
    added_ms = (statistics.median(spoilt) - statistics.median(clean)) / letters * 1000
    return [Figure("A dead letter adds to a drain", added_ms, "{:.1f} ms", at_most=10)]


def _peak_for_bad_rows(lab: Lab, rows: int) -> PeakMemory:
    with lab.database() as db:
        sink = _start_sink(lab, db)
        progress(f"writing {rows:,} bad rows in one transaction")
        with watch_memory(sink) as peak:
            db.sql(_INSERT, {"every": 1, "first": 1, "last": rows})
            sink.flush(PATIENCE_S)
        _check(lab, db, sink, rows, rows)
    return peak


def bad_transaction(lab: Lab, effort: Effort) -> list[Figure]:
    few, many = effort.scaled(100_000), effort.scaled(1_000_000)
    peaks = {n: [_peak_for_bad_rows(lab, n) for _ in range(effort.runs)] for n in (few, many)}
    print_table(
        "One transaction of bad rows",
        ["Rows", *MEMORY_HEADER],
        ([f"{rows:,}", *memory_cells(runs)] for rows, runs in peaks.items()),
    )
    growth = median_mb(peaks[many]) / median_mb(peaks[few])
    return [Figure(f"Memory, {many:,} bad rows against {few:,}", growth, "{:.0%}", at_most=FLAT)]
