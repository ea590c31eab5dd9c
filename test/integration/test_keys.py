"""A mirror's key tells its rows apart, and stays in the WAL."""

from rig.mirror import fold

UPSERT = {"envelope": "upsert"}


def test_the_identity_index_survives_a_concurrent_drop(db, kafka):
    db.sql("""
        CREATE TABLE t (id int NOT NULL, v int);
        CREATE UNIQUE INDEX identity ON t (id);
        CREATE UNIQUE INDEX spare ON t (v);
        ALTER TABLE t REPLICA IDENTITY USING INDEX identity;
        INSERT INTO t VALUES (1, 1), (2, 2)""")
    sink = db.create_sink("t", UPSERT)

    assert "would break sink" in db.error("DROP INDEX CONCURRENTLY identity").message_primary
    db.sql("DROP INDEX CONCURRENTLY spare")
    db.sql("REINDEX INDEX CONCURRENTLY identity")
    db.sql("DELETE FROM t WHERE id = 1; UPDATE t SET id = 3")
    sink.flush()

    assert list(fold(kafka, sink.topic)) == [b"3"]
