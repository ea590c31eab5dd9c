"""Measures the sink beside Debezium, wal2json and decoding alone, on the same WAL and broker."""

from contextlib import ExitStack
from pathlib import Path

from bench.command import Effort, new_parser, parse, print_preamble
from bench.lab import open_lab, progress
from bench.peers import backlogs, tuning
from bench.peers.backend import backend
from bench.peers.chart import write_chart
from bench.peers.field import Field
from bench.peers.idle import idle
from bench.peers.latency import latency
from bench.report import print_summary
from rig.paths import CACHE, ROOT

SECTIONS = {
    "bulk": backlogs.bulk,
    "single": backlogs.single,
    "pgbench": backlogs.mix,
    "wide": backlogs.wide,
    "snapshot": backlogs.snapshot,
    "latency": latency,
    "backend": backend,
    "idle": idle,
    "growth": backlogs.growth,
}


def debezium_version() -> str:
    name = "debezium-connector-postgres-"
    (jar,) = (CACHE / "debezium").glob(f"{name}*.jar")
    return jar.stem.removeprefix(name)


def main() -> None:
    parser = new_parser(__doc__, SECTIONS, runs=3)
    parser.add_argument(
        "--chart", type=Path, default=ROOT / "build" / "peers.svg", help="the SVG file to write"
    )
    arguments = parse(parser, SECTIONS)
    with open_lab() as lab, ExitStack() as cleanup:
        field = Field(lab, Effort(arguments.scale, arguments.runs), cleanup)
        print_preamble(lab, field.effort)
        tuning.print_settings(debezium_version())
        print_summary([figure for name in arguments.sections for figure in SECTIONS[name](field)])
    if field.panels:
        write_chart(arguments.chart, field.panels)
        progress(f"the chart is {arguments.chart}")


if __name__ == "__main__":
    main()
