"""Stock clients, with their default settings, against the companion broker."""

import re
from contextlib import closing

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from rig import processes, wait_for
from rig.companion import start_companion


@pytest.fixture
def broker(new_postgres):
    """On the default addresses, apart from the port."""
    return start_companion(new_postgres, listen_addresses=None, advertised_host=None)


def test_kcat(broker):
    def kcat(*arguments, stdin=""):
        return processes.run(["kcat", "-b", broker.bootstrap, *arguments], stdin=stdin)

    kcat("-P", "-t", "t", "-K:", "-H", "h=1", stdin="a:one\nb:two\n")
    assert 'topic "t" with 1 partitions' in kcat("-L")
    assert kcat("-C", "-t", "t", "-e", "-f", "%o %k %s %h\n") == "0 a one h=1\n1 b two h=1\n"
    assert kcat("-C", "-t", "t", "-e", "-o", "-1") == "two\n"
    assert kcat("-G", "g", "-o", "beginning", "-e", "t") == "one\ntwo\n"
    assert broker.db.rows("SELECT group_id, committed_offset, lag FROM kafka.groups") == [
        ("g", 2, 0)
    ]


def test_confluent_kafka(broker):
    address = {"bootstrap.servers": broker.bootstrap}
    producer = Producer(address)
    producer.produce("t", "before")
    assert producer.flush(60) == 0

    with closing(Consumer({**address, "group.id": "g"})) as consumer:
        consumer.subscribe(["t"])

        def received():
            producer.produce("t", "after")
            return consumer.poll(0.2)

        assert wait_for(received, "a message").value() == b"after"
        [member] = wait_for(
            lambda: broker.db.dicts("SELECT * FROM kafka.groups WHERE state = 'stable'")
        )
        assert (member["topic"], member["partition_id"]) == ("t", 0)
        assert (member["client_id"], member["assignor"]) == ("rdkafka", "range")
    wait_for(lambda: broker.db.column("SELECT state FROM kafka.groups") == ["empty"])


def test_java_console_tools(broker):
    broker.run_tool("TopicCommand", "--create", "--topic", "t", "--partitions", "5")
    messages = {f"key{n}": f"value{n}" for n in range(50)}
    broker.produce_with_java("t", messages)
    printed = broker.run_tool(
        "consumer.ConsoleConsumer", "--topic", "t", "--from-beginning", "--max-messages", "50"
    )
    assert sorted(printed.split()) == sorted(messages.values())

    # SQL puts a key where the Java client does.
    for key in messages:
        broker.db.sql("SELECT kafka.produce('t', 'from SQL', %s::text)", [key])
    places = "SELECT count(*), count(DISTINCT partition_id) FROM kafka.messages GROUP BY key"
    assert broker.db.rows(places) == [(2, 1)] * 50


@pytest.mark.slow
def test_java_performance_tools_with_each_codec(broker):
    load = ["--topic", "t", "--num-records", "2000", "--record-size", "200", "--throughput", "-1"]
    for codec in ["gzip", "snappy", "lz4", "zstd", None]:
        setting = ["--command-property", f"compression.type={codec}"] if codec else []
        assert "2000 records sent" in broker.run_tool("ProducerPerformance", *load, *setting)
    whole = "SELECT count(*) FROM kafka.messages WHERE encode(value, 'escape') ~ '^[A-Z]{200}$'"
    assert broker.db.value(whole) == 10000

    report = broker.run_tool("ConsumerPerformance", "--topic", "t", "--num-records", "10000")
    assert re.search(r", 10000, ", report), report


def test_a_transactional_producer_is_told_at_once(broker):
    with pytest.raises(KafkaException) as raised:
        broker.producer({"transactional.id": "x"}).init_transactions(60)
    assert raised.value.args[0].code() == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED


def test_topic_settings(broker):
    broker.create_topic("week", 3, {"retention.ms": 7 * 86400_000, "cleanup.policy": "delete"})
    assert broker.db.rows("SELECT partitions, retention::text FROM kafka.topics") == [(3, "7 days")]
    broker.db.sql("UPDATE kafka.topics SET partitions = 4")
    assert broker.end_offsets("week") == dict.fromkeys(range(4), 0)
    with pytest.raises(KafkaException, match=r"supports only retention\.ms"):
        broker.create_topic("compacted", 1, {"cleanup.policy": "compact"})

    broker.reload(auto_create_topics="off")
    with broker.wire() as wire:
        wire.call("ApiVersions", 0)
        [answer] = wire.call("Metadata", 8, Topics=[{"Name": "new"}])["Topics"]
    assert answer["ErrorCode"] == KafkaError.UNKNOWN_TOPIC_OR_PART
    assert broker.topics() == {"week"}
