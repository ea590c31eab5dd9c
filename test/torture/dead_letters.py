"""The torture run with one row in a hundred bad."""

import json
import sys
from collections.abc import Iterator

from rig import Database, Sink
from torture.cli import main
from torture.profile import Profile
from torture.workload import TOPIC_OF


def _spoil_rows(database: Database) -> None:
    for table in TOPIC_OF:
        database.sql(f"""ALTER TABLE {table} ADD at bigint
                         GENERATED ALWAYS AS (CASE WHEN id % 100 = 0 THEN -1 END) STORED""")


def _dead_letters(sink: Sink) -> Iterator[int]:
    for value in sink.database.column("SELECT value FROM kafka_sink.dead_letters"):
        yield json.loads(value)["id"]


PROFILE = Profile(
    options={"timestamp.column": "at", "dlq.topic": "dead-letters"},
    prepare=_spoil_rows,
    dead_letters=_dead_letters,
)

if __name__ == "__main__":
    sys.exit(main(PROFILE, []))
