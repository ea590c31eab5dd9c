"""The command line of `make test-migrations`."""

import argparse
import random
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed

from migrations.arena import Setup
from migrations.episode import Counts, play
from rig import Installation
from rig.broker import shared_or_own_broker
from rig.paths import scratch_directory

_MIGRATIONS_PER_EPISODE = 200


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make test-migrations MIGRATIONS_ARGS=",
        description="Runs random migrations and faults against mirrors, and checks their topics.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--migrations", type=int, default=10_000, help="how many to run")
    add("--seed", type=int, default=random.randrange(1 << 31), help="of the first episode")
    add("--jobs", type=int, default=4, help="episodes at a time")
    add("--keep-going", action="store_true", help="run the other episodes after a failure")
    return parser.parse_args()


def _print_counts(title: str, counts: Counter[str]) -> None:
    print(f"\n{title:40}{'count':>7}")
    for name, count in sorted(counts.items()):
        print(f"{name:40}{count:7}")


def main() -> int:
    """Returns the exit status."""
    arguments = parse_arguments()
    starts = range(0, arguments.migrations, _MIGRATIONS_PER_EPISODE)
    lengths = [min(_MIGRATIONS_PER_EPISODE, arguments.migrations - start) for start in starts]
    total, failed = Counts(), []

    with (
        scratch_directory() as scratch,
        shared_or_own_broker(scratch) as kafka,
        ThreadPoolExecutor(arguments.jobs) as pool,
    ):
        installation = Installation(scratch)
        # The first copy makes the template, which the episodes would race for.
        installation.initdb(scratch / "templates" / "first")
        print(f"seed {arguments.seed}, in {scratch}", flush=True)
        started = time.monotonic()
        seeds = {
            pool.submit(play, installation, kafka, scratch, seed=seed, migrations=length): seed
            for seed, length in enumerate(lengths, start=arguments.seed)
        }
        try:
            for episode in as_completed(seeds):
                seed = seeds[episode]
                if error := episode.exception():
                    print(*traceback.format_exception(error), sep="", flush=True)
                    failed.append(seed)
                    if not arguments.keep_going:
                        break
                    continue
                total.add(episode.result())
                progress = f"{time.monotonic() - started:6.0f} s {total.migrations.total():6}"
                print(f"{progress} migrations; seed {seed}: {Setup.of_seed(seed)}", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)

    _print_counts("migration", total.migrations)
    _print_counts("run", total.wrappings)
    _print_counts("fault or event", total.events)
    print(f"\n{total.migrations.total():,} migrations in {time.monotonic() - started:.0f} s")
    for seed in failed:
        print(f'FAILED: MIGRATIONS_ARGS="--seed {seed} --migrations {_MIGRATIONS_PER_EPISODE}"')
    if not failed:
        print("PASSED")
    return 1 if failed else 0
