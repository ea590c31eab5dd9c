"""The command line of a random test that is made of independent, seeded episodes."""

import argparse
import random
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from rig.broker import shared_or_own_broker
from rig.installation import Installation
from rig.kafka import Kafka
from rig.paths import scratch_directory


@dataclass(frozen=True)
class Episodes:
    steps: str  # what is counted, such as "failovers"; it names the target and its option too
    description: str
    default_steps: int
    steps_per_episode: int
    default_jobs: int
    # Takes the scratch directory, a seed and a number of steps. Returns a dataclass of Counters.
    play: Callable[[Installation, Kafka, Path, int, int], object]
    describe: Callable[[int], object]

    def main(self) -> int:
        """Returns the exit status."""
        arguments = self._parse_arguments()
        starts = range(0, arguments.steps, self.steps_per_episode)
        lengths = [min(self.steps_per_episode, arguments.steps - start) for start in starts]
        totals: dict[str, Counter[str]] = {self.steps: Counter()}
        failed = []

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
                pool.submit(self.play, installation, kafka, scratch, seed, length): seed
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
                    for title, counts in vars(episode.result()).items():
                        totals.setdefault(title, Counter()).update(counts)
                    progress = f"{time.monotonic() - started:6.0f} s {totals[self.steps].total():6}"
                    print(
                        f"{progress} {self.steps}; seed {seed}: {self.describe(seed)}", flush=True
                    )
            finally:
                pool.shutdown(cancel_futures=True)

        for title, counts in totals.items():
            _print_counts(title, counts)
        print(
            f"\n{totals[self.steps].total():,} {self.steps} in {time.monotonic() - started:.0f} s"
        )
        for seed in failed:
            print(
                f'FAILED: {self._variable}="--seed {seed} --{self.steps} {self.steps_per_episode}"'
            )
        if not failed:
            print("PASSED")
        return 1 if failed else 0

    @property
    def _variable(self) -> str:
        return f"{self.steps.upper()}_ARGS"

    def _parse_arguments(self) -> argparse.Namespace:
        parser = argparse.ArgumentParser(
            prog=f"make test-{self.steps} {self._variable}=",
            description=self.description,
            formatter_class=argparse.ArgumentDefaultsHelpFormatter,
        )
        add = parser.add_argument
        add(f"--{self.steps}", dest="steps", type=int, default=self.default_steps, help="to run")
        add("--seed", type=int, default=random.randrange(1 << 31), help="of the first episode")
        add("--jobs", type=int, default=self.default_jobs, help="episodes at a time")
        add("--keep-going", action="store_true", help="run the other episodes after a failure")
        return parser.parse_args()


def _print_counts(title: str, counts: Counter[str]) -> None:
    print(f"\n{title:60}{'count':>7}")
    for name, count in sorted(counts.items()):
        print(f"  {name:58}{count:7}")
