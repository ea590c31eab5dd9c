"""A mirror's key tells its rows apart, and stays in the WAL."""

import re

import psycopg
import pytest

from rig.mirror import fold

UPSERT = {"envelope": "upsert"}


def test_a_mirror_survives_a_concurrent_drop_of_the_identity_index(db, kafka):
    db.sql("""
        CREATE TABLE t (id int NOT NULL, v int);
        CREATE UNIQUE INDEX identity ON t (id);
        CREATE UNIQUE INDEX spare ON t (v);
        ALTER TABLE t REPLICA IDENTITY USING INDEX identity;
        INSERT INTO t VALUES (1, 1), (2, 2)""")
    sink = db.create_sink("t", UPSERT)

    db.sql("DROP INDEX CONCURRENTLY spare")
    db.sql("REINDEX INDEX CONCURRENTLY identity")
    db.sql("DELETE FROM t WHERE id = 1; UPDATE t SET id = 3")
    sink.flush()
    assert list(fold(kafka, sink.topic)) == [b"3"]

    db.sql("CREATE UNIQUE INDEX successor ON t (id)")
    db.sql("DROP INDEX CONCURRENTLY identity")
    db.sql("UPDATE t SET id = 4")
    sink.flush()
    assert list(fold(kafka, sink.topic)) == [b"4"]

    db.sql("DROP INDEX CONCURRENTLY successor")
    assert "has no key" in sink.health()["problem"]


BY_EMAIL = {"key.column": "email"}
USERS = """
    CREATE TABLE t (id int PRIMARY KEY, email text, gone bool);
    ALTER TABLE t REPLICA IDENTITY FULL;
"""
NOT_UNIQUE = "no unique index covers the key of table"


def test_a_mirror_refuses_a_key_that_rows_can_share(db):
    db.sql(f"""{USERS}
        CREATE INDEX ON t (email);
        CREATE UNIQUE INDEX ON t (email, id);
        CREATE UNIQUE INDEX ON t (email) WHERE NOT gone;
        CREATE UNIQUE INDEX ON t (email, (id + 1))""")
    with pytest.raises(psycopg.Error, match=NOT_UNIQUE) as refusal:
        db.create_sink("t", UPSERT | BY_EMAIL)

    db.sql(re.search("Run (.*?;)", refusal.value.diag.message_hint)[1])
    db.create_sink("t", UPSERT | BY_EMAIL)


def test_no_other_way_leads_to_a_mirror_with_a_shared_key(db, kafka):
    db.sql(USERS + "INSERT INTO t VALUES (1, 'a'), (2, 'a')")
    mirror = db.create_sink("t", UPSERT | {"key.column": "email, id"}, name="mirror")
    events = db.create_sink("t", {"envelope": "debezium"} | BY_EMAIL, name="events")
    db.create_sink(None, UPSERT | BY_EMAIL, name="empty")

    for call in [
        """alter_sink('mirror', '{"key.column": "email"}')""",
        """alter_table('events', 't', '{"envelope": "upsert"}')""",
        "add_table('empty', 't')",
    ]:
        assert NOT_UNIQUE in db.error(f"SELECT kafka_sink.{call}").message_primary
    mirror.flush()
    events.flush()
    assert len(fold(kafka, mirror.topic)) == len(kafka.read(events.topic)) == 2


def test_a_mirror_goes_on_without_its_index_and_can_be_told_to_trust_the_key(db, kafka):
    db.sql(USERS + "CREATE UNIQUE INDEX by_email ON t (email) INCLUDE (gone)")
    sink = db.create_sink("t", UPSERT | BY_EMAIL)
    db.sql("DROP INDEX by_email; ALTER TABLE t ADD note text; INSERT INTO t VALUES (1, 'a')")
    sink.flush()
    assert list(fold(kafka, sink.topic)) == [b"a"]

    assert any(NOT_UNIQUE in row["problem"] for row in sink.validate())
    sink.alter({"key.require.unique": False})
    assert not any(NOT_UNIQUE in row["problem"] for row in sink.validate())
