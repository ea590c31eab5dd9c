"""The promises, checked at the end of a round."""

import re
from collections.abc import Iterable
from typing import Any

from migrations.application import SENT_GROUPS
from migrations.arena import Arena
from migrations.model import Table
from migrations.step import SINK, call
from migrations.writes import MARK
from rig import Message, assert_same_rows, mirror, parse_json
from rig.waiting import PATIENCE

_MARKED = re.compile(rf"{MARK}\d*".encode())


def topics_by_table(arena: Arena) -> dict[str, str]:
    return dict(arena.database.rows("SELECT source::text, topic FROM kafka_sink.tables"))


def _check_unmarked(parts: Iterable[object], where: str) -> None:
    for part in parts:
        found = _MARKED.search(part if isinstance(part, bytes) else repr(part).encode())
        assert found is None, f"hidden value {found[0].decode()} is in {where}"


def check_no_leak_in_topics(arena: Arena, topics: list[str]) -> None:
    """Aborted messages count too. Both JSON and Avro hold a string as it is."""
    for topic, messages in arena.kafka.read_topics(topics, "read_uncommitted").items():
        for message in messages:
            where = f"topic {topic}, partition {message.partition}, offset {message.offset}"
            _check_unmarked([message.key, message.value, message.headers], where)


def _settle_dead_letters(arena: Arena) -> None:
    """Only a row that the test made too large may call for a command.

    An update whose large value went with its table is a dead letter too, but harms no mirror.
    """
    has_oversized = False
    for letter in arena.database.dicts("SELECT * FROM kafka_sink.dead_letter_archive"):
        _check_unmarked(letter.values(), f"a dead letter of {letter['source']}")
        if "row.max.bytes" in letter["error"]:
            has_oversized |= letter["status"] == "open"
        else:
            assert "is no longer available" in letter["error"], f"a dead letter: {letter}"
    if has_oversized:
        arena.events["dead letters discarded"] += 1
        arena.run(call("discard_dead_letters"))
        _flush(arena)


def _flush(arena: Arena) -> None:
    arena.run(call("flush", f"{30 * PATIENCE} s"))


def _decode(arena: Arena, data: bytes) -> Any:
    is_framed = arena.registry is not None and data[0] == 0
    return arena.registry.decode(data) if arena.registry and is_framed else parse_json(data)


def _check_mirror(arena: Arena, table: Table, messages: list[Message]) -> None:
    """A message may lack a column that is null, and may have columns that are sent no more."""
    names = [column.name for column in table.sent_columns()]
    roles = ("alt",) if table.is_keyed_by_alt else table.key
    key_names = [table.column(role).name for role in roles]

    folded = []
    for key_bytes, value in mirror.live_among(messages).items():
        assert key_bytes is not None, f"topic {table.topic} has a message with no key"
        key, row = _decode(arena, key_bytes), _decode(arena, value)
        key = key if isinstance(key, dict) else {key_names[0]: key}
        folded.append((sorted(key.items()), {name: row.get(name) for name in names}))

    condition = f"{table.column('group').name} < {SENT_GROUPS}" if table.is_filtered else "true"
    rows = arena.database.dicts(f"SELECT {', '.join(names)} FROM {table} WHERE {condition}")
    expected = [(sorted((name, row[name]) for name in key_names), row) for row in rows]
    try:
        assert_same_rows(folded, expected)
    except AssertionError as error:
        raise AssertionError(f"topic {table.topic} differs from {table}: {error}") from None


def check_promises(arena: Arena) -> None:
    _flush(arena)
    _settle_dead_letters(arena)
    health = arena.sink.health()
    assert health["healthy"], f"the sink is not healthy: {health}"

    sent = [table for table in arena.model.tables() if table.topic is not None]
    expected = {str(table): table.topic for table in sent}
    actual = topics_by_table(arena)
    assert actual == expected, f"the sink has {actual}, and not {expected}"

    check_no_leak_in_topics(arena, arena.topics())
    messages = arena.kafka.read_topics(list(actual.values()))
    for table in sent:
        _check_mirror(arena, table, messages[actual[str(table)]])

    query = "SELECT source::text, missing, stale, orphaned FROM kafka_sink.verify(%s)"
    found = arena.database.rows(query, [SINK])
    assert sorted(found) == [(name, 0, 0, 0) for name in sorted(expected)], f"verify gives {found}"
