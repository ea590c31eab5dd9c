"""The tables with keyed envelopes, and the journal in which a trigger notes their changes.

The journal commits and rolls back with the changes, and owes nothing to logical decoding. No sink
has it, so its inserts are also among the WAL records that a sink must count and pass over.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

from rig import Database
from torture.change_checker import Change

ENVELOPE_OF = {"mirror": "upsert", "events": "flat"}

# An update leaves an unchanged out-of-line value out of the WAL. With REPLICA IDENTITY FULL it is
# in the old row, so "events" can have such values and still owe a whole message for every change.
#
# The trigger runs once a statement has made all its changes, and numbers them on from the setting
# torture.ordinal. A row that moves to another partition is a delete and an insert, as in the WAL.
SCHEMA = """
    CREATE TABLE mirror (id bigint PRIMARY KEY, version bigint, body text);
    ALTER TABLE mirror ALTER body SET STORAGE EXTERNAL;
    CREATE TABLE events (LIKE mirror INCLUDING ALL) PARTITION BY HASH (id);
    CREATE TABLE events_0 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE events_1 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    ALTER TABLE events_0 REPLICA IDENTITY FULL;
    ALTER TABLE events_1 REPLICA IDENTITY FULL;

    CREATE FUNCTION content(version bigint, body text) RETURNS text
        RETURN version::text || ' ' || left(md5(body), 8);
    CREATE TABLE journal (
        xid xid8, ordinal bigint, old_id bigint, new_id bigint,
        source text, old_content text, new_content text
    );
    CREATE FUNCTION note_change() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE
        ordinal bigint := current_setting('torture.ordinal')::bigint + 1;
    BEGIN
        INSERT INTO journal VALUES (
            pg_current_xact_id(), set_config('torture.ordinal', ordinal::text, true)::bigint,
            OLD.id, NEW.id,
            TG_ARGV[0], content(OLD.version, OLD.body), content(NEW.version, NEW.body));
        RETURN NULL;
    END $$;
    CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON mirror
        FOR EACH ROW EXECUTE FUNCTION note_change('mirror');
    CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON events
        FOR EACH ROW EXECUTE FUNCTION note_change('events');
"""

# A change of the key is owed as a delete and an insert.
_CHANGES = """
    SELECT lsn::bigint, ordinal, 'd', old_id, CASE WHEN %(deletes_have_rows)s THEN old_content END
      FROM journal JOIN ledger USING (xid)
     WHERE source = %(table)s AND old_id = ANY (%(keys)s::bigint[])
           AND old_id IS DISTINCT FROM new_id
    UNION ALL
    SELECT lsn::bigint, ordinal, CASE WHEN old_id = new_id THEN 'u' ELSE 'c' END,
           new_id, new_content
      FROM journal JOIN ledger USING (xid)
     WHERE source = %(table)s AND new_id = ANY (%(keys)s::bigint[])
"""


def content_of(row: Mapping[str, Any]) -> str:
    """What the SQL function `content` makes of a row."""
    return f"{row['version']} {hashlib.md5(row['body'].encode()).hexdigest()[:8]}"


def keys(database: Database, table: str) -> list[int]:
    """Every key that the table has ever had."""
    query = "SELECT DISTINCT new_id FROM journal WHERE source = %s AND new_id IS NOT NULL"
    return database.column(query, [table])


def changes(database: Database, table: str, wanted: list[int]) -> Iterator[Change]:
    """The committed changes of some keys, in no order."""
    has_rows = ENVELOPE_OF[table] != "upsert"
    parameters = {"table": table, "keys": wanted, "deletes_have_rows": has_rows}
    return map(Change._make, database.connection.cursor().stream(_CHANGES, parameters))


def rows(database: Database, table: str, wanted: list[int]) -> dict[int, str]:
    """What the table now holds for some keys."""
    query = f"SELECT id, content(version, body) FROM {table} WHERE id = ANY (%s::bigint[])"
    return dict(database.rows(query, [wanted]))
