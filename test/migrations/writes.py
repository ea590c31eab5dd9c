"""Random changes of rows. A value for a hidden column is marked, so that a leak can be found."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import Random

import psycopg
from psycopg import errors

from migrations.model import IDS_PER_PARTITION, NEXT_NUMBER, Column, Table
from rig import Database

MARK = "SECRET"

# The sink's "row.max.bytes".
ROW_MAX_BYTES = 100_000

# What a session meets while another migrates the table, or crashes the server.
COLLISIONS = (
    errors.LockNotAvailable,
    errors.DeadlockDetected,
    errors.SerializationFailure,
    errors.UndefinedTable,
    errors.InvalidSchemaName,
    errors.CheckViolation,
)

# Too varied to be compressed, so it is stored out of line.
_LARGE = "(SELECT string_agg(md5(g || '{}'), '') FROM generate_series(1, 90) g)"


def _value(table: Table, column: Column, rng: Random) -> str:
    number = rng.randrange(1_000_000)
    if column.role == "group":
        return str(number % 4)
    if rng.random() < 0.1:
        return "NULL"
    if not column.is_text:
        return str(number)
    word = f"'{MARK if table.hides(column) and not column.will_show else 'plain'}{number}'"
    is_large = column.type == "text" and rng.random() < 0.03
    return f"{word} || {_LARGE.format(number)}" if is_large else word


def _new_id(table: Table, rng: Random) -> str:
    number = rng.choice(sorted(table.partitions)) if table.partitions else 0
    return f"{number * IDS_PER_PARTITION} + {NEXT_NUMBER}"


def _writable(table: Table) -> list[Column]:
    return [column for column in table.columns if column.role in ("data", "group")]


def insert(table: Table, rng: Random, rows: int) -> str:
    columns = _writable(table)
    names = ", ".join(column.name for column in [table.column("id"), *columns])
    values = (
        ", ".join([_new_id(table, rng), *(_value(table, column, rng) for column in columns)])
        for _ in range(rows)
    )
    return f"INSERT INTO {table} ({names}) VALUES ({'), ('.join(values)})"


def fill(table: Table, column: Column, rng: Random) -> str:
    return f"UPDATE {table} SET {column.name} = {_value(table, column, rng)}"


def random_write(table: Table, rng: Random) -> str:
    some = f"WHERE {table.column('id').name} % 7 = {rng.randrange(7)}"
    draw = rng.random()
    if draw < 0.35:
        return insert(table, rng, rng.randint(1, 3))
    if draw < 0.75:
        return f"{fill(table, rng.choice(_writable(table)), rng)} {some}"
    if draw < 0.87:
        keys = [column for column in table.columns if column.role in ("id", "alt")]
        key = rng.choice(keys)
        value = _new_id(table, rng) if key.role == "id" else "DEFAULT"
        return f"UPDATE {table} SET {key.name} = {value} {some}"
    return f"DELETE FROM {table} {some}"


def oversized_row(table: Table, rng: Random) -> str | None:
    """A row that becomes a dead letter, and is deleted at once. None if no column can hold it."""
    fitting = [column.name for column in table.sent_columns() if column.type == "text"]
    if not fitting:
        return None
    key = table.column("id").name
    newest = f"WHERE {key} % {IDS_PER_PARTITION} = currval('public.numbers')"
    new_row = insert(table, rng, 1)
    return (
        f"{new_row}; UPDATE {table} SET {table.column('group').name} = 0,"
        f" {fitting[0]} = repeat('x', {2 * ROW_MAX_BYTES}) {newest};"
        f" DELETE FROM {table} WHERE length({fitting[0]}) > {ROW_MAX_BYTES}"
    )


@contextmanager
def in_background(database: Database, names: list[str], seed: float) -> Iterator[None]:
    """Keep writing to these tables, whatever state they are in.

    These writes queue behind a migration's locks, and go ahead the moment that it commits. They
    name only the one column that no migration touches.
    """
    rng, stopping = Random(seed), threading.Event()
    failures: list[Exception] = []

    def write(connection: psycopg.Connection[tuple[object, ...]]) -> None:
        table, some = rng.choice(names), f"WHERE n % 10 = {rng.randrange(10)}"
        choices = [
            f"INSERT INTO {table} DEFAULT VALUES",
            f"UPDATE {table} SET n = n + 1 {some}",
            f"UPDATE {table} SET n = n + 3 {some}; SELECT pg_sleep(0.003)",
            f"INSERT INTO {table} DEFAULT VALUES; DELETE FROM {table} {some}",
        ]
        with suppress(*COLLISIONS):
            connection.execute(rng.choice(choices))

    def keep_writing() -> None:
        while not stopping.wait(0.02):
            try:
                with database.connect() as connection:
                    connection.execute("SET lock_timeout = '200ms'; SET deadlock_timeout = '10ms'")
                    while not stopping.wait(0.02):
                        write(connection)
            except psycopg.Error as error:
                if error.sqlstate is not None and not error.sqlstate.startswith("57P"):
                    failures.append(error)
                    return

    thread = threading.Thread(target=keep_writing)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
    assert not failures, f"a write in the background failed: {failures[0]}"
