"""Migrations that go wrong only after, or together with, some other."""

from rig import mirror

MIRRORS = {"envelope": "upsert", "topic.partitions": 1}


def mirror_tables(db, source, options=None):
    options = {**MIRRORS, "topic": db.topic("{table}"), **(options or {})}
    return db.create_sink(source, options, name="s")


def assert_equal(db, kafka, sink, table, expected):
    sink.flush()
    assert sink.health()["healthy"]
    assert sorted(mirror.fold(kafka, db.topic(table)).values(), key=str) == expected


def test_a_table_that_is_made_again_and_again_inherits_ever_more_exclusions(db, kafka):
    db.sql("CREATE TABLE other (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY)")
    sink = mirror_tables(db, "other, t")
    for count in (1, 3, 9):
        names = ", ".join(f"c{number}" for number in range(count))
        db.sql(
            f"""SELECT kafka_sink.alter_table('s', 'other', '{{"columns.exclude": "{names}"}}')"""
        )
        db.sql("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY)")
    db.sql("ALTER TABLE t ADD c0 text, ADD c8 text; INSERT INTO t VALUES (1, 'secret', 'secret')")

    assert_equal(db, kafka, sink, "t", [{"id": 1}])


def test_a_copy_hides_the_many_columns_that_its_original_does_not_list(db, kafka):
    unlisted = ", ".join(f"c{number} text DEFAULT 'secret'" for number in range(9))
    db.sql(f"CREATE TABLE t (id int PRIMARY KEY, {unlisted})")
    sink = mirror_tables(db, "public.*", {"columns.exclude": "*token*"})
    db.sql("""SELECT kafka_sink.alter_table('s', 't', '{"columns": "id"}')""")
    db.sql("CREATE TABLE copied (LIKE t INCLUDING ALL); INSERT INTO copied VALUES (1)")

    assert_equal(db, kafka, sink, "copied", [{"id": 1}])
