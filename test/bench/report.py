"""Prints figures as Markdown tables, and holds them against their targets."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


def spread(values: Iterable[float | None], number_format: str) -> str:
    """The median, then the lowest and the highest. Empty if nothing was measured."""
    known = sorted(value for value in values if value is not None)
    if not known:
        return ""
    median, lowest, highest = (
        format(value, number_format) for value in (statistics.median(known), known[0], known[-1])
    )
    return median if lowest == highest else f"{median} ({lowest} to {highest})"


def percentile(values: Sequence[float], rank: int) -> float:
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    print(f"\n### {title}\n", *lines, sep="\n", flush=True)


@dataclass(frozen=True)
class Figure:
    """A headline result. `template` formats both the value and its bound."""

    measure: str
    value: float
    template: str
    at_least: float | None = None
    at_most: float | None = None

    def cells(self) -> list[str]:
        if self.at_least is not None:
            target, met = (
                f"{self.template.format(self.at_least)} or more",
                self.value >= self.at_least,
            )
        elif self.at_most is not None:
            target, met = (
                f"{self.template.format(self.at_most)} or less",
                self.value <= self.at_most,
            )
        else:
            return [self.measure, self.template.format(self.value), "", ""]
        return [self.measure, self.template.format(self.value), target, "yes" if met else "**no**"]


def print_summary(figures: Iterable[Figure]) -> None:
    print_table("Summary", ["Measure", "Result", "Target", "Met"], (f.cells() for f in figures))
