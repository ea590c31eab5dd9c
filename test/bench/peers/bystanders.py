"""What many sinks cost while pgbench writes to tables that none of them has."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from bench.lab import PATIENCE_S, Lab, progress
from bench.peers.field import Field
from bench.peers.workloads import MIX, pgbench_rate
from bench.report import SHARE, Figure, print_table, ratios, spread
from bench.usage import children_of, cpu_s
from rig import Database, Sink, wait_for

_SINKS = 30
_CLIENTS = 4
_LIGHT_RATE = 200

_PROCESSES = "SELECT pid FROM pg_stat_activity WHERE backend_type LIKE 'kafka_sink %'"


def _processes(db: Database) -> list[int]:
    return [each for pid in db.column(_PROCESSES) for each in (pid, *children_of(pid))]


def _wait_for_cleanup(db: Database) -> None:
    """The launcher starts a writer for each dropped sink in turn, with short gaps between them."""
    counts: deque[int] = deque(maxlen=10)

    def is_alone() -> bool:
        counts.append(len(_processes(db)))
        return counts.count(1) == counts.maxlen

    wait_for(is_alone, "the launcher to be alone")


@contextmanager
def _sinks(lab: Lab, db: Database) -> Iterator[list[Sink]]:
    topics = [db.topic(f"quiet_{n}") for n in range(_SINKS)]
    sinks = [lab.start_sink(db, f"quiet_{n}", f"quiet_{n}", {}) for n in range(_SINKS)]
    yield sinks
    for sink in sinks:
        sink.drop()
    wait_for(lambda: not db.slot_names(), "the sinks' slots to go")
    _wait_for_cleanup(db)
    lab.delete_topics(*topics)


def _catch_up(sinks: list[Sink]) -> None:
    for sink in sinks:
        sink.flush(PATIENCE_S)


def _load(field: Field, db: Database, what: str, *arguments: str) -> tuple[float, float]:
    """pgbench's rate, and the cores that the launcher, the workers and their writers took."""
    pids = _processes(db)
    started_at, before_s = time.monotonic(), sum(map(cpu_s, pids))
    duration = f"--time={math.ceil(field.timed_s)}"
    rate = pgbench_rate(db, "--protocol=prepared", f"--client={_CLIENTS}", duration, *arguments)
    used_s, elapsed_s = sum(map(cpu_s, pids)) - before_s, time.monotonic() - started_at
    progress(f"{what}: {rate:,.0f} transactions a second, {used_s / elapsed_s:.3f} of a core")
    return rate, used_s / elapsed_s


def bystanders(field: Field) -> list[Figure]:
    none, full = "No sinks, at full speed", f"{_SINKS} sinks, at full speed"
    light = f"{_SINKS} sinks, at {_LIGHT_RATE} a second"
    results: dict[str, list[tuple[float, float]]] = {none: [], full: [], light: []}

    with field.lab.database() as db:
        db.sql(f"ALTER DATABASE {db.name} SET synchronous_commit = on")
        MIX.create(db)
        for n in range(_SINKS):
            db.create_orders(f"quiet_{n}")
        # The first updates split the full pages of a new table, which no timed run should pay for.
        MIX.scaled(4 * field.effort.scale).write(db)

        for _ in range(field.effort.runs):
            db.sql("VACUUM")
            results[none].append(_load(field, db, none))
            db.sql("VACUUM")
            with _sinks(field.lab, db) as sinks:
                _catch_up(sinks)
                results[full].append(_load(field, db, full))
                _catch_up(sinks)
                results[light].append(_load(field, db, light, f"--rate={_LIGHT_RATE}"))

    rates = {what: [rate for rate, _ in runs] for what, runs in results.items()}
    cores = {what: [share for _, share in runs] for what, runs in results.items()}
    print_table(
        f"pgbench with {_CLIENTS} clients and synchronous commits, beside sinks on other tables",
        ["Load", "Transactions/s", "Launcher, workers and writers, cores"],
        ([what, spread(rates[what], ",.0f"), spread(cores[what], ".3f")] for what in results),
    )
    return [
        Figure.median(
            f"pgbench beside {_SINKS} sinks on other tables, against none",
            ratios(rates[full], rates[none]),
            SHARE,
            at_least=0.9,
        ),
        Figure.median(
            f"Their CPU at {_LIGHT_RATE} commits a second",
            cores[light],
            "{:.3f} of a core",
            at_most=0.05,
        ),
    ]
