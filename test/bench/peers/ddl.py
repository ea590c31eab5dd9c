"""What DDL costs in a database with a sink, against a server that has not loaded the extension."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from bench.lab import PATIENCE_S, Lab, progress
from bench.peers.field import Field
from bench.peers.workloads import pgbench_rate
from bench.report import Figure, print_table, ratios, spread
from rig import Database, Postgres

_TEMPORARY = "A temporary table made and dropped"
_OUTSIDE = "`CREATE TABLE` in a schema that no sink has"
_INSIDE = "`CREATE TABLE` under `schema.*`"

# A fixed number, since the cost may grow with the tables that are there already.
_TABLES = 200

_MAKE_AND_DROP = "CREATE TEMPORARY TABLE scratch (id int, amount int);\nDROP TABLE scratch;"
_CREATE = "\\set n :n + 1\nCREATE TABLE {schema}.t:n (id int PRIMARY KEY, amount int);"
_SCHEMAS = "CREATE SCHEMA inside; CREATE SCHEMA outside; CREATE TABLE inside.t (id int PRIMARY KEY)"


@contextmanager
def _plain_server(lab: Lab) -> Iterator[Postgres]:
    """With the lab's settings, `wal_level` among them, but for the extension's."""
    settings = {
        name: None if name.startswith(("kafka_sink.", "shared_preload_libraries")) else value
        for name, value in lab.server.settings.items()
    }
    with Postgres(lab.server.installation, lab.directory / "plain", settings) as server:
        server.initdb()
        server.start()
        yield server


def _cost_ms(field: Field, db: Database, kind: str) -> float:
    if kind == _TEMPORARY:
        return 1000 / pgbench_rate(db, f"--time={math.ceil(field.timed_s)}", script=_MAKE_AND_DROP)
    script = _CREATE.format(schema="inside" if kind == _INSIDE else "outside")
    count = f"--transactions={field.effort.scaled(_TABLES)}"
    return 1000 / pgbench_rate(db, "--define=n=0", count, script=script)


def _without_extension(field: Field, server: Postgres, kind: str) -> float:
    db = server.create_database(extension=False)
    db.sql(_SCHEMAS)
    cost_ms = _cost_ms(field, db, kind)
    db.drop()
    return cost_ms


def _with_sink(field: Field, kind: str) -> float:
    with field.lab.database() as db:
        db.sql(_SCHEMAS)
        sink = field.lab.start_sink(db, "inside", "inside.*", {"topic": db.topic("{table}")})
        cost_ms = _cost_ms(field, db, kind)
        sink.flush(PATIENCE_S)
        expected = 1 + field.effort.scaled(_TABLES) * (kind == _INSIDE)
        if (tables := len(sink.view("tables"))) != expected:
            raise RuntimeError(f"the sink has {tables} tables, not {expected}")
    return cost_ms


def ddl(field: Field) -> list[Figure]:
    kinds = (_TEMPORARY, _OUTSIDE, _INSIDE)
    plain_ms: dict[str, list[float]] = {kind: [] for kind in kinds}
    sink_ms: dict[str, list[float]] = {kind: [] for kind in kinds}
    with _plain_server(field.lab) as server:
        for kind in kinds * field.effort.runs:
            plain_ms[kind].append(_without_extension(field, server, kind))
            sink_ms[kind].append(_with_sink(field, kind))
            progress(f"{kind}: {sink_ms[kind][-1]:.3f} ms against {plain_ms[kind][-1]:.3f}")

    print_table(
        "DDL from one client",
        ["Statement", "No extension, ms", "With a running sink, ms"],
        ([kind, spread(plain_ms[kind], ".3f"), spread(sink_ms[kind], ".3f")] for kind in kinds),
    )
    return [
        Figure.median(
            f"{kind}, against no extension",
            ratios(sink_ms[kind], plain_ms[kind]),
            "{:.2f} times",
            at_most=1.1 if kind == _TEMPORARY else None,
        )
        for kind in kinds
    ]
