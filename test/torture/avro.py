"""The torture run for Avro with zstd, in which the schema registry is killed too."""

import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random

from rig import SmallRegistry
from rig.paths import scratch_directory
from torture.arena import Arena
from torture.cli import main
from torture.faults import Fault, kill_writer
from torture.profile import Profile

Need = Callable[[Arena, Random], None]


def _change_schema(arena: Arena, _: Random) -> None:
    arena.database.sql(f"ALTER TABLE single ADD c{uuid.uuid4().hex[:8]} int")


def _kill_registry(
    registry: SmallRegistry, needs: list[Need], arena: Arena, chance: Random
) -> None:
    """A writer asks only for a schema that is new to it, so first give it a need."""
    registry.kill()
    for need in needs:
        need(arena, chance)
        arena.wait_for(lambda: "schema registry" in (arena.status()["problem"] or ""), "the outage")
    registry.start()


def _lose_reply(registry: SmallRegistry, arena: Arena, chance: Random) -> None:
    seen = len(registry.requests())
    registry.misbehave("lose-reply", matching="POST /subjects/.*/versions")
    _change_schema(arena, chance)
    arena.wait_for(
        lambda: any(request.path.endswith("/versions") for request in registry.requests()[seen:]),
        "a new version",
    )
    registry.kill()
    registry.behave()
    registry.start()


@contextmanager
def avro_run(directory: Path) -> Iterator[tuple[Profile, list[Fault]]]:
    """A profile with a registry of its own, and the faults of that registry."""
    with SmallRegistry(directory) as registry:
        registry.start()

        # Two tables share a topic.
        options = {"compression.type": "zstd", "schema.registry.subject.strategy": "topic-record"}
        kill = partial(_kill_registry, registry)
        faults = [
            Fault("registry killed, new writer", partial(kill, [kill_writer]), 6),
            Fault("registry killed, new schema", partial(kill, [_change_schema]), 6),
            Fault("registry killed, both", partial(kill, [_change_schema, kill_writer]), 3),
            Fault("registry killed before its reply", partial(_lose_reply, registry), 3),
        ]
        yield Profile(options=registry.options() | options, decode=registry.decode), faults


if __name__ == "__main__":
    with scratch_directory() as scratch, avro_run(scratch / "registry") as (profile, extra):
        sys.exit(main(profile, extra))
