"""What an operator sees: metrics, the files of monitoring/, warnings, titles and wait events."""

import json
import os
import re
import signal
from datetime import timedelta
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import pytest

from rig import assert_delivered, processes, wait_for
from rig.paths import ROOT

AWKWARD_NAME = 'it\'s "{a}"\\\n%s'
SAMPLE = re.compile(r'^(kafka_sink_\w+)\{((?:\w+="(?:[^"\\]|\\.)*",?)*)\} (\S+)$', re.MULTILINE)


def parse(text):
    """Values by metric, sink and topic."""
    values = {}
    for name, label_text, value in SAMPLE.findall(text):
        labels = {k: json.loads(v) for k, v in re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', label_text)}
        values[name.removeprefix("kafka_sink_"), labels["sink"], labels.get("topic")] = float(value)
    return values


def metrics(db):
    return parse(db.value("SELECT kafka_sink.metrics()"))


def names_in(text):
    return set(re.findall(r"\bkafka_sink_[a-z0-9_]+", text))


def test_each_alert_has_a_rule_test_that_passes():
    tests = ROOT / "test" / "alerts.yaml"
    assert "SUCCESS" in processes.run(["promtool", "test", "rules", tests])
    alerts = re.findall(r"- alert: (\w+)", (ROOT / "monitoring" / "alerts.yaml").read_text())
    assert re.findall(r"alertname: (\w+)", tests.read_text()) == alerts


def test_metrics_agree_with_kafka_and_satisfy_promtool(db, kafka):
    db.create_orders(rows=30)
    topic = db.topic("orders")
    options = {"topic": topic, "topic.partitions": 2, "key.column": "id"}
    db.create_sink("orders", options, name=AWKWARD_NAME).flush()
    messages = kafka.read(topic)
    kafka.delete_records(topic, 0, 4)

    expected = {
        "topic_messages_total": 30,
        "topic_bytes_total": sum(len(message.key) + len(message.value) for message in messages),
        "topic_partitions": 2,
        "topic_under_replicated_partitions": 0,
        "topic_start_offset": 4,
        "topic_end_offset": 30,
        "topic_records_retained": 26,
    }
    wait_for(
        lambda: (
            {name: metrics(db).get((name, AWKWARD_NAME, topic)) for name in expected} == expected
        ),
        lambda: f"{expected} in {metrics(db)}",
    )
    assert metrics(db)["records_total", AWKWARD_NAME, None] == 30
    assert metrics(db)["healthy", AWKWARD_NAME, None] == 1

    text = db.value("SELECT kafka_sink.metrics()")
    processes.run(["promtool", "check", "metrics"], stdin=text)
    dashboard = json.loads((ROOT / "monitoring" / "dashboard.json").read_text())
    used = names_in(str(dashboard) + (ROOT / "monitoring" / "alerts.yaml").read_text())
    assert used <= names_in(text)

    assert metrics(db.create_role("stranger")) == {}
    assert metrics(db.create_role("monitor", "IN ROLE pg_monitor")).keys() == metrics(db).keys()


def test_dead_letters_and_failures_are_counted(db, kafka):
    db.sql("CREATE TABLE t (p int); INSERT INTO t VALUES (0), (7), (8)")
    options = {"partitioner": "explicit", "partition.column": "p"}
    db.create_sink("t", options | {"on.error": "dead-letter"}, name="lenient").flush()
    db.create_sink("t", options, name="strict").wait_until(state="failed")
    values = metrics(db)
    assert values["dead_letters_total", "lenient", None] == 2
    assert values["dead_letters_open", "lenient", None] == 2
    assert (values["failed", "lenient", None], values["failed", "strict", None]) == (0, 1)
    assert kafka.read_committed(db.topic("lenient")) == [{"p": 0}]


@pytest.mark.slow
def test_under_replicated_partitions_are_counted(db, new_kafka):
    cluster = new_kafka(3, heap_mb=256)
    db.create_orders(rows=1)
    options = {"bootstrap.servers": cluster.bootstrap, "topic.partitions": 2}
    sink = db.create_sink("orders", options)
    assert_delivered(cluster, sink)
    key = ("topic_under_replicated_partitions", "orders", sink.topic)
    wait_for(lambda: metrics(db).get(key) == 0, "the topic's figures")
    cluster.stop(2)
    wait_for(lambda: metrics(db).get(key) == 2, "two under-replicated partitions")


def test_exporter_serves_the_same_metrics(db, scratch):
    db.create_orders(rows=3)
    sink = db.create_sink("orders")
    sink.flush()
    wait_for(lambda: metrics(db).get(("topic_end_offset", "orders", sink.topic)) == 3)
    monitor = db.create_role("monitor", "IN ROLE pg_monitor")
    address = f"{processes.LOOPBACK}:{processes.free_port()}"
    source = f"postgresql://{monitor.role}@{processes.LOOPBACK}:{db.server.port}/{db.name}"
    exporter = processes.spawn(
        [
            "prometheus-postgres-exporter",
            f"--web.listen-address={address}",
            f"--extend.query-path={ROOT}/monitoring/postgres_exporter.yaml",
        ],
        scratch / "exporter.log",
        on_our_death=signal.SIGKILL,
        env={"PATH": os.environ["PATH"], "DATA_SOURCE_NAME": f"{source}?sslmode=disable"},
    )
    try:
        fetch = build_opener(ProxyHandler({})).open
        text = wait_for(lambda: fetch(f"http://{address}/metrics").read(), ignoring=(URLError,))
    finally:
        exporter.kill()
        exporter.wait()

    def declarations(text):
        return set(re.findall(r"^# (?:TYPE|HELP) kafka_sink_.*", text, re.MULTILINE))

    assert declarations(text.decode()) == declarations(db.value("SELECT kafka_sink.metrics()"))
    assert parse(text.decode())["topic_end_offset", "orders", sink.topic] == 3


def test_paused_sink_warns_before_its_slot_is_lost(new_postgres, kafka):
    db = new_postgres({"max_slot_wal_keep_size": "128MB"}).create_database()
    db.create_orders()
    sink = db.create_sink("orders")
    sink.flush()
    assert sink.health()["slot_lost_in"] is None
    sink.pause()
    db.insert("orders", 10)

    def write_wal(segments):
        for _ in range(segments):
            db.sql("CREATE TABLE filler (); DROP TABLE filler; SELECT pg_switch_wal()")

    write_wal(2)
    early = sink.wait_until(state="paused", slot_lost_in=bool)
    assert (early["problem"], early["needs_action"]) == (None, False)
    assert early["slot_lost_in"] < timedelta(hours=1)

    write_wal(5)
    late = sink.health()
    assert (late["state"], late["needs_action"]) == ("paused", True)
    assert "max_slot_wal_keep_size" in late["problem"]
    assert "resume_sink" in late["hint"]
    assert any("max_slot_wal_keep_size" in row["problem"] for row in sink.validate())
    assert metrics(db)["wal_limit_bytes", "orders", None] == 128 << 20
    assert ("slot_lost_in_seconds", "orders", None) in metrics(db)

    sink.resume()
    sink.flush()
    assert kafka.read_committed(sink.topic) == db.rows_as_json("orders")


def test_validate_names_the_transaction_that_holds_up_the_slot(new_postgres, kafka):
    db = new_postgres().create_database()
    db.create_orders()
    with db.connect() as blocker, blocker.transaction():
        blocker.execute("CREATE TABLE unrelated ()")
        with db.connection.transaction():
            db.insert("orders")
            sink = db.create_sink("orders")
        pid = str(blocker.info.backend_pid)
        sink.wait_until(problem=lambda text: pid in (text or ""))
        assert any(pid in row["problem"] and pid in row["fix"] for row in sink.validate())
    assert_delivered(kafka, sink)


@pytest.mark.parametrize(
    ("stuck", "activity", "event"),
    [(False, "streaming", "KafkaSinkIdle"), (True, "waiting for Kafka", "KafkaSinkWriterReply")],
)
def test_title_and_wait_event_say_what_a_worker_does(db, silent_broker, stuck, activity, event):
    db.create_orders()
    options = {"bootstrap.servers": silent_broker, "delivery.guarantee": "exactly-once"}
    topic = {"topic": db.topic("orders")}
    sink = db.create_sink("orders", topic | (options if stuck else {}), name="two\nlines")
    event = event if db.server.installation.major_version >= 17 else "Extension"
    query = "SELECT query, wait_event FROM pg_stat_activity WHERE pid = %s"

    def shown():
        title = Path(f"/proc/{sink.worker_pid}/cmdline").read_text()
        [(text, waiting_for)] = db.rows(query, [sink.worker_pid])
        return text.endswith(activity) and f"worker {text}" in title and waiting_for == event

    wait_for(shown, lambda: f"{activity}, not {db.rows(query, [sink.worker_pid])}")
    assert db.rows(query, [sink.worker_pid])[0][0].startswith("two?lines: ")


def test_log_is_quiet_while_all_is_well(db, kafka):
    db.create_orders(rows=10)
    sinks = db.create_sinks("orders")
    for sink in sinks:
        sink.flush()
    db.server.log.mark()
    for _ in range(20):
        db.insert("orders", 10)
        for sink in sinks:
            sink.flush()
    assert re.findall(r".*kafka_sink.*", db.server.log.text()) == []
    for sink in sinks:
        assert_delivered(kafka, sink)


def test_stats_and_epochs_describe_what_was_sent(db, kafka):
    db.create_orders()
    options = {"delivery.guarantee": "exactly-once", "retries": 5, "retry.backoff.ms": 20}
    sink = db.create_sink("orders", options)
    began = db.value("SELECT now()")
    with db.inserting("orders"):
        sink.wait_until(records_per_second=bool, avg_write_latency_us=bool, brokers_up=1)
    epoch = sink.flush()

    stats = sink.wait_until(transaction_active=False, lag=timedelta(0), queue_bytes=0)
    messages = kafka.read(sink.topic)
    assert stats["records_written"] == len(messages)
    assert stats["bytes_written"] == sum(len(message.value) for message in messages)
    assert began < stats["last_write_at"] < db.value("SELECT now()")
    assert 0 < stats["p99_write_latency_us"] < 60e6
    assert epoch <= stats["last_committed_epoch"] < stats["current_epoch"]
    assert (stats["errors_total"], stats["serialization_errors"], stats["restarts"]) == (0, 0, 0)
    assert all(row["commit_ms"] > 0 for row in sink.view("epochs") if row["records"])

    sink.pause()
    before = sink.wait_until(state="paused")["lag_bytes"]
    db.insert("orders", 1000)
    health = sink.health()
    assert health["retained_wal_bytes"] >= health["lag_bytes"] > before + 100_000
    assert health["lag"] > timedelta(0)


@pytest.mark.slow
def test_one_broker_with_no_transaction_log_is_named(db, new_kafka):
    cluster = new_kafka(settings={"transaction.state.log.replication.factor": 3}, heap_mb=256)
    db.create_orders(rows=1)
    options = {"bootstrap.servers": cluster.bootstrap, "delivery.guarantee": "exactly-once"}
    sink = db.create_sink("orders", options)
    cause = "too few brokers for its transaction log"
    assert "set both to 1" in sink.wait_until(problem=lambda text: cause in (text or ""))["hint"]
    assert any(
        row["object"] == "transactions" and cause in row["problem"] for row in sink.validate()
    )


def test_workers_that_fail_alike_are_logged_once(db, silent_broker):
    db.create_orders(rows=1)
    options = {"bootstrap.servers": silent_broker, "delivery.timeout.ms": 200}
    sink = db.create_sink("orders", options)
    sink.wait_until(restarts=lambda count: count >= 1)
    db.server.log.mark()
    sink.wait_until(restarts=lambda count: count >= 4)
    assert re.findall(r".*kafka_sink.*", db.server.log.text()) == []
