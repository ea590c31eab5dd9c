"""A mirror equals its table after DDL that changes rows and leaves no change in the WAL."""

from rig import mirror
from schema_changes.sink_pair import SinkPair

TABLE = """
    CREATE TABLE t (id int PRIMARY KEY, v varchar(5), n int) PARTITION BY RANGE (id);
    CREATE TABLE t_0 PARTITION OF t FOR VALUES FROM (0) TO (10);
    INSERT INTO t SELECT g, 'v', g FROM generate_series(1, 3) g
"""


def test_a_mirror_is_equal_after_each(db, kafka):
    db.sql(TABLE)
    pair = SinkPair(db, kafka, "t")
    for statement in [
        "ALTER TABLE t ADD added int DEFAULT 7",
        "ALTER TABLE t RENAME added TO renamed",
        "ALTER TABLE t ALTER n TYPE text",
        """CREATE TABLE t_1 (LIKE t); INSERT INTO t_1 VALUES (11, 'w', '1', 8);
           ALTER TABLE t ATTACH PARTITION t_1 DEFAULT""",
        "ALTER TABLE t DETACH PARTITION t_0",
        "TRUNCATE t",
    ]:
        pair.migrate(statement)
        pair.assert_equal("t")
    pair.assert_healthy()


def test_a_new_topic_is_filled(db, kafka):
    db.sql(TABLE)
    pair = SinkPair(db, kafka, "t")
    with pair.migration():
        db.sql("DELETE FROM t WHERE id = 1")
        for sink, topic in zip(pair.sinks, pair.topics("moved"), strict=True):
            sink.alter({"topic": topic})
    pair.assert_equal("t", "moved")
    pair.assert_healthy()


def test_a_wider_type_sends_nothing_and_raises_no_alarm(db, kafka):
    db.sql(TABLE)
    pair = SinkPair(db, kafka, "t", {"repair": "manual"})
    pair.migrate("ALTER TABLE t ALTER v TYPE varchar(50)", "ALTER TABLE t ALTER n TYPE bigint")
    pair.assert_healthy()
    assert [len(messages) for messages in pair.read("t")] == [3, 3]
    assert db.notices == []


def test_a_wider_integer_is_sent_again_where_it_gets_quotes(db, kafka):
    db.sql(TABLE)
    sink = db.create_sink("t", {"envelope": "upsert", "json.numeric.format": "string"})
    sink.flush()
    db.sql("ALTER TABLE t ALTER n TYPE bigint")
    assert any("is now sent as type bigint" in notice for notice in db.notices)
    sink.flush()
    assert sorted(row["n"] for row in mirror.fold(kafka, sink.topic).values()) == ["1", "2", "3"]
