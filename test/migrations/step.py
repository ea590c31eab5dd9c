"""What a migration has to work with, and the list of the kinds of migration."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from migrations.model import Column, Model, Table
from rig import Database

SINK = "mirror"

# A migration yields its statements one by one. Rows are written after each, so before it yields
# one, it brings the model to the state that the statement will leave.
Statements = Iterator[str]


@dataclass
class Step:
    model: Model
    table: Table
    rng: Random
    # The session that runs the statements, to look up what PostgreSQL has named.
    database: Database
    numbers: Iterator[int]
    # Is it certain that no row written from now on is sent before the migration has ended?
    rows_wait: bool

    def fresh(self, stem: str) -> str:
        """A name that nothing has had."""
        return f"{stem}_{next(self.numbers)}"

    def chance(self, probability: float = 0.5) -> bool:
        return self.rng.random() < probability

    def data_column(self, *, hidden: bool | None = None) -> Column:
        return self.rng.choice(data_columns(self.table, hidden=hidden))

    def key_constraint(self) -> str:
        query = """SELECT conname FROM pg_constraint
                    WHERE conrelid = %s::regclass AND contype IN ('p', 'u')"""
        return str(self.database.value(query, [str(self.table)]))


@dataclass(frozen=True)
class Kind:
    name: str
    statements: Callable[[Step], Statements]
    fits: Callable[[Table], object] = lambda _: True
    weight: int = 2


def data_columns(table: Table, *, hidden: bool | None = None) -> list[Column]:
    return [
        column
        for column in table.columns
        if column.role == "data" and hidden in (None, table.hides(column))
    ]


def call(function: str, *arguments: object) -> str:
    """A call of one of the extension's functions on the sink."""
    texts = (json.dumps(item) if isinstance(item, dict) else item for item in (SINK, *arguments))
    literals = ", ".join(f"'{text}'" for text in texts)
    return f"SELECT kafka_sink.{function}({literals})"
