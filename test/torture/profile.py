"""What a run may vary about the sink: its options, and how its messages are read."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from rig import Database, Sink

_decode_json = json.JSONDecoder().raw_decode


def read_json(value: bytes) -> tuple[int, str]:
    row = _decode_json(value.decode())[0]
    return row["id"], row["body"]


@dataclass(frozen=True)
class Profile:
    guarantee: str = "exactly-once"

    # These override the run's own.
    options: Mapping[str, object] = field(default_factory=dict)

    # Runs on the empty tables. It may add columns with defaults, to make some rows bad.
    prepare: Callable[[Database], None] = lambda _: None

    # A message's value, as its row's `id` and `body`.
    read: Callable[[bytes], tuple[int, str]] = read_json

    # The `id` of each row that the sink has set aside, and that no topic is to have.
    dead_letters: Callable[[Sink], Iterable[int]] = lambda _: ()

    @property
    def exactly_once(self) -> bool:
        return self.guarantee == "exactly-once"
