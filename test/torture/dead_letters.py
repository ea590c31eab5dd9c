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

    # No existing row is bad, and no row of the mirror, which has to end equal to its table.
    database.sql("""ALTER TABLE events ADD at bigint
                    GENERATED ALWAYS AS (CASE WHEN version % 100 = 0 THEN -1 END) STORED;
                    ALTER TABLE mirror ADD at bigint""")


def _dead_letters(sink: Sink) -> Iterator[int]:
    query = "SELECT value FROM kafka_sink.dead_letters WHERE source::text = ANY (%s)"
    for value in sink.database.column(query, [list(TOPIC_OF)]):
        yield json.loads(value)["id"]


def _dead_letter_ids(sink: Sink) -> list[str]:
    query = "SELECT event_id FROM kafka_sink.dead_letters WHERE source::text = 'events'"
    return sink.database.column(query)


PROFILE = Profile(
    options={"timestamp.column": "at", "dlq.topic": "dead-letters"},
    prepare=_spoil_rows,
    dead_letters=_dead_letters,
    dead_letter_ids=_dead_letter_ids,
)

if __name__ == "__main__":
    sys.exit(main(PROFILE, []))
