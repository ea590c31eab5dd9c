"""What a long broker outage costs the sink in memory, and the application in throughput."""

import re
import statistics
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from bench import arrival
from bench.backlog import TABLE
from bench.command import Effort
from bench.lab import EXACTLY_ONCE, GUARANTEES, PATIENCE_S, Lab, progress
from bench.memory import FLAT, MEMORY_HEADER, median_mb, memory_cells
from bench.report import Figure, print_table, spread
from bench.usage import PeakMemory, watch_memory
from rig import Database, Postgres, Sink

_SOURCE = f"{TABLE}, pgbench_accounts, pgbench_branches, pgbench_history, pgbench_tellers"
_PGBENCH_S = 2
_ROUND_S = 40


@dataclass(frozen=True)
class Outcome:
    peaks: Mapping[str, PeakMemory]
    rows: int
    catch_up_s: float
    tps: list[tuple[float, float]]  # with the sinks, and without


def _pgbench(db: Database, *arguments: str) -> str:
    return db.server.installation.run("pgbench", *arguments, db.server.conninfo(db.name))


def _tps(db: Database) -> float:
    output = _pgbench(db, "--no-vacuum", "--client=4", "--protocol=prepared", f"-T{_PGBENCH_S}")
    return float(re.findall(r"tps = ([\d.]+)", output)[0])


def _create_tables(db: Database) -> None:
    _pgbench(db, "--initialize", "--scale=10", "--quiet")
    db.create_orders(TABLE)
    db.sql("CHECKPOINT")


@contextmanager
def _twin_server(lab: Lab) -> Iterator[Postgres]:
    """A server with the same settings, which does not even load the extension."""
    settings = lab.server.settings | {"shared_preload_libraries": None}
    with Postgres(lab.server.installation, lab.directory / "twin", settings) as twin:
        twin.initdb()
        twin.start()
        yield twin


def _compare_until(deadline: float, db: Database, twin: Database) -> list[tuple[float, float]]:
    """Short runs in the order A B B A, so that a drift in the machine's speed cancels."""
    pairs = []
    while (started_at := time.monotonic()) < deadline:
        first, second, third, fourth = map(_tps, (db, twin, twin, db))
        pairs.append(((first + fourth) / 2, (second + third) / 2))
        time.sleep(max(min(started_at + _ROUND_S, deadline) - time.monotonic(), 0))
    return pairs


def _check_nothing_lost(lab: Lab, db: Database, guarantee: str, sink: Sink) -> int:
    may_repeat = guarantee != EXACTLY_ONCE
    orders = db.value(f"SELECT count(*) FROM {TABLE}")
    history = db.value("SELECT count(*) FROM pgbench_history")
    arrival.check_rows(
        lab.kafka, db.topic(f"{sink.name}.{TABLE}"), orders, allow_repeats=may_repeat
    )
    sent = arrival.count_messages(lab.kafka, db.topic(f"{sink.name}.pgbench_history"))
    if sent < history or (sent > history and not may_repeat):
        raise RuntimeError(f"{guarantee} sent {sent} rows of pgbench_history's {history}")
    return int(orders + history)


def _start_sink(lab: Lab, db: Database, guarantee: str) -> Sink:
    name = guarantee.replace("-", "_")
    options = {
        "delivery.guarantee": guarantee,
        "topic": db.topic(name + ".{table}"),
        "topic.partitions": 1,
        "snapshot": "never",
    }
    return lab.start_sink(db, name, _SOURCE, options)


def _suffer(lab: Lab, twin_server: Postgres, outage_s: int) -> Outcome:
    with lab.database() as db:
        twin = twin_server.create_database(extension=False)
        _create_tables(twin)
        _create_tables(db)
        sinks = {guarantee: _start_sink(lab, db, guarantee) for guarantee in GUARANTEES}
        with ExitStack() as watching:
            peaks = {g: watching.enter_context(watch_memory(sink)) for g, sink in sinks.items()}
            with db.inserting(TABLE, rows_per_commit=250, pause_s=0.05):
                progress(f"killing the broker for {outage_s} s")
                lab.kafka.kill()
                tps = _compare_until(time.monotonic() + outage_s, db, twin)
                lab.kafka.start()
            back_at = time.monotonic()
            for sink in sinks.values():
                sink.flush(PATIENCE_S)
            catch_up_s = time.monotonic() - back_at
        progress("caught up; reading it back")
        rows = max(_check_nothing_lost(lab, db, g, sink) for g, sink in sinks.items())
    return Outcome(peaks, rows, catch_up_s, tps)


def outage(lab: Lab, effort: Effort) -> list[Figure]:
    short_s, long_s = effort.scaled(60), effort.scaled(600)
    with _twin_server(lab) as twin:
        outcomes = {
            seconds: [_suffer(lab, twin, seconds) for _ in range(effort.runs)]
            for seconds in (short_s, long_s)
        }

    def peaks(seconds: int, guarantee: str) -> list[PeakMemory]:
        return [outcome.peaks[guarantee] for outcome in outcomes[seconds]]

    print_table(
        "A broker outage under load",
        ["Outage, s", "Guarantee", *MEMORY_HEADER, "Rows", "Catching up, s"],
        (
            [
                str(seconds),
                guarantee,
                *memory_cells(peaks(seconds, guarantee)),
                spread((outcome.rows for outcome in runs), ",.0f"),
                spread((outcome.catch_up_s for outcome in runs), ".0f"),
            ]
            for seconds, runs in outcomes.items()
            for guarantee in GUARANTEES
        ),
    )
    pairs = [pair for outcome in outcomes[long_s] for pair in outcome.tps]
    ratios = [with_sinks / without for with_sinks, without in pairs]
    print_table(
        f"pgbench during the {long_s} s outage, {len(pairs)} rounds",
        ["With two sinks, tps", "With none, tps", "Ratio"],
        [[*(spread(column, ",.0f") for column in zip(*pairs, strict=True)), spread(ratios, ".0%")]],
    )
    return [
        *(
            Figure(
                f"Memory, a {long_s} s outage against {short_s} s, {guarantee}",
                median_mb(peaks(long_s, guarantee)) / median_mb(peaks(short_s, guarantee)),
                "{:.0%}",
                at_most=FLAT,
            )
            for guarantee in GUARANTEES
        ),
        Figure("pgbench against no sink", statistics.median(ratios), "{:.0%}", at_least=0.9),
    ]
