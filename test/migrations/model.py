"""What the test believes of the tables: their columns, their topics, and what is hidden.

It follows from the statements and from the promises alone, and never asks the sink. It holds no
rows, since a topic is compared with its table.
"""

from dataclasses import dataclass, field
from typing import Literal

# "id" and "alt" are unique, and a partitioned table is divided by "id". A filter tests "group".
# Only the background writer uses "counter". "spare" is on its way to or from one of those roles.
Role = Literal["id", "alt", "group", "counter", "data", "spare"]

# The sink excludes every column that has this in its name.
HIDDEN_WORD = "token"

# Partition N has the ids from N times this. A row that is given no id goes to partition 0.
IDS_PER_PARTITION = 10_000_000

NEXT_NUMBER = "nextval('public.numbers')"

_DEFAULTS = {
    "id": f"NOT NULL DEFAULT {NEXT_NUMBER}",
    "alt": f"NOT NULL DEFAULT {NEXT_NUMBER}",
    "group": "DEFAULT floor(random() * 4)",
    "counter": "DEFAULT floor(random() * 10)",
}


@dataclass
class Column:
    name: str
    type: str = "text"
    role: Role = "data"
    # Is it about to be sent, with the values that it has? Then those must not be marked.
    will_show: bool = False

    @property
    def is_text(self) -> bool:
        return self.type == "text" or self.type.startswith("varchar")

    @property
    def definition(self) -> str:
        return f"{self.name} {self.type} {_DEFAULTS.get(self.role, '')}".strip()


@dataclass
class Table:
    schema: str
    name: str
    columns: list[Column]
    # None if the sink is not to send it.
    topic: str | None = None
    # The roles of the columns in its primary key or unique constraint.
    key: tuple[Role, ...] = ("id",)
    # The names of the partitions by their numbers; None if it is not partitioned.
    partitions: dict[int, str] | None = None

    is_filtered: bool = False
    is_keyed_by_alt: bool = False
    # The option "columns.exclude" as it was given, and the names that it has come to cover.
    given_exclusions: list[str] = field(default_factory=list)
    excluded: set[str] = field(default_factory=set)
    # The names that the option "columns" has come to cover, if the table has it.
    listed: set[str] | None = None

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    def column(self, role: Role) -> Column:
        return next(column for column in self.columns if column.role == role)

    def names(self, roles: tuple[Role, ...]) -> str:
        return ", ".join(self.column(role).name for role in roles)

    def excludes(self, name: str) -> bool:
        return name in self.excluded or HIDDEN_WORD in name

    def hides(self, column: Column) -> bool:
        unlisted = self.listed is not None and column.name not in self.listed
        return unlisted or self.excludes(column.name)

    def sent_columns(self) -> list[Column]:
        return [column for column in self.columns if not self.hides(column)]

    def rename(self, column: Column, name: str) -> None:
        """Options hold for the column under its new name, and for one that takes the old name."""
        if self.excludes(column.name):
            self.excluded.add(name)
        if self.listed is not None and column.name in self.listed:
            self.listed.add(name)
        column.name = name

    def copy(self, schema: str, name: str) -> "Table":
        """A table with the same columns and no options, which hides the same columns."""
        columns = [Column(column.name, column.type, column.role) for column in self.columns]
        hidden = {column.name for column in self.columns if self.hides(column)}
        return Table(schema, name, columns, key=self.key, excluded=hidden)


@dataclass
class Model:
    # The sink's option "topic".
    topic_pattern: str
    # The schemas whose tables join the sink by themselves.
    followed_schemas: set[str]
    # The application's tables, which migrations change. Each keeps its index in the list.
    main: list[Table]
    # What migrations leave behind, or are working with: copies, old tables, tenants' tables.
    others: list[Table] = field(default_factory=list)
    # The names of those in `main` that do not exist just now.
    absent: set[str] = field(default_factory=set)

    def tables(self) -> list[Table]:
        return [table for table in self.main if str(table) not in self.absent] + self.others

    def topic_by_name(self, table: Table) -> str:
        return self.topic_pattern.format(schema=table.schema, table=table.name)

    def add(self, table: Table) -> Table:
        """A table that takes no name of another's."""
        table.topic = self.topic_by_name(table) if table.schema in self.followed_schemas else None
        self.others.append(table)
        return table
