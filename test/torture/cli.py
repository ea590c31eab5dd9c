"""The command line of `make torture`."""

import argparse
import random
import resource
import sys
import time
from collections.abc import Sequence
from dataclasses import replace

from rig import Installation
from rig.paths import scratch_directory
from torture.arena import open_arena, start_brokers
from torture.faults import Fault, catalog
from torture.profile import Profile
from torture.run import Report, torture


def option(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make torture TORTURE_ARGS=",
        description="Damages a sink under load, then checks every row in Kafka.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--seed", type=int, default=random.randrange(1 << 31), help="random unless given")
    add("--faults", type=int, default=500, help="how many to inflict")
    add("--rows", type=int, default=20_000_000, help="the least to commit")
    add("--brokers", type=int, choices=[1, 3], default=3, help="a leader change takes three")
    add("--guarantee", choices=["exactly-once", "at-least-once"], default="exactly-once", help=" ")
    add(
        "--option",
        type=option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="for the sink",
    )
    add("--only", default="", metavar="TEXT", help="the faults with this in their names")
    add("--short", action="store_true", help="each fault of the short run once")
    return parser.parse_args()


def print_report(report: Report) -> None:
    verdict = report.verdict
    print(f"\n{'fault':50}{'count':>6}{'mean s':>8}")
    for name, count in sorted(report.faults.items()):
        print(f"{name:50}{count:6}{report.seconds[name] / count:8.1f}")
    print(f"\n{report.faults.total()} faults, {report.faults_in_snapshot} during the snapshot")
    print(f"{verdict.rows:,} rows in {verdict.transactions:,} transactions")
    inserts, updates, deletes = (verdict.changes[operation] for operation in "cud")
    print(f"{inserts:,} inserts, {updates:,} updates and {deletes:,} deletes in keyed tables")
    print(f"{verdict.repeats:,} repeats and {verdict.splits} split transactions, as allowed")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")
    print(*verdict.examples, sep="\n")
    print(f"FAILED: {dict(verdict.counts)}" if verdict.counts else "PASSED")


def main(profile: Profile, extra_faults: Sequence[Fault] = ()) -> int:
    """Run with the command line's settings on top of `profile`, and return the exit status."""
    arguments = parse_arguments()
    options = {**profile.options, **dict(arguments.option)}
    profile = replace(profile, guarantee=arguments.guarantee, options=options)
    faults = [*catalog(profile.exactly_once, arguments.brokers), *extra_faults]
    faults = [fault for fault in faults if arguments.only in fault.name]
    if arguments.short:
        faults = [fault for fault in faults if fault.in_short_run]
        arguments.faults = len(faults)
    if not faults or arguments.faults < 1:
        sys.exit("there is no fault to inflict")
    started = time.monotonic()

    def say(text: str) -> None:
        print(f"{time.monotonic() - started:7.1f} s {text}", flush=True)

    with (
        scratch_directory() as scratch,
        start_brokers(scratch / "kafka", arguments.brokers) as brokers,
        open_arena(
            Installation(scratch),
            scratch / "postgres",
            brokers,
            profile,
            seed=arguments.seed,
            largest_transaction=max(arguments.rows // 50, 1),
        ) as arena,
    ):
        say(f"seed {arguments.seed}, {profile.guarantee}, in {scratch}")
        report = torture(
            arena, faults, seed=arguments.seed, count=arguments.faults, rows=arguments.rows, say=say
        )
        say(f"done; resumed {arena.crash_loops} times from the crash-loop breaker")
    print_report(report)
    return 1 if report.verdict.counts else 0
