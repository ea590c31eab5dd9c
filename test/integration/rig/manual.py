"""Runs the SQL examples of the manual's pages."""

import re
from collections.abc import Mapping

from psycopg.rows import TupleRow

from rig.database import Database
from rig.kafka import Kafka
from rig.paths import ROOT


def run_section(
    page: str, heading: str, db: Database, replacements: Mapping[str, str]
) -> list[list[TupleRow]]:
    """The rows of each query in the `sql` blocks under a heading, up to the next heading."""
    section = re.split(r"\n#+ ", (ROOT / page).read_text().split(f"# {heading}\n")[1])[0]
    script = "".join(re.findall(r"```sql\n(.*?)```", section, re.DOTALL))
    assert script, f"{page} has no example under {heading}"
    for text, replacement in replacements.items():
        script = script.replace(text, replacement)
    results = []
    for statement in [script] if "$$\n" in script else re.split(r";(?: +--.*)?\n", script):
        cursor = db.connection.execute(statement.encode())
        if cursor.description:
            results.append(cursor.fetchall())
    return results


def run_example(page: str, db: Database, kafka: Kafka) -> list[list[TupleRow]]:
    """Runs a page's "Example". Its topics, `shop.*`, become the database's own."""
    replacements = {"localhost:9092": kafka.bootstrap, "shop.": db.topic("shop.")}
    return run_section(f"docs/{page}", "Example", db, replacements)
