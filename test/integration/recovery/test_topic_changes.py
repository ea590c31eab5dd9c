"""Topics that are lost, emptied or grown: a mirror is repaired, and another sink says so."""

import re
import signal
from contextlib import contextmanager

import pytest

from rig import EXACTLY_ONCE, storage, wait_for
from rig.rows import parse_json
from torture.stop_points import StopPoints

MIRROR = {"envelope": "upsert", "topic.partitions": 1}
COMPACTED = {"cleanup.policy": "compact"}


def create_table(db, rows=100):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, n int)")
    db.sql("INSERT INTO t SELECT g, 0 FROM generate_series(1, %s) g", [rows])


def flush(*sinks):
    for sink in sinks:
        sink.flush()


def history(sink):
    return [entry["detail"] for entry in sink.view("history")]


def causes(sink):
    return [detail.partition(", because ")[2] for detail in history(sink) if "needs rep" in detail]


def live_rows(kafka, topic, row_of):
    """A key that is alive in two partitions gives two rows."""
    last = {(message.partition, message.key): message.value for message in kafka.read(topic)}
    rows = [row_of(parse_json(value)) for value in last.values() if value is not None]
    return sorted((row for row in rows if row is not None), key=lambda row: row["id"])


def assert_repaired(kafka, sink, cause, row_of=lambda value: value):
    sink.flush()
    assert any(cause in noted for noted in causes(sink)), history(sink)
    assert sink.health()["healthy"]
    assert live_rows(kafka, sink.topic, row_of) == sink.database.rows_as_json("t")


@contextmanager
def frozen(*sinks):
    """Keep the writers from creating a topic again before a test has seen it go."""
    pids = [sink.kill_writer(signal.SIGSTOP) for sink in sinks]
    yield
    for pid in pids:
        sinks[0].database.server.send_signal(pid, signal.SIGCONT)


def replace_topic(kafka, topic):
    kafka.delete_topics(topic)
    kafka.create_topic(topic, config=COMPACTED)


def produce(kafka, topic, count):
    producer = kafka.producer()
    for number in range(count):
        producer.produce(topic, key=f'{{"id":{-number}}}', value=f'{{"id":{-number},"n":0}}')
    assert producer.flush(30) == 0


@pytest.mark.parametrize(
    ("is_made_again", "updated"),
    [pytest.param(False, 0, marks=pytest.mark.slow), (False, 10), (True, 100)],
)
def test_mirror_whose_topic_is_lost_while_it_runs(db, kafka, is_made_again, updated):
    create_table(db)
    sinks = db.create_sinks("t", MIRROR)
    flush(*sinks)
    with frozen(*sinks):
        kafka.delete_topics(*(sink.topic for sink in sinks))
        for sink in sinks if is_made_again else []:
            kafka.create_topic(sink.topic, config=COMPACTED)
    db.sql("UPDATE t SET n = 1 WHERE id <= %s", [updated])
    db.sql("INSERT INTO t SELECT g, 2 FROM generate_series(101, 100 + %s) g", [updated])
    for sink in sinks:
        assert_repaired(kafka, sink, "its topic was deleted")


@pytest.mark.slow
def test_topic_that_was_replaced_by_a_longer_one_while_the_sink_was_paused(db, kafka):
    create_table(db, rows=3)
    sink = db.create_sink("t", MIRROR)
    flush(sink, sink)
    sink.pause_and_wait()
    replace_topic(kafka, sink.topic)
    produce(kafka, sink.topic, 10)
    sink.resume()
    assert_repaired(kafka, sink, "deleted and created again")


def test_crash_does_not_forget_a_loss_and_invents_none(new_postgres, kafka):
    server = new_postgres(start=False)
    stop_points = StopPoints(server)
    server.start()
    db = server.create_database()
    create_table(db, rows=3)
    sink = db.create_sink("t", MIRROR)
    sink.flush()
    db.sql("UPDATE t SET n = 1")
    sink.flush()
    server.restart("immediate")
    sink.flush()
    assert causes(sink) == []

    stop_points.arm("before-loss-report")
    replace_topic(kafka, sink.topic)
    db.sql("INSERT INTO t SELECT g, 2 FROM generate_series(4, 100) g")
    writer = wait_for(lambda: stop_points.caught("before-loss-report"), "the writer to notice")
    writer.send(signal.SIGKILL)
    server.restart("immediate")
    assert_repaired(kafka, sink, "deleted and created again")


