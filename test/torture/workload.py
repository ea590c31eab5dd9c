"""Concurrent transactions over several tables, and the ledger that says which ones committed.

A transaction's last act is to enter its rows in the ledger, with the WAL's position, under a lock
that it holds until it has committed. So the ledger has the outcome of a commit that a crash left
unanswered, and has the order of commits, and it owes neither to logical decoding.
"""

import random
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, pairwise

import psycopg
from psycopg.rows import TupleRow
from psycopg.types.json import Jsonb

from rig import Database
from torture.checker import BODY_SQL, Commit, Rows, body_of

# A table's topic is named after it, so two tables share one.
TOPIC_OF = {"plain": "plain", "other.plain": "plain", "parted": "parted", "single": "single"}
PARTITIONS_OF = {"plain": 4, "parted": 2, "single": 1}

_SCHEMA = """
    CREATE TABLE plain (id bigint, body text);
    CREATE SCHEMA other;
    CREATE TABLE other.plain (LIKE plain);
    CREATE TABLE single (LIKE plain);
    CREATE TABLE parted (LIKE plain) PARTITION BY HASH (id);
    CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE TABLE bystander (LIKE plain);
    CREATE TABLE ledger (lsn numeric, rows jsonb);
"""

WAL_POSITION_SQL = "pg_current_wal_insert_lsn() - '0/0'"

# `append` ignores an update, but it moves a row from under a scan.
_MOVE_A_ROW = """
    UPDATE plain SET body = body
    WHERE ctid = (SELECT ctid FROM plain WHERE ctid = %s::tid FOR UPDATE SKIP LOCKED)
"""

_WRITERS = 3
_ROWS_PER_PAGE = 120
_LARGEST_COPY = 3000

# A smart shutdown waits for every client to leave.
_TRANSACTIONS_PER_CONNECTION = 10

Connection = psycopg.Connection[TupleRow]


class Workload:
    """Writes at full speed until `allowance` rows have committed, and a trickle from then on."""

    def __init__(self, database: Database, seed: int, largest_transaction: int) -> None:
        self.allowance = 0
        self.committed = 0  # not counting commits that went unanswered
        self._database = database
        self._seed = seed
        self._largest = largest_transaction
        self._lock = threading.Lock()
        self._next_row = 0
        self._existing_pages = 1
        self._stopping = threading.Event()
        self._writers: list[Future[None]] = []
        database.sql(_SCHEMA)

    def commit(self, rows_per_table: int) -> None:
        """Write to every table in one transaction."""
        first = self._reserve(rows_per_table * len(TOPIC_OF))
        connection = self._database.connection
        with connection.transaction():
            written = [
                _insert(connection, table, first + n * rows_per_table, rows_per_table)
                for n, table in enumerate(TOPIC_OF)
            ]
            _enter_in_ledger(connection, written)
        self._count(written)
        self._existing_pages += rows_per_table // _ROWS_PER_PAGE

    @contextmanager
    def running(self) -> Iterator[None]:
        self._stopping.clear()
        with ThreadPoolExecutor(_WRITERS) as pool:
            self._writers = [pool.submit(self._write, n) for n in range(_WRITERS)]
            try:
                yield
            finally:
                self._stopping.set()
        self.check()

    def check(self) -> None:
        """Raise what has ended a writer, if anything has."""
        for writer in self._writers:
            if writer.done():
                writer.result()

    def commits(self, streamed_from: int, split_lsns: Collection[int]) -> Iterator[Commit]:
        """The ledger, in commit order. A commit record lies between its entry and the next."""
        query = "SELECT lsn::bigint, rows FROM ledger ORDER BY lsn"
        entries = chain(self._database.connection.cursor().stream(query), [(1 << 64, [])])
        total = 0
        for (lsn, rows), (next_lsn, _) in pairwise(entries):
            total += sum(length for _, _, length in rows)
            yield Commit(
                [Rows(self._database.topic(TOPIC_OF[table]), *rest) for table, *rest in rows],
                streamed=lsn >= streamed_from,
                may_split=any(lsn <= split < next_lsn for split in split_lsns),
            )
        stored = sum(self._database.value(f"SELECT count(*) FROM {table}") for table in TOPIC_OF)
        assert stored == total, f"the tables have {stored} rows, and the ledger has {total}"

    def _reserve(self, count: int) -> int:
        with self._lock:
            self._next_row += count
            return self._next_row - count

    def _count(self, written: list[tuple[str, int, int]]) -> None:
        with self._lock:
            self.committed += sum(length for _, _, length in written)

    def _write(self, number: int) -> None:
        chance = random.Random(f"{self._seed} writer {number}")
        while not self._stopping.is_set():
            try:
                with self._database.connect() as connection:
                    for _ in range(_TRANSACTIONS_PER_CONNECTION):
                        in_a_hurry = self.committed < self.allowance
                        if self._stopping.wait(0 if in_a_hurry else chance.uniform(0, 0.15)):
                            break
                        size = self._choose_size(chance) if in_a_hurry else chance.randint(1, 8)
                        self._transact(connection, chance, size)
            except psycopg.OperationalError as error:
                if error.sqlstate is not None and not error.sqlstate.startswith("57P"):
                    raise
                self._stopping.wait(0.1)

    def _choose_size(self, chance: random.Random) -> int:
        (limit,) = chance.choices([10, 500, 10_000, self._largest], [400, 400, 195, 5])
        return chance.randint(1, min(limit, self._largest))

    def _transact(self, connection: Connection, chance: random.Random, size: int) -> None:
        first = self._reserve(size)
        cuts = {first, first + size, *(first + chance.randrange(size) for _ in range(5))}
        written = []

        connection.execute("BEGIN")
        for start, end in pairwise(sorted(cuts)):
            table = chance.choice(list(TOPIC_OF))
            write = _copy if end - start <= _LARGEST_COPY and chance.random() < 0.2 else _insert
            luck = chance.random()
            if luck < 0.3:
                connection.execute("SAVEPOINT part")
            rows = write(connection, "bystander" if luck > 0.95 else table, start, end - start)
            if luck < 0.1:
                connection.execute("ROLLBACK TO part")
            elif luck <= 0.95:
                written.append(rows)
        if chance.random() < 0.2:
            address = f"({chance.randrange(self._existing_pages)},{chance.randint(1, 100)})"
            connection.execute(_MOVE_A_ROW, [address])

        if chance.random() < 0.1:
            connection.execute("ROLLBACK")
            return
        _enter_in_ledger(connection, written)
        connection.execute("COMMIT")
        self._count(written)


def _insert(connection: Connection, table: str, first: int, length: int) -> tuple[str, int, int]:
    numbers = f"generate_series({first}::bigint, {first + length - 1}) id"
    connection.execute(f"INSERT INTO {table} (id, body) SELECT id, {BODY_SQL} FROM {numbers}")
    return table, first, length


def _copy(connection: Connection, table: str, first: int, length: int) -> tuple[str, int, int]:
    """Rows that are copied share WAL records. A partitioned table would write them out of order."""
    if table == "parted":
        return _insert(connection, table, first, length)
    with connection.cursor().copy(f"COPY {table} (id, body) FROM STDIN") as copy:
        copy.write("".join(f"{row}\t{body_of(row)}\n" for row in range(first, first + length)))
    return table, first, length


def _enter_in_ledger(connection: Connection, written: list[tuple[str, int, int]]) -> None:
    connection.execute("SELECT pg_advisory_xact_lock(0)")
    connection.execute(f"INSERT INTO ledger VALUES ({WAL_POSITION_SQL}, %s)", [Jsonb(written)])
