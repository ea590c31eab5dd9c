"""A hidden column stays hidden when its name, or its table's, has passed to another."""

import pytest
from psycopg.types.json import Jsonb


def sent_values(kafka, topic):
    return [message.json() for message in kafka.read(topic) if message.value is not None]


def test_listing_a_name_does_not_show_the_column_that_had_it(db, kafka):
    db.sql("CREATE TABLE t (id int, note text)")
    sink = db.create_sink("t", {"columns": "id", "topic.partitions": 1})
    sink.pause_and_wait()
    db.sql("INSERT INTO t VALUES (1, 'secret')")
    db.sql("ALTER TABLE t RENAME note TO private_note; ALTER TABLE t ADD note text")
    sink.alter({"columns": "id, note"})
    db.sql("INSERT INTO t VALUES (2, 'secret', 'public')")
    sink.resume()
    sink.flush()
    assert sent_values(kafka, sink.topic) == [{"id": 1}, {"id": 2, "note": "public"}]


def hide_a_twin_of_a_renamed_column(db):
    """Column "tax_id" ends up hidden only because a dropped one, once "ssn", had its name."""
    db.sql("CREATE TABLE t (id int PRIMARY KEY, ssn text)")
    options = {"envelope": "upsert", "topic": db.topic("{table}"), "columns.exclude": "ssn"}
    sink = db.create_sink("public.*", options)
    db.sql("""ALTER TABLE t RENAME ssn TO tax_id; ALTER TABLE t ADD twin text;
              ALTER TABLE t RENAME tax_id TO old; ALTER TABLE t RENAME twin TO tax_id;
              ALTER TABLE t DROP old; INSERT INTO t VALUES (1, 'secret')""")
    sink.flush()
    return sink


def test_a_dump_keeps_the_names_of_a_dropped_column_together(db, new_db, kafka):
    name = hide_a_twin_of_a_renamed_column(db).name
    copy = new_db(extension=False)
    db.dump_into(copy)
    copy.sink(name).resync(take_over=True)
    copy.sql("INSERT INTO t VALUES (2, 'secret')")
    copy.sink(name).flush()
    assert {tuple(value.items()) for value in sent_values(kafka, db.topic("t"))} == {
        (("id", 1),),
        (("id", 2),),
    }


def test_so_does_a_table_that_takes_the_place_and_passes_them_on(db, kafka):
    sink = hide_a_twin_of_a_renamed_column(db)
    db.sql("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, tax_id text)")
    db.sql("CREATE TABLE copy (LIKE t INCLUDING ALL); INSERT INTO copy VALUES (2, 'secret')")
    sink.flush()
    assert sent_values(kafka, db.topic("copy")) == [{"id": 2}]


@pytest.mark.parametrize(
    ("source", "options"), [("t", {"columns": "id"}), ("public.*", {"columns.exclude": "pw"})]
)
def test_a_new_exclusion_applies_to_the_waiting_rows_of_a_replaced_table(
    db, kafka, source, options
):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, pw text)")
    sink = db.create_sink(source, {"topic": db.topic("{table}")})
    sink.pause_and_wait()
    db.sql("INSERT INTO t VALUES (1, 'secret')")
    db.sql("ALTER TABLE t RENAME TO t_old; CREATE TABLE t (LIKE t_old INCLUDING ALL)")
    db.sql("SELECT kafka_sink.alter_table(%s, 't', %s)", [sink.name, Jsonb(options)])
    sink.resume()
    sink.flush()
    assert sent_values(kafka, db.topic("t")) == [{"id": 1}]


def test_a_column_that_was_renamed_in_a_copy_stays_hidden_after_the_swap(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, pw text)")
    sink = db.create_sink("public.*", {"topic": db.topic("{table}")})
    options = Jsonb({"columns.exclude": "pw"})
    db.sql("SELECT kafka_sink.alter_table(%s, 't', %s)", [sink.name, options])
    db.sql("CREATE TABLE t_new (LIKE t INCLUDING ALL); ALTER TABLE t_new RENAME pw TO hash")
    db.sql("DROP TABLE t; ALTER TABLE t_new RENAME TO t; INSERT INTO t VALUES (1, 'secret')")
    sink.flush()
    assert sent_values(kafka, db.topic("t")) == [{"id": 1}]
