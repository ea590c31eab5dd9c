"""What a run may vary about the sink: its options, and how its messages are read."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rig import Database, Sink

_decode_json = json.JSONDecoder().raw_decode


def decode_json(value: bytes) -> Any:
    return _decode_json(value.decode())[0]


@dataclass(frozen=True)
class Profile:
    guarantee: str = "exactly-once"

    # These override the run's own.
    options: Mapping[str, object] = field(default_factory=dict)

    # Runs on the empty tables. It may add columns with defaults, to make some rows bad.
    prepare: Callable[[Database], None] = lambda _: None

    # From a message's value to a dict of its fields.
    decode: Callable[[bytes], Any] = decode_json

    # The `id` of each appended row that the sink has set aside, and that no topic is to have.
    dead_letters: Callable[[Sink], Iterable[int]] = lambda _: ()

    # The event id of each change of a keyed table that it has set aside.
    dead_letter_ids: Callable[[Sink], Iterable[str]] = lambda _: ()

    @property
    def exactly_once(self) -> bool:
        return self.guarantee == "exactly-once"
