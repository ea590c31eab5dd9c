"""A backlog of the standard row in the WAL, which every contestant reads from its own slot."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from bench.lab import Lab, progress
from rig import Database

TABLE = "orders"

LOAD = """
    DO $$ BEGIN
        FOR i IN 1..{transactions} LOOP
            INSERT INTO {table} SELECT FROM generate_series(1, {rows_per_commit});
            COMMIT;
        END LOOP;
    END $$
"""


@dataclass(frozen=True)
class Backlog:
    lab: Lab
    db: Database
    rows: int
    end_lsn: str


@dataclass(frozen=True)
class Drain:
    """What one contestant took for one backlog. `cpu_s` is for all its processes."""

    elapsed_s: float
    cpu_s: float
    broker_cpu_s: float | None = None
    startup_s: float | None = None
    commit_ms: float | None = None


class Contestant(Protocol):
    def prepare(self, lab: Lab, db: Database, name: str) -> None:
        """Make a slot, before there are any rows. `name` is unique in the database."""

    def drain(self, backlog: Backlog, name: str) -> Drain:
        """Consume the slot, and raise unless every row arrived."""


@contextmanager
def build_backlog(
    lab: Lab, entries: Mapping[str, Contestant], rows: int, rows_per_commit: int
) -> Iterator[Backlog]:
    transactions = max(rows // rows_per_commit, 1)
    progress(f"writing {transactions:,} transactions of {rows_per_commit:,} rows")
    with lab.database() as db:
        db.create_orders(TABLE)
        for name, contestant in entries.items():
            contestant.prepare(lab, db, name)
        db.sql(LOAD.format(transactions=transactions, table=TABLE, rows_per_commit=rows_per_commit))
        db.sql("CHECKPOINT")
        end_lsn = db.value("SELECT pg_current_wal_flush_lsn()::text")
        yield Backlog(lab, db, transactions * rows_per_commit, end_lsn)
