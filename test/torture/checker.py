"""Compares what a consumer saw with what the database committed. It does no I/O.

Every row has a number of its own, and a transaction writes rising numbers from a range that no
other uses. So the checker needs one byte for each row and a few words for each transaction, and
keeps no message. That is for the tables that are sent with `append`; see also change_checker.py.
"""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

Kind = Literal[
    "lost",
    "duplicate",
    "disorder",
    "torn",
    "phantom",
    "wrong value",
    "wrong id",
    "unequal",
    "unaccounted",
]

# It begins with its offset.
Message = TypeVar("Message", bound=tuple[Any, ...])

_EXAMPLES_OF_EACH_KIND = 5

# A row's byte is 0 if it was never committed, else its topic's number, plus this once it is seen.
_SEEN = 0x80
_IS_UNSEEN = bytes(0 < byte < _SEEN for byte in range(256))


def body_of(row: int) -> str:
    """The text that a row holds. BODY_SQL says the same."""
    return f"{row * 7}{'x' * (row % 23)}"


BODY_SQL = "(id * 7)::text || repeat('x', (id % 23)::int)"


class Rows(NamedTuple):
    """Consecutive rows that go to one topic."""

    topic: str
    first: int
    length: int


class Commit(NamedTuple):
    """A source transaction. Those that a scan may cover are neither ordered nor atomic."""

    lsn: int  # at or before its commit record, and after that of the one before
    rows: Sequence[Rows]
    streamed: bool = True
    may_split: bool = False


@dataclass
class Verdict:
    rows: int = 0
    transactions: int = 0
    changes: Counter[str] = field(default_factory=Counter)  # of keyed tables, by operation
    repeats: int = 0  # that at-least-once allows
    splits: int = 0  # that `history` owns up to
    counts: Counter[Kind] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)

    def add(self, kind: Kind, example: str, count: int = 1) -> None:
        if self.counts[kind] < _EXAMPLES_OF_EACH_KIND:
            self.examples.append(f"{kind}: {example}")
        self.counts[kind] += count

    def assert_clean(self) -> None:
        assert not self.counts, "\n".join([str(dict(self.counts)), *self.examples])


