"""The changes that the pipelines carry. Every workload is measured in changed rows."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from bench.backlog import TABLE
from rig import Database


def pgbench(db: Database, *arguments: str, script: str = "") -> str:
    conninfo = db.server.conninfo(db.name)
    return db.server.installation.run("pgbench", *arguments, conninfo, stdin=script)


def pgbench_rate(db: Database, *arguments: str, script: str = "") -> float:
    """Transactions a second, of `script` or else of the built-in one."""
    output = pgbench(db, "--no-vacuum", *arguments, *["--file=-"] * bool(script), script=script)
    (rate,) = re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)
    return float(rate)


@dataclass(frozen=True)
class Workload(ABC):
    title: str
    transactions: int

    @property
    @abstractmethod
    def changes(self) -> Mapping[str, int]:
        """How many each table gets. The first is the numbered table: inserts, with ids from 1."""

    @abstractmethod
    def create(self, db: Database) -> None: ...

    @abstractmethod
    def write(self, db: Database) -> None: ...

    @property
    def rows(self) -> int:
        return sum(self.changes.values())

    def scaled(self, factor: float) -> Self:
        return replace(self, transactions=math.ceil(self.transactions * factor))


@dataclass(frozen=True)
class Inserts(Workload):
    """The standard row, of about 180 bytes in JSON.

    Random values cost more to make than to send, so rows are copied from a table of samples. A
    sample comes again only far beyond the 64 kB within which lz4 finds repeats.
    """

    rows_per_commit: int

    _SAMPLES = 20_000

    @property
    def changes(self) -> Mapping[str, int]:
        return {TABLE: self.transactions * self.rows_per_commit}

    def create_table(self, db: Database) -> None:
        db.create_orders(TABLE)

    def create(self, db: Database) -> None:
        self.create_table(db)
        db.sql(f"CREATE UNLOGGED TABLE samples (LIKE {TABLE} INCLUDING ALL)")
        db.insert("samples", max(min(self._SAMPLES, self.rows), self.rows_per_commit))

    def write(self, db: Database) -> None:
        columns = db.value(
            """SELECT string_agg(attname, ', ') FROM pg_attribute WHERE attnum > 0
               AND attrelid = 'samples'::regclass AND attname NOT IN ('id', 'created_at')"""
        )
        each = self.rows_per_commit
        cycle = db.value("SELECT count(*) FROM samples") // each
        db.sql("SET plan_cache_mode = force_generic_plan; SET enable_bitmapscan = off")
        db.sql(f"""
            DO $$ DECLARE skipped bigint; BEGIN
                FOR n IN 0..{self.transactions - 1} LOOP
                    skipped := n % {cycle} * {each};
                    INSERT INTO {TABLE} (id, {columns})
                    SELECT n::bigint * {each} + id - skipped, {columns} FROM samples
                    WHERE id > skipped AND id <= skipped + {each} ORDER BY id;
                    COMMIT;
                END LOOP;
            END $$""")
        db.sql("RESET plan_cache_mode; RESET enable_bitmapscan")


class ExistingRows(Inserts):
    """Rows that the pipelines take from the table, in a snapshot, and not from the WAL."""

    def write(self, db: Database) -> None:
        super().write(db)
        db.sql(f"VACUUM (FREEZE, ANALYZE) {TABLE}")
        # A scan would otherwise begin where the last contestant was stopped.
        db.sql(f"ALTER DATABASE {db.name} SET synchronize_seqscans = off")


class WideInserts(Inserts):
    """The standard row with 24 more columns and a nested document: about 1.7 kB in JSON."""

    _SAMPLES = 5000
    _COLUMNS = (
        "int DEFAULT random() * 1e6",
        "text DEFAULT md5(random()::text)",
        "numeric(14, 4) DEFAULT random() * 1e6",
        "timestamptz DEFAULT clock_timestamp()",
    )
    _ITEM = """jsonb_build_object('sku', md5(random()::text), 'quantity', (random() * 9)::int,
                                  'label', 'a 12" pan', 'tags', '["new", "sale"]'::jsonb)"""

    def create_table(self, db: Database) -> None:
        super().create_table(db)
        columns = [f"ADD c{n} {column}" for n, column in enumerate(self._COLUMNS * 6)]
        items = ", ".join([self._ITEM] * 7)
        document = (
            f"ADD document jsonb DEFAULT jsonb_build_object('items', jsonb_build_array({items}))"
        )
        db.sql(f"ALTER TABLE {TABLE} {', '.join(columns)}, {document}")


class PgbenchMix(Workload):
    """The writes of its built-in script: three updates and an insert, in four tables.

    A loop in the server makes them several times as fast as pgbench would.
    """

    SCALE = 10

    @property
    def changes(self) -> Mapping[str, int]:
        tables = ("history", "accounts", "tellers", "branches")
        return {f"pgbench_{table}": self.transactions for table in tables}

    def create(self, db: Database) -> None:
        pgbench(db, "--initialize", "--quiet", "--init-steps=dtGvp", f"--scale={self.SCALE}")
        db.sql("ALTER TABLE pgbench_history ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY")

    def write(self, db: Database) -> None:
        db.sql(f"""
            DO $$ DECLARE account int; teller int; branch int; amount int; BEGIN
                FOR n IN 1..{self.transactions} LOOP
                    account := 1 + floor(random() * {100_000 * self.SCALE});
                    teller := 1 + floor(random() * {10 * self.SCALE});
                    branch := 1 + floor(random() * {self.SCALE});
                    amount := random() * 10000 - 5000;
                    UPDATE pgbench_accounts SET abalance = abalance + amount WHERE aid = account;
                    UPDATE pgbench_tellers SET tbalance = tbalance + amount WHERE tid = teller;
                    UPDATE pgbench_branches SET bbalance = bbalance + amount WHERE bid = branch;
                    INSERT INTO pgbench_history (tid, bid, aid, delta, mtime)
                    VALUES (teller, branch, account, amount, CURRENT_TIMESTAMP);
                    COMMIT;
                END LOOP;
            END $$""")


# At the size of a rehearsal, which takes Debezium several seconds.
BULK = Inserts("1,000-row transactions", 250, 1000)
ONE_ROW = Inserts("One-row transactions", 150_000, 1)
MIX = PgbenchMix("pgbench's mix", 50_000)
WIDE = WideInserts("Wide rows with jsonb", 700, 100)
SNAPSHOT = ExistingRows("Snapshot", 350, 1000)
