"""The command line that the benchmarks share: which sections to run, and how large."""

import argparse
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from bench.lab import Lab, open_lab
from bench.report import Figure, print_summary


@dataclass(frozen=True)
class Effort:
    scale: float
    runs: int

    def scaled(self, amount: int) -> int:
        return max(round(amount * self.scale), 1)


# Prints its own tables, and returns its lines of the summary.
Section = Callable[[Lab, Effort], list[Figure]]


def new_parser(
    description: str | None, sections: Collection[str], runs: int
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(sections)}; by default all"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies sizes and durations")
    parser.add_argument("--runs", type=int, default=runs, help="runs behind each median")
    return parser


def parse(parser: argparse.ArgumentParser, sections: Collection[str]) -> argparse.Namespace:
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in sections]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(sections)}")
    if not (arguments.scale > 0 and arguments.runs > 0):
        parser.error("--scale and --runs must be positive")
    arguments.sections = arguments.sections or list(sections)
    return arguments


def print_preamble(lab: Lab, effort: Effort) -> None:
    print(lab.describe())
    print(f"Medians of {effort.runs}, with the lowest and the highest in brackets.", flush=True)


def main(description: str | None, sections: Mapping[str, Section], *, runs: int) -> None:
    arguments = parse(new_parser(description, sections, runs), sections)
    effort = Effort(arguments.scale, arguments.runs)
    with open_lab() as lab:
        print_preamble(lab, effort)
        print_summary([f for name in arguments.sections for f in sections[name](lab, effort)])
