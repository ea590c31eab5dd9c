"""Compares the messages of a keyed topic with its table's changes. It does no I/O.

An event id names a commit and an ordinal, and the journal says what change the workload made
there. So a message passes only if both its contents and its id are right, and even two tombstones
of one key can be told apart. Only one partition's changes are in memory at a time.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from torture.checker import Checker


class Change(NamedTuple):
    """A message that is owed. Those from before the sink are the inserts of the existing rows."""

    lsn: int  # of its transaction in the ledger
    ordinal: int
    operation: str  # "c", "u" or "d"
    key: int
    content: str | None  # None for a tombstone


class Event(NamedTuple):
    """A message that came."""

    offset: int
    id: str
    operation: str  # or "r", for a snapshot row
    key: int
    content: str | None


# A change's commit rank and ordinal, and False for a delete, which in a change of key goes first.
_Turn = tuple[int, int, bool]


class ChangeChecker:
    """Takes each partition of the keyed topics, and adds its findings to those of `checker`."""

    def __init__(self, checker: Checker, dead_letter_ids: Iterable[str] = ()) -> None:
        self._checker = checker
        self._set_aside: dict[tuple[int, int], str] = {}
        self._matched_set_aside: set[tuple[int, int]] = set()
        for event_id in dead_letter_ids:
            if (change_id := self._parse(event_id)) in self._set_aside:
                checker.note_repeat(f"{event_id} as a dead letter")
            self._set_aside[change_id] = event_id

    def _parse(self, event_id: str) -> tuple[int, int]:
        """The rank of the commit, and the ordinal. A snapshot row has neither."""
        if "s" in event_id:
            return -1, -1
        lsn, ordinal, _ = event_id.split("-")
        return self._checker.rank_at(int(lsn, 16)), int(ordinal, 16)

    def read_partition(
        self,
        name: str,
        changes: Iterable[Change],
        events: Iterable[Event],
        rows: Mapping[int, str],
        kafka_transactions: Sequence[int] = (),
    ) -> None:
        """Check a partition against the changes of its keys, and the rows that those now have."""
        checker = self._checker
        partition = _Partition(checker, name)
        for change in changes:
            rank = checker.rank_at(change.lsn)
            is_set_aside = (rank, change.ordinal) in self._set_aside
            if is_set_aside:
                self._matched_set_aside.add((rank, change.ordinal))
            partition.expect(rank, change, is_set_aside=is_set_aside)
        for number, event in checker.with_kafka_transactions(name, events, kafka_transactions):
            if event.operation == "r":
                partition.take_snapshot_row(event)
            else:
                turn = (*self._parse(event.id), event.operation != "d")
                partition.take_change(event, turn, number)
        partition.finish(rows)

    def finish(self) -> None:
        """Call it after the last partition."""
        for change_id in self._set_aside.keys() - self._matched_set_aside:
            example = f"the dead letter {self._set_aside[change_id]} is no committed change"
            self._checker.findings.add("phantom", example)


class _Partition:
    def __init__(self, checker: Checker, name: str) -> None:
        self._checker = checker
        self._findings = checker.findings
        self._name = name
        self._owed: dict[_Turn, Change] = {}
        self._set_aside: set[_Turn] = set()
        self._event_ids: dict[_Turn | int, str] = {}  # as first seen; a snapshot row's is by key
        self._latest: tuple[_Turn, str] = ((-1, 0, False), "")

        # These are by key.
        self._existing: dict[int, str | None] = {}
        self._streamed: set[int] = set()
        self._live: dict[int, str | None] = {}

    def expect(self, rank: int, change: Change, *, is_set_aside: bool) -> None:
        if not self._checker.is_streamed(rank):
            self._existing[change.key] = change.content
            return
        turn = (rank, change.ordinal, change.operation != "d")
        self._owed[turn] = change
        self._findings.changes[change.operation] += 1
        if is_set_aside:
            self._set_aside.add(turn)

    def take_snapshot_row(self, event: Event) -> None:
        self._live[event.key] = event.content
        if event.key not in self._existing:
            self._findings.add("phantom", f"{self._describe(event)} was not in the snapshot")
            return
        if event.content != self._existing[event.key]:
            self._findings.add("wrong value", self._describe(event))

        # At-least-once may go back to before a change. It must then send that again, or the
        # partition ends unequal to the table.
        is_first = self._is_first(event.key, event)
        if is_first and event.key in self._streamed and self._checker.exactly_once:
            self._findings.add("disorder", f"{self._describe(event)} follows a change of its key")

    def take_change(self, event: Event, turn: _Turn, kafka_transaction: int) -> None:
        self._streamed.add(event.key)
        self._live[event.key] = None if event.operation == "d" else event.content
        change = self._owed.get(turn)
        if change is None:
            self._findings.add("phantom", f"{self._describe(event)} is no committed change")
            return
        if event[2:] != change[2:]:
            self._findings.add("wrong value", f"{self._describe(event)} should be {change}")
        if turn in self._set_aside:
            self._checker.note_repeat(f"{self._describe(event)} is a dead letter too")
        if not self._is_first(turn, event):
            return

        latest_turn, latest_id = self._latest
        if turn < latest_turn:
            self._findings.add("disorder", f"{self._describe(event)} follows {latest_id}")
        elif event.id <= latest_id:
            self._findings.add("wrong id", f"{self._describe(event)} is not above {latest_id}")
        self._latest = turn, event.id
        if kafka_transaction >= 0:
            self._checker.assign(turn[0], kafka_transaction, f"{self._name}@{event.offset}")

    def _is_first(self, which: _Turn | int, event: Event) -> bool:
        first_id = self._event_ids.get(which)
        if first_id is None:
            self._event_ids[which] = event.id
        elif first_id != event.id:
            self._findings.add("wrong id", f"{self._describe(event)} first came as {first_id}")
        else:
            self._checker.note_repeat(self._describe(event))
        return first_id is None

    def finish(self, rows: Mapping[int, str]) -> None:
        for turn, change in self._owed.items():
            if turn not in self._event_ids and turn not in self._set_aside:
                self._findings.add("lost", f"{change} in {self._name}")

        # A scan may leave out a row of which the stream sends a change.
        changed = {change.key for change in self._owed.values()}
        for key in self._existing.keys() - changed - self._event_ids.keys():
            self._findings.add("lost", f"the existing key {key} in {self._name}")

        excused = {self._owed[turn].key for turn in self._set_aside}
        for key in (self._live.keys() | rows.keys()) - excused:
            if (last := self._live.get(key)) != (row := rows.get(key)):
                example = f"key {key} ends as {last} in {self._name}, and as {row} in the table"
                self._findings.add("unequal", example)

    def _describe(self, event: Event) -> str:
        return f"{event} in {self._name}"
