"""Runs the worked example of a page in docs/."""

import re

from psycopg.rows import TupleRow

from rig.database import Database
from rig.kafka import Kafka
from rig.paths import ROOT


def run_example(page: str, db: Database, kafka: Kafka) -> list[list[TupleRow]]:
    """The rows of each query under "Example". Its topics, `shop.*`, become the database's own."""
    section = (ROOT / "docs" / page).read_text().split("## Example\n")[1].split("\n## ")[0]
    script = "".join(re.findall(r"```sql\n(.*?)```", section, re.DOTALL))
    script = script.replace("localhost:9092", kafka.bootstrap).replace("shop.", db.topic("shop."))
    results = []
    for statement in re.split(r";(?: +--.*)?\n", script):
        cursor = db.connection.execute(statement.encode())
        if cursor.description:
            results.append(cursor.fetchall())
    return results
