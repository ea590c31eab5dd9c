"""The statements of the workload, in a transaction that keeps count of its changes.

A change's ordinal is its number among all the changes of its transaction, to whatever table,
without those that were rolled back. Counting them here gives the checker the ordinals to expect.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg.rows import TupleRow
from psycopg.types.json import Jsonb

from torture.checker import BODY_SQL, body_of
from torture.journal import ENVELOPE_OF

Connection = psycopg.Connection[TupleRow]

WAL_POSITION_SQL = "pg_current_wal_insert_lsn() - '0/0'"

# No sink has these tables. ON CONFLICT looks for a conflict, inserts, and takes its insert back if
# there is a conflict after all. That needs a race, for which the index of "contested" stands in.
SCHEMA = """
    CREATE TABLE ledger (lsn numeric, xid xid8, rows jsonb);
    CREATE TABLE bystander (id bigint, body text);
    ALTER TABLE bystander ALTER body SET STORAGE EXTERNAL;
    CREATE TABLE keyed_bystander (LIKE mirror INCLUDING ALL);
    CREATE TABLE contested (LIKE bystander INCLUDING ALL);
    CREATE FUNCTION sometimes_zero(id bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN CASE WHEN random() < 0.4 THEN 0 ELSE id END; END';
    CREATE UNIQUE INDEX ON contested (sometimes_zero(id));
    INSERT INTO contested VALUES (0);
    CREATE SEQUENCE versions START 2;
"""

_OUT_OF_LINE_BYTES = 2500
_ROWS_PER_OUT_OF_LINE_VALUE = 97

_NEW_ROWS = """
    INSERT INTO {table} (id, version, body)
    SELECT id, nextval('versions'), {body} FROM generate_series({first}::bigint, {last}) id
"""
_RANGE = "id BETWEEN {first} AND {last}"

# What a client may do to a range of its keys, with the weight of each.
KEYED_STATEMENTS = {
    _NEW_ROWS + "ON CONFLICT DO NOTHING": 2,
    _NEW_ROWS
    + "ON CONFLICT (id) DO UPDATE SET version = excluded.version, body = excluded.body": 2,
    "UPDATE {table} SET version = nextval('versions') WHERE " + _RANGE: 3,
    "DELETE FROM {table} WHERE " + _RANGE: 2,
    "UPDATE {table} t SET id = -id, version = nextval('versions') "
    "WHERE NOT EXISTS (SELECT FROM {table} WHERE id = -t.id OFFSET 0) AND " + _RANGE: 2,
}

# `append` ignores an update, but it moves a row from under a scan.
_MOVE_A_ROW = """
    UPDATE plain SET body = body
    WHERE ctid = (SELECT ctid FROM plain WHERE ctid = %s::tid FOR UPDATE SKIP LOCKED)
"""

_MIXED_BODY_SQL = f"""rpad(md5(random()::text), CASE WHEN id % {_ROWS_PER_OUT_OF_LINE_VALUE} = 1
                                                THEN {_OUT_OF_LINE_BYTES} ELSE 12 END)"""


class Transaction:
    """Begins at once. If a statement fails, close the connection."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._changes = 0
        self._appended: list[tuple[str, int, int]] = []
        connection.execute("BEGIN")

    def commit(self) -> int:
        """Enter the appended rows in the ledger, commit, and return how many there are."""
        self._connection.execute("SELECT pg_advisory_xact_lock(0)")
        self._connection.execute(
            f"INSERT INTO ledger VALUES ({WAL_POSITION_SQL}, pg_current_xact_id(), %s)",
            [Jsonb(self._appended)],
        )
        self._connection.execute("COMMIT")
        return sum(length for _, _, length in self._appended)

    def roll_back(self) -> None:
        self._connection.execute("ROLLBACK")

    @contextmanager
    def savepoint(self, *, roll_back: bool) -> Iterator[None]:
        changes, appended = self._changes, len(self._appended)
        self._connection.execute("SAVEPOINT part")
        yield
        if roll_back:
            self._connection.execute("ROLLBACK TO part")
            self._changes = changes
            del self._appended[appended:]
        self._connection.execute("RELEASE part")

    def insert(self, table: str, rows: range) -> None:
        self._insert(table, rows, BODY_SQL)
        self._appended.append((table, rows.start, len(rows)))

    def copy(self, table: str, rows: range) -> None:
        """Copied rows share WAL records. A partitioned table would write them out of order."""
        if table == "parted":
            self.insert(table, rows)
            return
        self._copy(table, [f"{row}\t{body_of(row)}\n" for row in rows])
        self._appended.append((table, rows.start, len(rows)))

    def move_a_row(self, page: int, item: int) -> None:
        self._changes += self._connection.execute(_MOVE_A_ROW, [f"({page},{item})"]).rowcount

    def insert_aside(self, rows: range) -> None:
        self._insert("bystander", rows, _MIXED_BODY_SQL)

    def copy_aside(self, rows: range) -> None:
        large = "x" * _OUT_OF_LINE_BYTES
        bodies = ("x" if row % _ROWS_PER_OUT_OF_LINE_VALUE else large for row in rows)
        self._copy("bystander", [f"0\t{body}\n" for body in bodies])

    def contest_aside(self, rows: range) -> None:
        self._insert("contested", rows, _MIXED_BODY_SQL, "ON CONFLICT DO NOTHING")

    def fill(self, table: str, keys: range) -> None:
        """Insert a keyed table's existing rows. In the mirror, key 0 alone has a large value."""
        body = f"rpad(id::text, CASE id WHEN 0 THEN {_OUT_OF_LINE_BYTES} ELSE 12 END)"
        self._change_noted(
            f"""INSERT INTO {table} (id, version, body) SELECT id, 1, {body}
                FROM generate_series({keys.start}, {keys[-1]}, {keys.step}) id"""
        )

    def change(self, statement: str, table: str, first: int, last: int) -> None:
        """Run one of KEYED_STATEMENTS."""
        body = "left(md5(random()::text), 12)" if table == "mirror" else _MIXED_BODY_SQL
        statement = statement.format(table=table, first=first, last=last, body=body)
        if table in ENVELOPE_OF:
            self._change_noted(statement)
        else:
            self._changes += self._connection.execute(statement).rowcount

    def update_beside_large_value(self) -> None:
        """A change for which the worker has to read the mirror's TOAST table."""
        self._change_noted("UPDATE mirror SET version = nextval('versions') WHERE id = 0")

    def _change_noted(self, statement: str) -> None:
        """The statement's changes are followed by as many inserts into the journal."""
        self._connection.execute(f"SET LOCAL torture.ordinal = {self._changes}; {statement}")
        [(last,)] = self._connection.execute("SHOW torture.ordinal").fetchall()
        self._changes += 2 * (int(last) - self._changes)

    def _insert(self, table: str, rows: range, body: str, clause: str = "") -> None:
        numbers = f"generate_series({rows.start}::bigint, {rows[-1]}) id"
        statement = f"INSERT INTO {table} (id, body) SELECT id, {body} FROM {numbers} {clause}"
        self._changes += self._connection.execute(statement).rowcount

    def _copy(self, table: str, lines: list[str]) -> None:
        with self._connection.cursor().copy(f"COPY {table} (id, body) FROM STDIN") as copy:
            copy.write("".join(lines))
        self._changes += len(lines)
