"""A transaction that Kafka has ended without telling its partitions neither stalls a sink for good,
nor passes for healthy.

The test makes one with KAFKA-20734: the coordinator skips the markers of a partition that has no
leader. With a Kafka in which that is mended, it needs another way.
"""

import signal

from rig import EXACTLY_ONCE, assert_same_rows, wait_for
from rig.mirror import assert_healthy_and_equal
from torture.stop_points import StopPoints

# The broker that has the only replica of each of the sinks' partitions.
LEADER = 2


def create_sink(db, cluster, table, options, cleanup_policy):
    topics = {"topic": db.topic(table), "progress.topic": db.topic(f"{table}_progress")}
    for topic, policy in zip(topics.values(), (cleanup_policy, "compact"), strict=True):
        config = {"cleanup.policy": policy, "min.insync.replicas": 1}
        cluster.create_topic(topic, config=config, only_on=LEADER)
    db.create_orders(table, rows=10)
    sink = db.create_sink(
        table, {"bootstrap.servers": cluster.bootstrap, **EXACTLY_ONCE, **topics, **options}
    )
    sink.flush()
    return sink


def is_open(cluster, topic):
    return cluster.end_offsets(topic, "read_committed") != cluster.end_offsets(topic)


def hold_before_commit(stop_points, sink):
    stop_points.arm("before-commit")
    sink.database.insert(sink.name, 10)
    return wait_for(lambda: stop_points.caught("before-commit"), "the writer to reach its commit")


def test_mirrors_go_on_and_another_sink_asks_first(new_postgres, new_kafka):
    cluster = new_kafka(3, heap_mb=256)
    server = new_postgres(start=False)
    stop_points = StopPoints(server)
    server.start()
    db = server.create_database()
    patient = {"transaction.timeout.ms": 600_000}
    log = create_sink(db, cluster, "log", patient, "delete")
    mirror = create_sink(db, cluster, "t", {**patient, "envelope": "upsert"}, "compact")

    writers = [hold_before_commit(stop_points, sink) for sink in (log, mirror)]
    with server.frozen(*(writer.parent for writer in writers)):
        cluster.stop(LEADER)
    for writer in writers:
        writer.send(signal.SIGCONT)
    for sink in (log, mirror):
        sink.wait_until(records_written=20)
        sink.pause_and_wait()
    cluster.start(LEADER)
    for sink in (log, mirror):
        sink.resume()

    status = log.wait_for_failure("Kafka has left the sink's last transaction hanging")
    assert "kafka_sink.resume_sink('log')" in status["hint"]
    log.resume()

    # The mirror lacks ten rows for as long as its partition gets no message.
    held = f'a Kafka transaction is open in partition 0 of topic "{mirror.topic}"'
    mirror.wait_until(healthy=False, problem=lambda problem: held in (problem or ""))
    assert is_open(cluster, mirror.topic)
    db.insert("t", 10)
    assert_healthy_and_equal(cluster, mirror)

    db.insert("log", 10)
    log.flush()
    assert log.health()["healthy"]
    assert_same_rows(cluster.read_committed(log.topic), db.rows_as_json("log"))
    for sink in (log, mirror):
        wait_for(lambda sink=sink: not is_open(cluster, sink.progress_topic), "a readable position")


def test_open_transaction_of_another_producer_is_waited_for(db, kafka, topic):
    db.create_orders(rows=10)
    sink = db.create_sink("orders", {**EXACTLY_ONCE, "progress.topic": db.topic("progress")})
    sink.flush()
    sink.pause_and_wait()
    other = kafka.producer({"transactional.id": topic})
    other.init_transactions(30)
    other.begin_transaction()
    other.produce(sink.progress_topic, key=topic, value="{}")
    assert other.flush(30) == 0

    sink.resume()
    sink.wait_until(problem=lambda problem: "another producer has a transaction" in (problem or ""))
    other.abort_transaction(30)
    db.insert("orders", 10)
    sink.flush()
    assert_same_rows(kafka.read_committed(sink.topic), db.rows_as_json("orders"))