@pytest.mark.slow
def test_mirror_that_may_not_create_its_topic_waits_for_it(db, kafka):
    create_table(db)
    kafka.create_topic(db.topic("t"), config=COMPACTED)
    sink = db.create_sink("t", {**MIRROR, "topic.create": False})
    sink.flush()
    kafka.delete_topics(sink.topic)
    db.sql("UPDATE t SET n = 1 WHERE id = 1")
    sink.wait_until(state="retrying", problem=lambda text: "does not exist" in (text or ""))
    kafka.create_topic(sink.topic, config=COMPACTED)
    assert_repaired(kafka, sink, "its topic was deleted")


def test_sink_that_is_no_mirror_stops_and_its_hint_works(db, kafka):
    create_table(db, rows=5)
    sinks = db.create_sinks("t")
    flush(*sinks)
    kafka.delete_topics(*(sink.topic for sink in sinks))
    for sink in sinks:
        error = db.error("SELECT kafka_sink.flush(%s)", [sink.name])
        assert f'topic "{sink.topic}" was deleted' in error.message_primary
        hint = sink.wait_for_failure("what was sent of table public.t is lost")["hint"]
        assert sink.topic not in kafka.topics()
        for command in re.findall(r"SELECT [^;]*;", hint):
            db.sql(command)
        sink.flush()
        assert sink.health()["healthy"]
        assert kafka.read_committed(sink.topic) == db.rows_as_json("t")


@pytest.mark.slow
def test_lost_topic_that_rows_chose_goes_in_the_history(db, kafka):
    db.sql("CREATE TABLE t (id int PRIMARY KEY, kind text)")
    sink = db.create_sink("t", {"topic": db.topic("{topic}"), "topic.column": "kind"})
    db.sql("INSERT INTO t VALUES (1, 'a')")
    sink.flush()
    sink.pause_and_wait()
    kafka.delete_topics(db.topic("a"))
    sink.resume()
    db.sql("INSERT INTO t VALUES (2, 'a')")
    sink.flush()
    assert kafka.read_ids(db.topic("a")) == [2]
    assert any(f'topic "{db.topic("a")}" are lost' in detail for detail in history(sink))


def test_exactly_once_mirror_goes_on_without_its_progress_topic(db, kafka):
    create_table(db)
    sink = db.create_sink("t", MIRROR | EXACTLY_ONCE)
    sink.flush()
    with frozen(sink):
        kafka.delete_topics(sink.topic, sink.progress_topic)
    db.sql("UPDATE t SET n = 1 WHERE id <= 10")
    assert_repaired(kafka, sink, "progress topic was lost")


@pytest.mark.slow
def test_broker_that_comes_back_with_an_empty_disk(db, new_kafka):
    old = new_kafka()
    create_table(db)
    mirrors = db.create_sinks("t", {**MIRROR, "bootstrap.servers": old.bootstrap})
    log = db.create_sink("t", {"bootstrap.servers": old.bootstrap}, name="log")
    flush(log, *mirrors)
    old.kill()
    new = new_kafka(ports=[old.nodes[0].port])
    db.sql("UPDATE t SET n = 1 WHERE id <= 10")
    for sink in mirrors:
        assert_repaired(new, sink, "its topic was")
    log.wait_for_failure("was in another Kafka cluster")


def test_only_a_mirror_minds_deleted_records(db, kafka):
    create_table(db)
    mirror = db.create_sink("t", MIRROR, name="mirror")
    log = db.create_sink("t", {"topic.partitions": 1}, name="log")
    flush(mirror, log)
    kafka.alter_topic(mirror.topic, "cleanup.policy", "compact,delete")
    for sink in (mirror, log):
        kafka.delete_records(sink.topic, 0, 100)
    kafka.alter_topic(mirror.topic, "cleanup.policy", "compact")
    assert_repaired(kafka, mirror, "messages were deleted")
    log.flush()
    assert log.health()["healthy"]


