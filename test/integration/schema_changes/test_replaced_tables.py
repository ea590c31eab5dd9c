"""A table that takes the name of one of a sink's takes its topic and its options."""

import pytest

from schema_changes.sink_pair import SinkPair

TABLE = """
    CREATE TABLE t (id int PRIMARY KEY, v text);
    INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')
"""
COPY = "CREATE TABLE t_new (LIKE t INCLUDING ALL); INSERT INTO t_new SELECT * FROM t WHERE id > 1"
SWAP = "ALTER TABLE t RENAME TO t_old; ALTER TABLE t_new RENAME TO t"


@pytest.mark.parametrize(("source", "tables"), [("t", ["t"]), ("public.*", ["t", "t_old"])])
def test_a_topic_follows_its_name_through_a_swap(db, kafka, source, tables):
    db.sql(TABLE)
    pair = SinkPair(db, kafka, source)
    pair.migrate(
        COPY,
        f"UPDATE t SET v = 'too late for the copy' WHERE id = 2; {SWAP}",
        "INSERT INTO t VALUES (9, 'after'); INSERT INTO t_old VALUES (8, 'retired')",
    )
    assert pair.tables() == tables
    for table in tables:
        pair.assert_equal(table)
    pair.assert_healthy()
    for messages in pair.read("t"):
        assert [message.key for message in messages if message.key in (b"3", b"8")] == [b"3"]


def test_a_renamed_table_keeps_its_topic_until_another_takes_the_name(db, kafka):
    db.sql(TABLE)
    pair = SinkPair(db, kafka, "t")
    pair.migrate(COPY, "ALTER TABLE t RENAME TO t_old", "INSERT INTO t_old VALUES (4, 'between')")
    pair.assert_equal("t_old", "t")

    pair.migrate("ALTER TABLE t_new RENAME TO t", "DROP TABLE t_old")
    pair.assert_equal("t")
    pair.assert_healthy()


def test_a_log_gets_no_events_for_a_swap_and_says_so(db, kafka):
    db.sql(TABLE)
    pair = SinkPair(db, kafka, "t", {"envelope": "flat", "topic.partitions": 1})
    pair.migrate(COPY, SWAP, "INSERT INTO t VALUES (9, 'after')")
    assert [kafka.read_ids(topic) for topic in pair.topics("t")] == [[1, 2, 3, 9]] * 2
    for sink in pair.sinks:
        assert sink.health()["needs_action"]
        assert "has replaced another table" in sink.health()["problem"]


def test_a_table_that_is_created_again_has_the_options_of_the_dropped_one(db, kafka):
    create = "CREATE TABLE t (id int PRIMARY KEY, password text)"
    db.sql(f"{create}; INSERT INTO t VALUES (1, 'secret'), (2, 'secret')")
    pair = SinkPair(db, kafka, None)
    pair.call("add_table", "t", {"columns.exclude": "password", "filter": "id < 9"})
    pair.migrate(
        "INSERT INTO t VALUES (3, 'secret')",
        "DROP TABLE t",
        "CREATE TABLE t (password text, v text, id int PRIMARY KEY)",
        "INSERT INTO t VALUES ('secret', 'new', 2), ('secret', 'new', 4), ('secret', 'new', 9)",
        "DELETE FROM t WHERE id = 9",
    )
    pair.assert_equal("t", hidden=["password"])
    pair.assert_healthy()
    pair.assert_never_sent("secret")
    assert not any(m.key == b"9" and m.value for messages in pair.read("t") for m in messages)


def test_a_schema_that_is_created_again_has_the_tables_that_it_had(db, kafka):
    schema = """
        CREATE SCHEMA s
            CREATE TABLE users (id int PRIMARY KEY, password text)
            CREATE TABLE sessions (id int PRIMARY KEY)
    """
    db.sql(schema)
    pair = SinkPair(db, kafka, "s.*")
    pair.call("alter_table", "s.users", {"columns.exclude": "password"})
    pair.call("remove_table", "s.sessions")
    db.sql("INSERT INTO s.users VALUES (1, 'secret'), (2, 'secret')")
    pair.migrate(
        "DROP SCHEMA s CASCADE",
        schema,
        "INSERT INTO s.users VALUES (2, 'secret'), (3, 'secret')",
        "INSERT INTO s.sessions VALUES (1)",
    )
    assert pair.tables() == ["s.users"]
    pair.assert_equal("s.users", "users", hidden=["password"])
    pair.assert_healthy()
    pair.assert_never_sent("secret")
    assert pair.read("sessions") == [[], []]