class Checker:
    """Takes the source transactions in commit order, then each partition, then gives a verdict."""

    def __init__(self, commits: Iterable[Commit], *, exactly_once: bool) -> None:
        self.exactly_once = exactly_once
        self.findings = Verdict()
        self._topics: dict[str, int] = {}
        self._rows = bytearray()
        self._may_split: set[int] = set()
        self._split: set[int] = set()

        # These are by rank in commit order.
        self._lsns, self._firsts, self._ends = array("q"), array("q"), array("q")
        self._streamed = bytearray()
        for commit in commits:
            self._expect(commit)
        self._kafka_transactions = array("q", [-1]) * len(self._firsts)
        self._ranks_by_row = array("q", sorted(range(len(self._firsts)), key=self._first_row))

    def rank_at(self, lsn: int) -> int:
        """The rank of the transaction that has its ledger entry or its commit record there."""
        return bisect_right(self._lsns, lsn) - 1

    def is_streamed(self, rank: int) -> bool:
        return bool(self._streamed[rank])

    def _first_row(self, rank: int) -> int:
        return self._firsts[rank]

    def _expect(self, commit: Commit) -> None:
        for topic, first, length in commit.rows:
            number = self._topics.setdefault(topic, len(self._topics) + 1)
            self._rows.extend(bytes(max(first + length - len(self._rows), 0)))
            self._rows[first : first + length] = bytes([number]) * length
            self.findings.rows += length
        if commit.may_split:
            self._may_split.add(len(self._firsts))
        self._lsns.append(commit.lsn)
        self._firsts.append(commit.rows[0].first if commit.rows else -1)
        self._ends.append(commit.rows[-1].first + commit.rows[-1].length if commit.rows else -1)
        self._streamed.append(commit.streamed)
        self.findings.transactions += 1

    def with_kafka_transactions(
        self, name: str, messages: Iterable[Message], kafka_transactions: Sequence[int]
    ) -> Iterator[tuple[int, Message]]:
        """Pair a partition's messages with the numbers of their Kafka transactions, or with -1.

        `kafka_transactions` numbers the committed ones that wrote to this partition. Each ends in
        a marker, which takes an offset, so the nth run of consecutive offsets is the nth of them.
        """
        next_offset, runs, number = -1, 0, -1
        for message in messages:
            if message[0] != next_offset:
                number = kafka_transactions[runs] if runs < len(kafka_transactions) else -1
                runs += 1
            next_offset = message[0] + 1
            yield number, message

        if self.exactly_once and runs != len(kafka_transactions):
            self.findings.add(
                "unaccounted",
                f"{name} has {runs} runs of messages, "
                f"from {len(kafka_transactions)} Kafka transactions",
            )

    def read_partition(
        self,
        topic: str,
        partition: int,
        messages: Iterable[tuple[int, int, str]],
        kafka_transactions: Sequence[int] = (),
    ) -> None:
        """Check the (offset, row, body) of each committed message, in the order of offsets."""
        rows, unseen = self._rows, self._topics.get(topic, -1)
        name, kafka_transaction = f"{topic}[{partition}]", -1
        first = end = rank = 0  # of the source transaction that the last row was in
        streamed = False
        latest_rank = latest_row = -1

        def place() -> str:
            return f"row {row} at {name}@{offset}"

        for number, message in self.with_kafka_transactions(name, messages, kafka_transactions):
            offset, row, body = message
            if number != kafka_transaction:
                kafka_transaction, end = number, 0

            if body != body_of(row):
                self.findings.add("wrong value", f"{place()} is {body[:80]!r}")
            if not 0 <= row < len(rows) or rows[row] != unseen:
                self._reject(row, unseen, place())
                continue
            rows[row] = unseen | _SEEN

            if not first <= row < end:
                index = bisect_right(self._ranks_by_row, row, key=self._first_row) - 1
                rank = self._ranks_by_row[index]
                first, end = self._firsts[rank], self._ends[rank]
                streamed = bool(self._streamed[rank])
                if streamed and kafka_transaction >= 0:
                    self.assign(rank, kafka_transaction, place())
            if streamed:
                if rank < latest_rank or (rank == latest_rank and row < latest_row):
                    self.findings.add("disorder", f"{place()} follows row {latest_row}")
                latest_rank, latest_row = rank, row

    def set_aside(self, dead_letters: Iterable[int]) -> None:
        """Take rows as delivered that became dead letters. Call it after the last partition."""
        for row in dead_letters:
            number = self._rows[row] & ~_SEEN if 0 <= row < len(self._rows) else 0
            if number and self._rows[row] == number:
                self._rows[row] |= _SEEN
            else:
                self._reject(row, number, f"row {row} as a dead letter")

    def _reject(self, row: int, unseen: int, place: str) -> None:
        if not 0 <= row < len(self._rows) or self._rows[row] != unseen | _SEEN:
            self.findings.add("phantom", f"{place} was not committed to that topic")
        else:
            self.note_repeat(place)

    def note_repeat(self, place: str) -> None:
        if self.exactly_once:
            self.findings.add("duplicate", place)
        else:
            self.findings.repeats += 1

    def assign(self, rank: int, kafka_transaction: int, place: str) -> None:
        """Note that a message of a source transaction is in a Kafka transaction."""
        earlier = self._kafka_transactions[rank]
        self._kafka_transactions[rank] = kafka_transaction
        if earlier in (-1, kafka_transaction) or rank in self._split:
            return
        self._split.add(rank)
        if rank in self._may_split:
            self.findings.splits += 1
        else:
            self.findings.add(
                "torn",
                f"{place} is in Kafka transaction {kafka_transaction}, and others of the commit "
                f"after LSN {self._lsns[rank]:X} are in {earlier}",
            )

    def verdict(self) -> Verdict:
        unseen = self._rows.translate(_IS_UNSEEN)
        if lost := unseen.count(1):
            self.findings.add("lost", f"rows between {unseen.find(1)} and {unseen.rfind(1)}", lost)
        return self.findings