@pytest.mark.parametrize("is_paused", [False, True], ids=["running", "paused"])
def test_added_partitions(db, kafka, is_paused):
    create_table(db)
    mirrors = db.create_sinks("t", MIRROR)
    events = db.create_sink("t", {"envelope": "flat", "topic.partitions": 1}, name="events")
    for sink in (events, *mirrors):
        sink.flush()
        if is_paused:
            sink.pause_and_wait()
        kafka.add_partitions(sink.topic, 4)
        if is_paused:
            sink.resume()
    db.sql("UPDATE t SET n = 1 WHERE id <= 40; DELETE FROM t WHERE id > 60")
    for sink in mirrors:
        assert_repaired(kafka, sink, "grown from 1 to 4 partitions")
    events.flush()
    assert events.health()["healthy"]
    assert sum("keys have moved" in detail for detail in history(events)) == 1


@pytest.mark.parametrize("acks", ["0", "1", "all"])
def test_other_producers_and_restarts_raise_no_alarm(db, kafka, acks):
    create_table(db)
    sink = db.create_sink("t", {**MIRROR, "acks": acks})
    sink.flush()
    with db.repeating("UPDATE t SET n = n + 1"):
        for _ in range(2):
            produce(kafka, sink.topic, 5)
            flush(sink, sink)
            sink.kill_writer()
    sink.flush()
    assert causes(sink) == []


def test_used_topic_is_repaired_after_a_snapshot_only(db, kafka):
    create_table(db)
    sink = db.create_sink("t", MIRROR)
    sink.flush()
    assert causes(sink) == []
    sink.drop()
    db.sql("DELETE FROM t")

    sink = db.create_sink("t", {**MIRROR, "snapshot": "never"})
    sink.flush()
    assert causes(sink) == []
    sink.drop()
    assert_repaired(kafka, db.create_sink("t", MIRROR), "already had messages")


def test_table_that_comes_back_finds_its_old_keys(db, kafka):
    create_table(db)
    sink = db.create_sink("t", MIRROR)
    sink.flush()
    db.sql("SELECT kafka_sink.remove_table('t', 't')")
    db.sql("DELETE FROM t WHERE id > 50")
    db.sql("SELECT kafka_sink.add_table('t', 't')")
    assert_repaired(kafka, sink, "already had messages")


def test_topic_that_becomes_compacted_becomes_a_mirror(db, kafka):
    create_table(db)
    sink = db.create_sink("t", {**MIRROR, "topic.config.cleanup.policy": "delete"})
    sink.flush()
    kafka.delete_records(sink.topic, 0, 50)
    sink.flush()
    assert causes(sink) == []
    kafka.alter_topic(sink.topic, "cleanup.policy", "compact")
    assert_repaired(kafka, sink, "has become compacted")


@pytest.mark.parametrize(
    "options",
    [{"envelope": "change-event"}, {"envelope": "debezium", "skipped.operations": "none"}],
    ids=["change-event", "debezium"],
)
def test_truncate_on_a_compacted_topic_leaves_no_key_alive(db, kafka, options):
    """The sink decodes the first TRUNCATE before it has seen that the topic is compacted."""
    create_table(db, rows=5)
    kafka.create_topic(db.topic("t"), config=COMPACTED)
    sink = db.create_paused_sink("t", options)
    db.sql("TRUNCATE t")
    sink.resume()
    sink.flush()
    db.sql("INSERT INTO t VALUES (6, 0)")
    sink.flush()
    db.sql("TRUNCATE t")
    assert_repaired(kafka, sink, "the table was truncated", lambda value: value.get("after"))


def test_keys_with_another_schema_id_are_a_cause(db, registry):
    create_table(db, rows=5)
    sink = db.create_sink("t", MIRROR | registry.options() | {"key.format": "avro"})
    sink.flush()
    storage.edit(db, "registered_schema", "UPDATE {} SET registry_id = 99 WHERE is_key")
    sink.kill_writer()
    db.sql("UPDATE t SET n = 1")
    sink.flush()
    assert causes(sink) == ["the schema of its keys has another id"]
