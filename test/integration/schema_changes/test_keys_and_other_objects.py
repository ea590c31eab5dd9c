"""A table's key and its lent identity follow statements that are no DDL on the table itself."""

import psycopg
import pytest

from rig import mirror

UPSERT = {"envelope": "upsert"}
IDENTITY = "SELECT relreplident::text FROM pg_class WHERE oid = 't'::regclass"


def create_filtered(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
    sink = db.create_sink("t", UPSERT | {"filter": "n > 0"})
    assert db.value(IDENTITY) == "f"
    return sink


def test_a_lent_identity_gives_way_to_a_column_list(db, kafka):
    sink = create_filtered(db)
    db.sql("CREATE PUBLICATION p FOR TABLE t (id, n); UPDATE t SET n = 2")
    assert db.value(IDENTITY) == "d"
    assert 'publication "p"' in sink.health()["hint"]

    db.sql("DROP PUBLICATION p")
    assert db.value(IDENTITY) == "f"
    mirror.assert_healthy_and_equal(kafka, sink)


def test_a_lent_identity_lets_a_published_table_have_a_generated_column(db):
    create_filtered(db)
    db.sql("CREATE PUBLICATION p FOR ALL TABLES")
    db.sql("ALTER TABLE t ADD g int GENERATED ALWAYS AS (n) STORED; UPDATE t SET n = 2")
    assert db.value(IDENTITY) == ("d" if db.connection.info.server_version >= 180000 else "f")


@pytest.mark.parametrize("reindex", ["REINDEX INDEX", "REINDEX INDEX CONCURRENTLY"])
def test_an_index_that_reindex_makes_valid_becomes_the_key(db, kafka, reindex):
    db.sql("CREATE TABLE t (a int NOT NULL, b int NOT NULL UNIQUE)")
    db.sql("INSERT INTO t VALUES (1, 10), (1, 20)")
    sink = db.create_sink("t", UPSERT)
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.sql("CREATE UNIQUE INDEX CONCURRENTLY a ON t (a)")
    db.sql("UPDATE t SET a = 2 WHERE b = 20")
    sink.flush()
    db.sql(f"{reindex} a")
    db.sql("DELETE FROM t WHERE a = 1")
    assert sink.view("tables")[0]["key_columns"] == ["a"]
    mirror.assert_healthy_and_equal(kafka, sink)
