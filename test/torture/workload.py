"""Concurrent transactions over several tables, and the ledger that says which ones committed.

A transaction's last act is to enter its rows in the ledger, with the WAL's position, under a lock
that it holds until it has committed. So the ledger has the outcome of a commit that a crash left
unanswered, and has the order of commits, and it owes neither to logical decoding.
"""

import random
import threading
from bisect import bisect_left
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from itertools import chain, pairwise

import psycopg

from rig import Database
from torture import journal, transaction
from torture.checker import Commit, Rows
from torture.transaction import KEYED_STATEMENTS, Connection, Transaction

# The tables that are sent with `append`. A topic is named after its table, so two share one.
TOPIC_OF = {"plain": "plain", "other.plain": "plain", "parted": "parted", "single": "single"}
PARTITIONS_OF = {"plain": 4, "parted": 2, "single": 1, "mirror": 4, "events": 4}

_SCHEMA = """
    CREATE TABLE plain (id bigint, body text);
    CREATE SCHEMA other;
    CREATE TABLE other.plain (LIKE plain);
    CREATE TABLE single (LIKE plain);
    CREATE TABLE parted (LIKE plain) PARTITION BY HASH (id);
    CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
"""

_MIRROR_TOAST_INDEX = """
    SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class ON indrelid = reltoastrelid
    WHERE oid = 'mirror'::regclass
"""

_WRITERS = 3
_ROWS_PER_PAGE = 120
_LARGEST_COPY = 3000
_LARGEST_CONTEST = 100

# Of each statement on a keyed table or a bystander, as a share of the rows that it goes with.
_SIDE_SHARE = 0.25

# Of a transaction that is to be split. Its first half has to fill a few batches.
_ROWS_IN_AN_EIGHTH = 1000

# A smart shutdown waits for every client to leave.
_TRANSACTIONS_PER_CONNECTION = 10


