"""A hidden column stays hidden when its name, or its table's, has passed to another."""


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
