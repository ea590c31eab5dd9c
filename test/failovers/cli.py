"""The command line of `make test-failovers`."""

import argparse
import random
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed

from failovers.arena import Counts
from failovers.episode import describe, play
from rig import Installation
from rig.broker import shared_or_own_broker
from rig.paths import scratch_directory

_FAILOVERS_PER_EPISODE = 10


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make test-failovers FAILOVERS_ARGS=",
        description="Fails a cluster over at random under load, and checks the sinks' topics.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--failovers", type=int, default=100, help="how many to run")
    add("--seed", type=int, default=random.randrange(1 << 31), help="of the first episode")
    add("--jobs", type=int, default=2, help="episodes at a time")
    add("--keep-going", action="store_true", help="run the other episodes after a failure")
    return parser.parse_args()


def _print_counts(counts: Counts) -> None:
    for title, counter in vars(counts).items():
        print(f"\n{title:60}{'count':>7}")
        for name, count in sorted(counter.items()):
            print(f"  {name:58}{count:7}")


def main() -> int:
    """Returns the exit status."""
    arguments = parse_arguments()
    starts = range(0, arguments.failovers, _FAILOVERS_PER_EPISODE)
    lengths = [min(_FAILOVERS_PER_EPISODE, arguments.failovers - start) for start in starts]
    total, failed = Counts(), []

    with (
        scratch_directory() as scratch,
        shared_or_own_broker(scratch) as kafka,
        ThreadPoolExecutor(arguments.jobs) as pool,
    ):
        installation = Installation(scratch)
        # The first copy makes the template, which the episodes would race for.
        installation.initdb(scratch / "templates" / "first")
        version = installation.major_version
        print(f"seed {arguments.seed}, PostgreSQL {version}, in {scratch}", flush=True)
        started = time.monotonic()
        seeds = {
            pool.submit(play, installation, kafka, scratch, seed=seed, failovers=length): seed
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
                progress = f"{time.monotonic() - started:6.0f} s {total.failovers.total():4}"
                print(f"{progress} failovers; seed {seed}: {describe(seed)}", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)

    _print_counts(total)
    print(f"\n{total.failovers.total()} failovers in {time.monotonic() - started:.0f} s")
    for seed in failed:
        print(f'FAILED: FAILOVERS_ARGS="--seed {seed} --failovers {_FAILOVERS_PER_EPISODE}"')
    if not failed:
        print("PASSED")
    return 1 if failed else 0
