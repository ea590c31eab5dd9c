"""Prints figures as Markdown tables, and holds them against their targets."""

import math
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

TIMES = "{:.1f} times"
SHARE = "{:.1%}"


def ratios(values: Iterable[float], references: Iterable[float]) -> list[float]:
    """One for each round. Its two runs were close in time, so the machine's drift cancels."""
    return [value / reference for value, reference in zip(values, references, strict=True)]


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
    runs: Sequence[float] = ()

    @classmethod
    def median(
        cls,
        measure: str,
        runs: Sequence[float],
        template: str,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> "Figure":
        """One that is printed with its range."""
        return cls(measure, statistics.median(runs), template, at_least, at_most, runs)

    def cells(self) -> list[str]:
        result = self.template.format(self.value)
        if len(self.runs) > 1:
            (number,) = re.findall(r"\{.*?\}", self.template)
            result += f" ({number} to {number})".format(min(self.runs), max(self.runs))
        if self.at_least is not None:
            target = f"{self.template.format(self.at_least)} or more"
            met = self.value >= self.at_least
        elif self.at_most is not None:
            target = f"{self.template.format(self.at_most)} or less"
            met = self.value <= self.at_most
        else:
            return [self.measure, result, "", ""]
        return [self.measure, result, target, "yes" if met else "**no**"]


def print_summary(figures: Iterable[Figure]) -> None:
    print_table("Summary", ["Measure", "Result", "Target", "Met"], (f.cells() for f in figures))
