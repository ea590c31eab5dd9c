"""A sink after its creation: its views, and how it is paused, mended, resumed and restored."""

from rig import assert_delivered, wait_for


def test_views_follow_a_scan(db, kafka):
    db.create_orders(rows=50)
    db.create_orders("empty")
    sink = db.create_sink("orders, empty")
    epoch = sink.flush()

    progress = (
        "SELECT source::text, snapshot_state, snapshot_rows FROM kafka_sink.tables ORDER BY 1"
    )
    assert db.rows(progress) == [("empty", "done", 0), ("orders", "done", 50)]
    sink.wait_until(state="streaming", healthy=True, needs_action=False, records_written=50)
    epochs = sink.view("epochs")
    assert sum(row["records"] for row in epochs) == 50
    assert [row["outcome"] for row in epochs if row["epoch"] == epoch] == ["committed"]
    assert_delivered(kafka, sink)


def test_unreachable_broker_is_named_and_alter_sink_mends_it(db, kafka, closed_port):
    db.create_orders(rows=2)
    sink = db.create_sink("orders", {"bootstrap.servers": closed_port})
    db.insert("orders", 2)

    sink.wait_until(
        state="retrying", healthy=False, problem=lambda text: closed_port in (text or "")
    )
    assert closed_port in db.error("SELECT kafka_sink.flush('orders', '10 ms')").message_primary
    assert any(row["level"] == "error" and closed_port in row["problem"] for row in sink.validate())

    sink.alter({"bootstrap.servers": kafka.bootstrap})
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("orders")


def test_failed_sink_waits_for_resume_after_it_is_mended(db, kafka):
    db.sql("CREATE TABLE t (part int)")
    sink = db.create_sink("t", {"partitioner": "explicit", "partition.column": "part"})
    db.sql("INSERT INTO t VALUES (99)")
    sink.wait_until(state="failed", needs_action=True)

    sink.alter({"partitioner": None, "partition.column": None})
    assert sink.health()["state"] == "failed"
    sink.resume()

    sink.flush()
    assert kafka.read_committed(sink.topic) == [{"part": 99}]


def test_paused_sink_sends_nothing_until_it_is_resumed(db, kafka):
    db.create_orders(rows=1)
    sink = db.create_sink("orders")
    sink.flush()
    sink.pause_and_wait()
    assert sink.health()["worker_pid"] is None
    db.insert("orders")

    assert "is paused" in db.error("SELECT kafka_sink.flush('orders')").message_primary
    assert len(kafka.read(sink.topic)) == 1
    sink.resume()
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("orders")


def test_a_renamed_table_keeps_its_topic_and_the_key_follows_its_name(db, kafka):
    db.sql("CREATE TABLE t (id int, other int)")
    sink = db.create_sink("t", {"topic": db.topic("{table}"), "key.column": "id"})
    sink.pause_and_wait()
    db.sql("INSERT INTO t VALUES (1, 10)")
    db.sql("ALTER TABLE t RENAME id TO code; ALTER TABLE t RENAME other TO id")
    db.sql("ALTER TABLE t RENAME TO u; INSERT INTO u VALUES (2, 20)")
    sink.resume()
    sink.flush()
    db.sql("ALTER TABLE u RENAME id TO live; INSERT INTO u VALUES (3, 30)")
    sink.flush()

    assert [(message.key, message.json()) for message in kafka.read(db.topic("t"))] == [
        (b"1", {"id": 1, "other": 10}),
        (b"20", {"code": 2, "id": 20}),
        (b"30", {"code": 3, "live": 30}),
    ]


def test_dropped_table_and_column_still_deliver_their_rows(db, kafka):
    db.sql("CREATE TABLE a (note text, id int); CREATE TABLE b (id int)")
    sink = db.create_sink("a, b", {"key.column": "id"})
    sink.pause_and_wait()
    db.sql("INSERT INTO a VALUES ('x', 1); ALTER TABLE a DROP note; INSERT INTO a VALUES (2)")
    db.sql("DROP TABLE a")
    db.sql("INSERT INTO b VALUES (3)")
    sink.resume()
    sink.flush()

    assert kafka.read_committed(sink.topic) == [{"note": "x", "id": 1}, {"id": 2}, {"id": 3}]
    stored = "SELECT source::text FROM kafka_sink_internal.table_definition"
    wait_for(lambda: db.column(stored) == ["b"], "the dropped table to be forgotten")


def test_restored_sink_is_failed_until_resync(new_db, kafka):
    original, copy = new_db(), new_db(extension=False)
    original.sql("CREATE TABLE t (gone int, other int, id int); ALTER TABLE t DROP gone")
    original.sql("INSERT INTO t VALUES (10, 1)")
    original.create_sink("t", {"key.column": "id"}).flush()
    original.create_sink("t", name="spare")
    original.dump_into(copy)

    sink = copy.sink("t")
    assert sink.health()["state"] == "failed"
    assert sink.view("tables")[0]["key_columns"] == ["id"]
    assert ["resync" in row["fix"] for row in sink.validate()] == [True]
    copy.sink("spare").drop()
    sink.alter({"topic": copy.topic("t")})
    copy.sql("SELECT kafka_sink.resync('t')")
    sink.flush()

    assert [message.key for message in kafka.read(copy.topic("t"))] == [b"1"]
    assert len(original.slot_names()) == 2