class Workload:
    """Writes at full speed until `allowance` rows have committed, and a trickle from then on.

    Only appended rows count. In the keyed tables each client has a range of keys and their
    negatives, which it uses again and again. So those tables stay small, and nothing deadlocks.
    """

    def __init__(self, database: Database, seed: int, largest_transaction: int) -> None:
        self.allowance = 0
        self.committed = 0  # not counting commits that went unanswered
        # Until it is set the keyed tables stand still, so that their snapshot is known exactly.
        self.changes_keyed_tables = False
        self._database = database
        self._seed = seed
        self._largest = largest_transaction
        self._keys_per_client = max(largest_transaction // 20, 200)
        self._lock = threading.Lock()
        self._next_row = 0
        self._existing_pages = 1
        self._stopping = threading.Event()
        self._writers: list[Future[None]] = []
        database.sql(_SCHEMA + journal.SCHEMA + transaction.SCHEMA)

    def commit(self, rows_per_table: int) -> None:
        """Append to every table in one transaction."""
        work = Transaction(self._database.connection)
        rows = self._reserve(rows_per_table * len(TOPIC_OF))
        for n, table in enumerate(TOPIC_OF):
            work.insert(table, rows[n * rows_per_table : (n + 1) * rows_per_table])
        self._commit(work)
        self._existing_pages += rows_per_table // _ROWS_PER_PAGE

    def fill_keyed_tables(self) -> int:
        """Give every other positive key a row, for the snapshot. Returns how many there are."""
        keys = range(0, (_WRITERS + 1) * self._keys_per_client, 2)
        work = Transaction(self._database.connection)
        for table in journal.ENVELOPE_OF:
            work.fill(table, keys)
        self._commit(work)
        return len(keys) * len(journal.ENVELOPE_OF)

    @contextmanager
    def stalled_in_a_transaction(self, chance: random.Random) -> Iterator[None]:
        """Commit a transaction that the worker can decode only half of until the block ends."""
        work = Transaction(self._database.connection)
        rows = self._reserve(8 * _ROWS_IN_AN_EIGHTH)
        for n in range(8):
            if n == 4:
                work.update_beside_large_value()
            part = rows[n * _ROWS_IN_AN_EIGHTH : (n + 1) * _ROWS_IN_AN_EIGHTH]
            self._write_parts(work, chance, _WRITERS, part)

        # The journal's trigger reads the value too, so not before now. LOCK refuses a TOAST table.
        index = self._database.value(_MIRROR_TOAST_INDEX)
        with closing(self._database.connect()) as holder:
            holder.execute(f"BEGIN; SET LOCAL lock_timeout = '30s'; REINDEX INDEX {index}")
            self._commit(work)
            yield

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
        splits = sorted(split_lsns)
        total = 0
        for (lsn, rows), (next_lsn, _) in pairwise(entries):
            total += sum(length for _, _, length in rows)
            yield Commit(
                lsn,
                [Rows(self._database.topic(TOPIC_OF[table]), *rest) for table, *rest in rows],
                streamed=lsn >= streamed_from,
                may_split=bisect_left(splits, lsn) < bisect_left(splits, next_lsn),
            )
        stored = sum(self._database.value(f"SELECT count(*) FROM {table}") for table in TOPIC_OF)
        assert stored == total, f"the tables have {stored} rows, and the ledger has {total}"

    def _reserve(self, count: int) -> range:
        with self._lock:
            self._next_row += count
            return range(self._next_row - count, self._next_row)

    def _commit(self, work: Transaction) -> None:
        appended = work.commit()
        with self._lock:
            self.committed += appended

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
                        self._transact(connection, chance, number, size)
            except psycopg.OperationalError as error:
                if error.sqlstate is not None and not error.sqlstate.startswith("57P"):
                    raise
                self._stopping.wait(0.1)

    def _choose_size(self, chance: random.Random) -> int:
        (limit,) = chance.choices([10, 500, 10_000, self._largest], [400, 400, 195, 5])
        return chance.randint(1, min(limit, self._largest))

    def _transact(
        self, connection: Connection, chance: random.Random, client: int, size: int
    ) -> None:
        work = Transaction(connection)
        self._write_parts(work, chance, client, self._reserve(size))
        if chance.random() < 0.1:
            work.roll_back()
        else:
            self._commit(work)

    def _write_parts(
        self, work: Transaction, chance: random.Random, client: int, whole: range
    ) -> None:
        cuts = {whole.start, whole.stop, *(chance.choice(whole) for _ in range(5))}
        for start, end in pairwise(sorted(cuts)):
            rows = range(start, end)
            side = rows[: 1 + int(len(rows) * _SIDE_SHARE)]
            with _perhaps_savepoint(work, chance):
                if chance.random() < 0.4:
                    with _perhaps_savepoint(work, chance):
                        self._write_aside(work, chance, client, side)
                is_copied = len(rows) <= _LARGEST_COPY and chance.random() < 0.2
                (work.copy if is_copied else work.insert)(chance.choice(list(TOPIC_OF)), rows)
                if chance.random() < 0.6 and self.changes_keyed_tables:
                    table = chance.choice(list(journal.ENVELOPE_OF))
                    with _perhaps_savepoint(work, chance):
                        self._change(work, chance, client, table, len(side))
        if chance.random() < 0.2:
            work.move_a_row(chance.randrange(self._existing_pages), chance.randint(1, 100))

    def _write_aside(
        self, work: Transaction, chance: random.Random, client: int, rows: range
    ) -> None:
        """Write to a table that no sink has."""
        luck = chance.random()
        if luck < 0.2:
            work.insert_aside(rows)
        elif luck < 0.4:
            work.copy_aside(rows[:_LARGEST_COPY])
        elif luck < 0.6:
            work.contest_aside(rows[:_LARGEST_CONTEST])
        else:
            self._change(work, chance, client, "keyed_bystander", len(rows))

    def _change(
        self, work: Transaction, chance: random.Random, client: int, table: str, count: int
    ) -> None:
        count = min(count, self._keys_per_client)
        first = client * self._keys_per_client + 1
        first += chance.randint(0, self._keys_per_client - count)
        if chance.random() < 0.5:
            first = -(first + count - 1)
        (statement,) = chance.choices(list(KEYED_STATEMENTS), list(KEYED_STATEMENTS.values()))
        work.change(statement, table, first, first + count - 1)


def _perhaps_savepoint(work: Transaction, chance: random.Random) -> AbstractContextManager[None]:
    luck = chance.random()
    return work.savepoint(roll_back=luck < 0.1) if luck < 0.3 else nullcontext()
