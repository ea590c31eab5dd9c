"""What a sink costs a backend that writes: for each commit, and for each row."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import arrival
from bench.backlog import TABLE
from bench.lab import PATIENCE_S, Lab, install_module, progress
from bench.peers.field import Field
from bench.peers.latency import RATE
from bench.peers.workloads import Inserts
from bench.report import Figure, percentile, print_table, spread
from bench.usage import cpu_s
from rig import Database

_FUNCTIONS = """
    CREATE FUNCTION hook_timer_start() RETURNS void LANGUAGE c AS 'hook_timer_plugin';
    CREATE FUNCTION hook_timer_samples() RETURNS int8[] LANGUAGE c AS 'hook_timer_plugin'"""

# "Nothing", within the noise of the measurement.
_THE_SAME = 1.05


@contextmanager
def _hook_timer_loaded(lab: Lab) -> Iterator[None]:
    install_module(lab.server.installation, Path(__file__).with_name("hook_timer_plugin.c"))
    usual = lab.server.settings["shared_preload_libraries"]
    lab.server.restart(settings={"shared_preload_libraries": f"hook_timer_plugin, {usual}"})
    yield
    lab.server.restart(settings={"shared_preload_libraries": usual})


def _commit_steadily(db: Database, commits: int) -> None:
    db.sql("SET synchronous_commit = on")
    started_at = time.monotonic()
    for n in range(commits):
        time.sleep(max(started_at + n / RATE - time.monotonic(), 0))
        db.insert(TABLE)
    db.sql("RESET synchronous_commit")


def _time_hook(lab: Lab, load: Callable[[Database], None]) -> list[int]:
    with lab.database() as db:
        Inserts("", 0, 1).create(db)
        db.sql(_FUNCTIONS)
        sink = lab.start_sink(db, "woken", TABLE, {})
        db.sql("SELECT hook_timer_start()")
        load(db)
        samples_ns: list[int] = db.value("SELECT hook_timer_samples()")
        sink.flush(PATIENCE_S)
        arrival.check_rows(lab.kafka, sink.topic, db.value(f"SELECT count(*) FROM {TABLE}"))
    return samples_ns


def _per_commit(field: Field) -> list[Figure]:
    effort = field.effort
    loads: dict[str, Callable[[Database], None]] = {
        "as fast as one backend can": Inserts("", effort.scaled(60_000), 1).write,
        f"at up to {RATE:,} a second": lambda db: _commit_steadily(db, effort.scaled(2 * RATE)),
    }
    progress("timing the commit hook")
    with _hook_timer_loaded(field.lab):
        samples = {
            title: [_time_hook(field.lab, load) for _ in range(effort.runs)]
            for title, load in loads.items()
        }
    print_table(
        "Time in the commit hook, while a sink streams",
        ["One-row commits", "Mean, ns", "p50, ns", "p99, ns"],
        (
            [
                title.capitalize(),
                spread(map(statistics.fmean, runs), ",.0f"),
                *(spread((percentile(run, rank) for run in runs), ",.0f") for rank in (50, 99)),
            ]
            for title, runs in samples.items()
        ),
    )
    return [
        Figure(
            f"Mean time in the commit hook, {title}",
            statistics.median(map(statistics.fmean, runs)) / 1000,
            "{:.2f} µs",
            at_most=0.5,
        )
        for title, runs in samples.items()
    ]


def _per_row(field: Field) -> list[Figure]:
    """The sink is paused, since on a shared core its own work would slow the backend's."""
    workload = Inserts("", field.effort.scaled(500), 1000)
    rows = workload.changes[TABLE]
    cpu_ns: dict[bool, list[float]] = {False: [], True: []}
    wal_bytes: dict[bool, list[float]] = {False: [], True: []}
    progress("writing rows with and without a sink")
    for has_sink in (False, True) * field.effort.runs:
        with field.lab.database() as db:
            workload.create(db)
            if has_sink:
                field.lab.start_sink(db, "paused", TABLE, {}).pause()
            backend = db.connection.info.backend_pid
            start_lsn, before_s = db.value("SELECT pg_current_wal_insert_lsn()"), cpu_s(backend)
            workload.write(db)
            cpu_ns[has_sink].append((cpu_s(backend) - before_s) * 1e9 / rows)
            written = db.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", [start_lsn])
            wal_bytes[has_sink].append(float(written) / rows)

    print_table(
        f"A backend that inserts {rows:,} rows",
        ["Table", "CPU, ns a row", "WAL, bytes a row"],
        (
            [title, spread(cpu_ns[has_sink], ",.0f"), spread(wal_bytes[has_sink], ".1f")]
            for has_sink, title in [(False, "With no sink"), (True, "With a sink")]
        ),
    )
    return [
        Figure(
            f"A backend's {cost} for a row, against no sink",
            statistics.median(values[True]) / statistics.median(values[False]),
            "{:.0%}",
            at_most=_THE_SAME,
        )
        for cost, values in [("CPU", cpu_ns), ("WAL", wal_bytes)]
    ]


def backend(field: Field) -> list[Figure]:
    return [*_per_row(field), *_per_commit(field)]
