"""The checker of `make torture` finds each kind of fault that is planted in a clean delivery."""

import pytest

from torture.change_checker import Change, ChangeChecker, Event
from torture.checker import Checker, Commit, Rows, body_of

# In commit order, which is not that of the rows' numbers. Rows 6 to 9 were rolled back.
COMMITS = [
    Commit(0x100, [Rows("a", 10, 2), Rows("b", 12, 1)]),
    Commit(0x200, [Rows("a", 0, 3), Rows("b", 3, 3)]),
]

# Each partition's committed Kafka transactions by number, with their rows.
CLEAN = {
    ("a", 0): {1: [10, 11], 2: [0, 2]},
    ("a", 1): {2: [1]},
    ("b", 0): {1: [12], 2: [3, 4, 5]},
}


def messages_of(transactions, body):
    offset = 0
    for rows in transactions.values():
        for row in rows:
            yield offset, row, body(row)
            offset += 1
        offset += 1  # the marker


def judge(changes, *, commits=COMMITS, exactly_once=True, body=body_of, dead_letters=()):
    checker = Checker(commits, exactly_once=exactly_once)
    for (topic, partition), transactions in (CLEAN | changes).items():
        numbers = list(transactions) if exactly_once else []
        checker.read_partition(topic, partition, messages_of(transactions, body), numbers)
    checker.set_aside(dead_letters)
    return checker.verdict()


def test_clean_delivery_passes():
    verdict = judge({})
    verdict.assert_clean()
    assert (verdict.rows, verdict.transactions) == (9, 2)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        pytest.param({("b", 0): {1: [12], 2: [3, 5]}}, {"lost": 1}, id="a row lost"),
        pytest.param({("b", 0): {}}, {"lost": 4}, id="a partition lost"),
        pytest.param({("a", 1): {2: [1], 3: [1]}}, {"duplicate": 1}, id="sent again"),
        pytest.param({("a", 1): {2: [1, 2]}}, {"duplicate": 1}, id="in two partitions"),
        pytest.param({("b", 0): {1: [12], 2: [3, 5, 4]}}, {"disorder": 1}, id="rows swapped"),
        pytest.param({("b", 0): {2: [3, 4, 5], 1: [12]}}, {"disorder": 1}, id="commits swapped"),
        pytest.param({("b", 0): {1: [12], 2: [3], 3: [4, 5]}}, {"torn": 1}, id="torn in one place"),
        pytest.param({("a", 1): {3: [1]}}, {"torn": 1}, id="torn across partitions"),
        pytest.param({("b", 0): {2: [12, 3, 4, 5]}}, {"torn": 1}, id="torn across topics"),
        pytest.param({("a", 1): {2: [1, 7]}}, {"phantom": 1}, id="rolled back"),
        pytest.param({("a", 1): {2: [1, 99]}}, {"phantom": 1}, id="never written"),
        pytest.param({("a", 1): {2: [1, 5]}}, {"phantom": 1}, id="in the wrong topic"),
        pytest.param({("a", 1): {2: [1], 3: []}}, {"unaccounted": 1}, id="an empty transaction"),
    ],
)
def test_planted_fault_is_found(changes, expected):
    verdict = judge(changes)
    assert verdict.counts == expected
    with pytest.raises(AssertionError, match=next(iter(expected))):
        verdict.assert_clean()


def test_wrong_value_is_found():
    assert judge({}, body=lambda row: "" if row == 4 else body_of(row)).counts == {"wrong value": 1}


def test_only_a_transaction_with_a_note_may_be_split():
    commits = [COMMITS[0], COMMITS[1]._replace(may_split=True)]
    verdict = judge({("a", 1): {3: [1]}}, commits=commits)
    assert (verdict.counts, verdict.splits) == ({}, 1)
    assert judge({("b", 0): {2: [12, 3, 4, 5]}}, commits=commits).counts == {"torn": 1}


