"""The changes that the pipelines carry. Every workload is measured in changed rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from bench.backlog import LOAD, TABLE
from rig import Database


class Workload(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def changes(self) -> Mapping[str, int]:
        """How many each table gets. Those of `TABLE` are inserts, with ids from 1."""

    def create(self, db: Database) -> None: ...

    def write(self, db: Database) -> None: ...


def pgbench(db: Database, *arguments: str, script: str = "") -> None:
    db.server.installation.run("pgbench", *arguments, db.server.conninfo(db.name), stdin=script)


@dataclass(frozen=True)
class Inserts:
    """The standard row, of about 180 bytes in JSON."""

    title: str
    transactions: int
    rows_per_commit: int

    @property
    def changes(self) -> Mapping[str, int]:
        return {TABLE: self.transactions * self.rows_per_commit}

    def create(self, db: Database) -> None:
        db.create_orders(TABLE)

    def write(self, db: Database) -> None:
        db.sql(
            LOAD.format(
                transactions=self.transactions, table=TABLE, rows_per_commit=self.rows_per_commit
            )
        )


class WideInserts(Inserts):
    """The standard row with 24 more columns and a nested document: about 1.7 kB in JSON."""

    _COLUMNS = (
        "int DEFAULT random() * 1e6",
        "text DEFAULT md5(random()::text)",
        "numeric(14, 4) DEFAULT random() * 1e6",
        "timestamptz DEFAULT clock_timestamp()",
    )
    _ITEM = """jsonb_build_object('sku', md5(random()::text), 'quantity', (random() * 9)::int,
                                  'label', 'a 12" pan', 'tags', '["new", "sale"]'::jsonb)"""

    def create(self, db: Database) -> None:
        super().create(db)
        columns = [f"ADD c{n} {column}" for n, column in enumerate(self._COLUMNS * 6)]
        items = ", ".join([self._ITEM] * 7)
        document = (
            f"ADD document jsonb DEFAULT jsonb_build_object('items', jsonb_build_array({items}))"
        )
        db.sql(f"ALTER TABLE {TABLE} {', '.join(columns)}, {document}")


@dataclass(frozen=True)
class PgbenchMix:
    """Its built-in script: three updates and an insert, in four tables."""

    title: str
    transactions: int

    @property
    def changes(self) -> Mapping[str, int]:
        tables = ("accounts", "tellers", "branches", "history")
        return {f"pgbench_{table}": self.transactions for table in tables}

    def create(self, db: Database) -> None:
        pgbench(db, "--initialize", "--quiet")
        db.sql("ALTER TABLE pgbench_history ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY")

    def write(self, db: Database) -> None:
        pgbench(db, "--no-vacuum", "--protocol=prepared", f"--transactions={self.transactions}")
