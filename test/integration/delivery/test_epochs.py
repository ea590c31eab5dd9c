"""When epochs end, and what a read_committed consumer sees of them."""

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from rig import assert_same_rows, wait_for

AT_CHECKPOINTS = {"delivery.guarantee": "exactly-once", "epoch.interval.ms": 0}


def visible(kafka, topic):
    """The messages before the last stable offset, without waiting for an open transaction."""
    consumer = kafka.consumer({"isolation.level": "read_committed", "enable.partition.eof": True})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    count = 0
    while not consumer.poll(30).error():
        count += 1
    consumer.close()
    return count


def test_rows_become_visible_at_a_checkpoint_and_not_before(new_postgres, kafka):
    db = new_postgres().create_database()
    db.create_orders()
    sink = db.create_sink("orders", {**AT_CHECKPOINTS, "topic.partitions": 1})
    db.insert("orders", 100)
    wait_for(lambda: len(kafka.read(sink.topic, "read_uncommitted")) == 100)
    assert visible(kafka, sink.topic) == 0
    assert sink.stats()["transaction_active"]

    db.sql("CHECKPOINT")
    wait_for(lambda: visible(kafka, sink.topic) == 100)
    sink.wait_until(records_written=100)
    assert [(e["reason"], e["outcome"]) for e in sink.view("epochs") if e["records"]] == [
        ("checkpoint", "committed")
    ]


def test_a_scan_does_not_hold_back_vacuum_until_a_checkpoint(db, kafka):
    db.create_orders(rows=100)
    sink = db.create_sink("orders", AT_CHECKPOINTS)
    sink.wait_until(state="streaming", healthy=True, timeout_s=10)
    held = "SELECT xmin FROM pg_replication_slots WHERE slot_name = %s"
    wait_for(lambda: db.value(held, [sink.slot_name]) is None)
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))


def test_epoch_counts_each_idle_checkpoint_once_and_never_goes_back(new_postgres):
    db = new_postgres().create_database()
    db.create_orders()
    sink = db.create_sink("orders", AT_CHECKPOINTS)
    epoch = sink.flush()
    for _ in range(3):
        db.sql("CHECKPOINT")
        epoch += 1
        sink.wait_until(last_committed_epoch=epoch)
    assert sink.flush() == epoch + 1

    # The new worker reads those checkpoint records again.
    sink.kill_writer()
    sink.wait_until(restarts=1, state="streaming")
    assert [e["reason"] for e in sink.view("epochs")].count("checkpoint") == 3

    for restart in (db.server.restart, db.server.crash, lambda: db.server.restart("immediate")):
        epoch = sink.flush()
        restart()
        assert sink.wait_until(current_epoch=bool)["current_epoch"] > epoch


def test_flush_ends_even_an_empty_epoch(db):
    db.create_orders()
    sink = db.create_sink("orders")
    first = sink.flush()
    assert sink.flush() > first
    last = sink.view("epochs")[-1]
    assert (last["reason"], last["outcome"], last["records"]) == ("flush", "committed", 0)


def test_source_transaction_is_one_epoch_however_many_batches(db, kafka):
    db.create_orders("a")
    db.create_orders("b")
    options = {"delivery.guarantee": "exactly-once", "flush.batch.size": 7, "epoch.interval.ms": 1}
    sink = db.create_sink("a, b", {**options, "topic": db.topic("{table}")})
    with db.connection.transaction():
        db.insert("a", 20_000)
        db.insert("b", 20_000)
    sink.flush()
    assert [e["records"] for e in sink.view("epochs") if e["records"]] == [40_000]
    for table in "ab":
        assert_same_rows(kafka.read_committed(db.topic(table)), db.rows_as_json(table))


def test_small_epochs_do_not_queue_up_behind_a_slow_commit(db, kafka):
    db.create_orders()
    sink = db.create_sink("orders", {"delivery.guarantee": "exactly-once", "epoch.interval.ms": 1})
    db.insert("orders")
    first = sink.flush()
    with db.server.frozen(sink.writer_pid):
        for _ in range(20):
            db.insert("orders")
            db.sql("SELECT pg_sleep(0.02)")
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))
    assert len([e for e in sink.view("epochs") if e["epoch"] > first and e["records"]]) <= 3