def test_rows_of_a_scan_may_come_in_any_order_but_only_once():
    commits = [COMMITS[0]._replace(streamed=False), COMMITS[1]]
    assert judge({("a", 0): {2: [0, 11, 2], 3: [10]}}, commits=commits).counts == {}
    assert judge({("a", 1): {2: [1, 10]}}, commits=commits).counts == {"duplicate": 1}


def test_at_least_once_may_repeat_but_not_lose_or_overtake():
    verdict = judge({("b", 0): {1: [12, 3, 4, 3, 4, 5]}}, exactly_once=False)
    assert (verdict.counts, verdict.repeats) == ({}, 2)
    assert judge({("b", 0): {1: [12, 3, 3, 5]}}, exactly_once=False).counts == {"lost": 1}
    assert judge({("b", 0): {1: [12, 4, 3, 4, 5]}}, exactly_once=False).counts == {"disorder": 1}


def test_dead_letter_stands_in_for_a_message():
    assert judge({("a", 1): {}}, dead_letters=[1]).counts == {}
    assert judge({}, dead_letters=[1]).counts == {"duplicate": 1}
    assert judge({}, dead_letters=[7]).counts == {"phantom": 1}


# A mirror has keys 1 and 2 from before its sink. The two COMMITS then make these changes.
CHANGES = {
    "existing 1": Change(0x80, 1, "c", 1, "old"),
    "existing 2": Change(0x80, 2, "c", 2, "old"),
    "update": Change(0x100, 4, "u", 1, "first"),
    "update again": Change(0x100, 7, "u", 1, "second"),
    "delete": Change(0x100, 9, "d", 1, None),
    "insert": Change(0x200, 2, "c", 1, "third"),
    "old key": Change(0x200, 5, "d", 1, None),
    "new key": Change(0x200, 5, "c", -1, "third"),
}
TABLE = {2: "old", -1: "third"}


def event_id(lsn, ordinal, number=0):
    return f"{lsn:016x}-{ordinal:012x}-{number:05x}"


EVENTS = {
    "scan 1": ("0000000000000090s00000001-000000000001", "r", 1, "old"),
    "scan 2": ("0000000000000090s00000001-000000000002", "r", 2, "old"),
    "update": (event_id(0x140, 4), "u", 1, "first"),
    "update again": (event_id(0x140, 7), "u", 1, "second"),
    "delete": (event_id(0x140, 9), "d", 1, None),
    "insert": (event_id(0x240, 2), "c", 1, "third"),
    "old key": (event_id(0x240, 5), "d", 1, None),
    "new key": (event_id(0x240, 5, 2), "c", -1, "third"),
}
WRONG_EVENTS = {
    "scan 3": ("0000000000000090s00000001-000000000003", "r", 3, "old"),
    "stale update": (event_id(0x140, 7), "u", 1, "first"),
    "update as insert": (event_id(0x140, 4), "c", 1, "first"),
    "miscounted update": (event_id(0x140, 3), "u", 1, "first"),
    "delete at another LSN": (event_id(0x148, 9), "d", 1, None),
    "new key with the old one's id": (event_id(0x240, 5), "c", -1, "third"),
    "rolled back delete": (event_id(0x240, 8), "d", 2, None),
}


def judge_changes(edits, *, exactly_once=True, dead_letters=(), table=TABLE):
    """Deliver EVENTS, with `edits` giving the names of those that come in place of each.

    Kafka transaction 1 ends before "insert", unless "marker" is moved.
    """
    names = [*EVENTS]
    names.insert(names.index("insert"), "marker")
    delivered = [sent for name in names for sent in edits.get(name, [name])]
    events = [
        Event(offset, *(EVENTS | WRONG_EVENTS)[name])
        for offset, name in enumerate(delivered)
        if name != "marker"
    ]
    checker = Checker([Commit(0x80, [], streamed=False), *COMMITS], exactly_once=exactly_once)
    for (topic, partition), transactions in CLEAN.items():
        numbers = list(transactions) if exactly_once else []
        checker.read_partition(topic, partition, messages_of(transactions, body_of), numbers)
    changes = ChangeChecker(checker, [(EVENTS | WRONG_EVENTS)[name][0] for name in dead_letters])
    numbers = [1, 2] if exactly_once else []
    changes.read_partition("mirror[0]", CHANGES.values(), events, table, numbers)
    changes.finish()
    return checker.verdict()


