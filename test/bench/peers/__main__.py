"""Measures the sink beside Debezium, wal2json and decoding alone, and what it costs a database."""

import argparse
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from bench.command import Effort, new_parser, parse, print_preamble
from bench.lab import open_lab, progress
from bench.peers import backlogs, tuning
from bench.peers.backend import backend
from bench.peers.bystanders import bystanders
from bench.peers.chart import write_chart
from bench.peers.ddl import ddl
from bench.peers.field import CONTESTANTS, DEBEZIUM, EXACT_DEBEZIUM, OURS, Field
from bench.peers.idle import idle
from bench.peers.latency import latency
from bench.peers.other_table import other_table
from bench.peers.pipelines import COMPRESSIONS, PARTITIONS
from bench.report import Figure, print_summary
from bench.tables import updates_in_many_tables
from rig.paths import CACHE, ROOT

# Those that need no Kafka Connect come first, so that no idle one runs beside them. `tables` is
# last, since the broker is slower after thousands of topics.
SECTIONS: Mapping[str, Callable[[Field], list[Figure]]] = {
    "other-table": other_table,
    "bystanders": bystanders,
    "ddl": ddl,
    "backend": backend,
    "idle": idle,
    "bulk": backlogs.bulk,
    "single": backlogs.single,
    "pgbench": backlogs.mix,
    "wide": backlogs.wide,
    "snapshot": backlogs.snapshot,
    "latency": latency,
    "tables": lambda field: updates_in_many_tables(field.lab, field.effort),
}


def debezium_version() -> str:
    name = "debezium-connector-postgres-"
    (jar,) = (CACHE / "debezium").glob(f"{name}*.jar")
    return jar.stem.removeprefix(name)


def parse_arguments() -> argparse.Namespace:
    parser = new_parser(__doc__, SECTIONS, runs=5)
    parser.add_argument(
        "--chart", type=Path, default=ROOT / "build" / "peers.svg", help="the SVG file to write"
    )
    parser.add_argument("--compression", choices=COMPRESSIONS, help="by default each in turn")
    contestants = parser.add_mutually_exclusive_group()
    contestants.add_argument(
        "--only",
        action="append",
        choices=CONTESTANTS,
        help="a contestant for the backlogs, the snapshot and latency; may be repeated",
    )
    contestants.add_argument(
        "--no-rivals", dest="only", action="store_const", const=OURS, help="only the sinks"
    )
    return parse(parser, SECTIONS)


def main() -> None:
    arguments = parse_arguments()
    effort = Effort(arguments.scale, arguments.runs)
    compressions = [arguments.compression] if arguments.compression else COMPRESSIONS
    figures: list[Figure] = []
    with open_lab() as lab, ExitStack() as cleanup:
        field = Field(lab, effort, arguments.only or CONTESTANTS, compressions, cleanup)
        print_preamble(lab, effort)
        print(
            "A ratio is the median of the ratios within each round. Keys go to"
            f" {PARTITIONS} partitions: `append` has `key.column`, and kcat takes the start of"
            " wal2json's line, up to the id, as the key."
        )
        if {DEBEZIUM, EXACT_DEBEZIUM} & set(field.contestants):
            tuning.print_settings(debezium_version())
        # A section that fails must not take the results of an hour with it.
        try:
            for name in arguments.sections:
                figures += SECTIONS[name](field)
        finally:
            print_summary(figures + field.overall_figures())
            if field.panels:
                write_chart(arguments.chart, field.panels)
                progress(f"the chart is {arguments.chart}")

    if short_runs := field.short_runs():
        print(f"\n**THESE RUNS WERE TIMED FOR LESS THAN {field.timed_s:g} s:**\n")
        print(*(f"- {run}" for run in short_runs), sep="\n")
        if effort.scale >= 1:
            sys.exit("some runs were too short for their figures to be quoted")


if __name__ == "__main__":
    main()
