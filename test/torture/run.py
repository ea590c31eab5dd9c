"""One run: load, faults in a seeded order, and the verdict.

The seed fixes the order of the faults, their choices and each writer's dice. It cannot fix how
they interleave, so a failure may take a few runs to show again.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from random import Random

from torture.arena import Arena
from torture.checker import Verdict
from torture.faults import Fault
from torture.workload import TOPIC_OF

_SHARE_OF_EXISTING_ROWS = 0.1

# Roughly how long the sink runs between two faults, and what share of them the scan is to meet.
_SECONDS_UP_PER_FAULT = 0.4
_SHARE_OF_FAULTS_IN_SNAPSHOT = 0.3

# After the others, the next fault strikes as soon as any row has got through.
_SHARE_OF_FAULTS_CAUGHT_UP_WITH = 0.4


@dataclass
class Report:
    verdict: Verdict = field(default_factory=Verdict)
    faults: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=dict)  # by fault, with the recovery
    faults_in_snapshot: int = 0


def _deal(faults: Sequence[Fault], chance: Random) -> Iterator[Fault]:
    """Each kind once, so that even a short run has them all, and then by weight."""
    deck = list(faults)
    while True:
        chance.shuffle(deck)
        yield from deck
        deck = [fault for fault in faults for _ in range(fault.weight)]


def torture(
    arena: Arena,
    faults: Sequence[Fault],
    *,
    seed: int,
    count: int,
    rows: int,
    say: Callable[[str], None] = print,
) -> Report:
    """Inflict `count` faults while at least `rows` rows are committed."""
    report = Report()
    workload = arena.workload
    existing = int(rows * _SHARE_OF_EXISTING_ROWS)
    snapshot_s = count * _SHARE_OF_FAULTS_IN_SNAPSHOT * _SECONDS_UP_PER_FAULT

    workload.commit(existing // len(TOPIC_OF))
    keyed = workload.fill_keyed_tables()
    with workload.running():
        arena.create_sink(snapshot_rows_per_second=int((existing + keyed) / snapshot_s))
        arena.await_delivery()
        for number, fault in enumerate(islice(_deal(faults, Random(seed)), count), start=1):
            chance = Random(f"{seed} fault {number}")
            started = time.monotonic()

            # The fault strikes somewhere in a burst of rows.
            workload.allowance = existing + (rows - existing) * number // count
            time.sleep(chance.uniform(0, 0.3))
            state = arena.wait_for(arena.status, "the server")["state"]
            say(f"{number:4} {fault.name} ({state}, {workload.committed:,} rows)")
            fault.inflict(arena, chance)
            arena.await_delivery()
            if chance.random() < _SHARE_OF_FAULTS_CAUGHT_UP_WITH:
                arena.catch_up()
            arena.take_notes()

            report.faults[fault.name] += 1
            report.faults_in_snapshot += state == "snapshotting"
            spent_s = time.monotonic() - started
            report.seconds[fault.name] = report.seconds.get(fault.name, 0) + spent_s
        while (so_far := workload.committed) < rows:
            arena.wait_for(lambda: workload.committed > so_far, "the remaining rows")

    say("checking")
    arena.kafka.start()
    report.verdict = arena.judge()
    return report