def test_clean_changes_pass():
    verdict = judge_changes({})
    verdict.assert_clean()
    assert verdict.changes == {"c": 2, "u": 2, "d": 2}


PLANTED_IN_CHANGES = {
    "an update lost that a later one hides": ({"update": []}, {"lost": 1}),
    "a delete lost that an insert hides": ({"delete": []}, {"lost": 1}),
    "the old key kept": ({"old key": []}, {"lost": 1, "unequal": 1}),
    "the new key lost": ({"new key": []}, {"lost": 1, "unequal": 1}),
    "an existing row lost": ({"scan 2": []}, {"lost": 1, "unequal": 1}),
    "updates swapped": (
        {"update": [], "update again": ["update again", "update"]},
        {"disorder": 1},
    ),
    "a delete before its update": (
        {"update again": [], "delete": ["delete", "update again"]},
        {"disorder": 1},
    ),
    "the new key first": ({"old key": [], "new key": ["new key", "old key"]}, {"disorder": 1}),
    "another value": ({"update again": ["stale update"]}, {"wrong value": 1}),
    "another operation": ({"update": ["update as insert"]}, {"wrong value": 1}),
    "another ordinal": ({"update": ["miscounted update"]}, {"phantom": 1, "lost": 1}),
    "again with another ordinal": ({"update": ["update", "miscounted update"]}, {"phantom": 1}),
    "again with another id": ({"delete": ["delete", "delete at another LSN"]}, {"wrong id": 1}),
    "one id for two": ({"new key": ["new key with the old one's id"]}, {"wrong id": 1}),
    "rolled back": ({"new key": ["new key", "rolled back delete"]}, {"phantom": 1, "unequal": 1}),
    "never there": ({"scan 2": ["scan 2", "scan 3"]}, {"phantom": 1, "unequal": 1}),
}


@pytest.mark.parametrize("exactly_once", [True, False], ids=["exactly-once", "at-least-once"])
@pytest.mark.parametrize("fault", PLANTED_IN_CHANGES)
def test_planted_fault_in_changes_is_found(fault, exactly_once):
    edits, expected = PLANTED_IN_CHANGES[fault]
    assert judge_changes(edits, exactly_once=exactly_once).counts == expected


@pytest.mark.parametrize("name", ["scan 2", "update", "delete", "old key"])
def test_only_at_least_once_may_repeat_a_change(name):
    assert judge_changes({name: [name, name]}).counts == {"duplicate": 1}
    verdict = judge_changes({name: [name, name]}, exactly_once=False)
    assert (verdict.counts, verdict.repeats) == ({}, 1)


def test_repeat_must_not_be_the_last_word():
    edits = {"new key": ["new key", "insert"]}
    assert judge_changes(edits, exactly_once=False).counts == {"unequal": 1}


def test_mirror_is_compared_with_its_table():
    assert judge_changes({}, table=TABLE | {2: "new", 3: "new"}).counts == {"unequal": 2}


def test_changes_belong_in_the_kafka_transaction_of_their_appended_rows():
    edits = {"marker": [], "new key": ["marker", "new key"]}
    assert judge_changes(edits).counts == {"torn": 1}


def test_scan_may_leave_out_a_changed_row_but_not_send_it_late():
    assert judge_changes({"scan 1": []}).counts == {}
    assert judge_changes({"scan 1": [], "update": ["update", "scan 1"]}).counts == {"disorder": 1}


def test_dead_letter_stands_in_for_all_the_messages_of_a_change():
    assert judge_changes({"old key": [], "new key": []}, dead_letters=["old key"]).counts == {}
    assert judge_changes({}, dead_letters=["update"]).counts == {"duplicate": 1}
    assert judge_changes({"update": []}, dead_letters=["update"] * 2).counts == {"duplicate": 1}
    assert judge_changes({}, dead_letters=["rolled back delete"]).counts == {"phantom": 1}
