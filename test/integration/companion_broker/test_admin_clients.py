"""What tools and admin clients are told about the companion broker's topics and groups."""

import re
import struct
from contextlib import closing

import pytest
from confluent_kafka import ConsumerGroupState, KafkaError
from confluent_kafka.admin import ConfigResource, ConfigSource

from rig import wait_for
from rig.companion import make_batch, start_companion


@pytest.fixture
def broker(new_postgres):
    return start_companion(new_postgres)


def broker_settings(broker):
    [answer] = broker.admin.describe_configs([ConfigResource("broker", "1")]).values()
    return {name: entry.value for name, entry in answer.result(60).items()}


def table(printed):
    """The rows of a table that one of Kafka's tools has printed."""
    head, *rows = [line.split() for line in printed.strip().splitlines()]
    return [dict(zip(head, row, strict=True)) for row in rows]


@pytest.mark.slow
def test_kafka_topics_and_kafka_configs_describe(broker):
    broker.db.sql("SELECT kafka.create_topic('week', 2, '7 days'), kafka.create_topic('ever')")
    printed = broker.run_tool("TopicCommand", "--describe")
    summary = r"Topic: (\w+)\s.*PartitionCount: (\d)\sReplicationFactor: 1\sConfigs: (.*)"
    assert sorted(re.findall(summary, printed)) == [
        ("ever", "1", ""),
        ("week", "2", "retention.ms=604800000"),
    ]
    assert len(re.findall(r"Partition: \d\sLeader: 1\sReplicas: 1\sIsr: 1", printed)) == 3

    printed = broker.run_tool("ConfigCommand", "--describe", "--entity-type", "topics")
    assert re.findall(r"(?m)^  (\S+)", printed) == ["retention.ms=604800000"]
    printed = broker.run_tool("ConfigCommand", "--describe", "--entity-type", "brokers", "--all")
    assert "  auto.create.topics.enable=true " in printed


@pytest.mark.slow
def test_kafka_consumer_groups_lists_and_describes(broker):
    def kafka_consumer_groups(*arguments):
        return broker.run_tool("consumer.group.ConsumerGroupCommand", *arguments)

    def read_one(consumer):
        consumer.subscribe(["t"])
        consumer.commit(wait_for(lambda: consumer.poll(0.2), "a message"), asynchronous=False)

    broker.db.sql("SELECT kafka.produce('t', n::text) FROM generate_series(1, 5) n")
    with closing(broker.consumer({"group.id": "gone"})) as consumer:
        read_one(consumer)
    with closing(broker.consumer({"group.id": "here", "client.id": "reader"})) as consumer:
        read_one(consumer)
        assert sorted(kafka_consumer_groups("--list").split()) == ["gone", "here"]
        assert table(kafka_consumer_groups("--list", "--state", "stable")) == [
            {"GROUP": "here", "STATE": "Stable"}
        ]
        assert table(kafka_consumer_groups("--describe", "--group", "here")) == [
            {
                "GROUP": "here",
                "TOPIC": "t",
                "PARTITION": "0",
                "CURRENT-OFFSET": "1",
                "LOG-END-OFFSET": "5",
                "LAG": "4",
                "CONSUMER-ID": consumer.memberid(),
                "HOST": "/127.0.0.1",
                "CLIENT-ID": "reader",
            }
        ]

        listed = broker.admin.list_consumer_groups().result(60).valid
        assert {group.group_id: group.state for group in listed} == {
            "gone": ConsumerGroupState.EMPTY,
            "here": ConsumerGroupState.STABLE,
        }
        [member] = broker.admin.describe_consumer_groups(["here"])["here"].result(60).members
        assert [(p.topic, p.partition) for p in member.assignment.topic_partitions] == [("t", 0)]

        with broker.wire() as wire:
            assert len(wire.call("DescribeGroups", 4, Groups=["here"] * 1000)["Groups"]) == 1


def test_the_requests_of_sarama(broker):
    """The bodies are those that Sarama 1.62 sent for ListTopics, ListConsumerGroups and
    DescribeConsumerGroups, with its default configuration."""

    def replay(api, key, version, body):
        wire.send_frame(struct.pack(">hhih6s", key, version, 7, 6, b"sarama") + body)
        return wire.receive(api, version)

    broker.db.sql("SELECT kafka.create_topic('week', 2, '7 days'), kafka.create_topic('ever')")
    broker.db.sql("INSERT INTO kafka.consumer_offsets SELECT 'g', id, 0, 0 FROM kafka.topics")
    with broker.wire() as wire:
        assert replay("ApiVersions", 18, 3, b"\0\7sarama\10v1.62.0\0")["ErrorCode"] == 0
        topics = replay("Metadata", 3, 8, b"\xff\xff\xff\xff\0\0\0")["Topics"]
        assert [(t["Name"], len(t["Partitions"])) for t in topics] == [("ever", 1), ("week", 2)]

        resources = b"\0\0\0\2\2\0\4ever\xff\xff\xff\xff\2\0\4week\xff\xff\xff\xff\0\0"
        assert [
            (result["ResourceName"], config["Name"], config["Value"])
            for result in replay("DescribeConfigs", 32, 3, resources)["Results"]
            for config in result["Configs"]
            if config["ConfigSource"] != ConfigSource.DEFAULT_CONFIG.value
        ] == [("week", "retention.ms", "604800000")]

        [listed] = replay("ListGroups", 16, 4, b"\0\1\0")["Groups"]
        [described] = replay("DescribeGroups", 15, 4, b"\0\0\0\1\0\1g\0")["Groups"]
        assert listed == {"GroupId": "g", "ProtocolType": "consumer", "GroupState": "Empty"}
        assert listed.items() <= described.items()


def test_settings_follow_the_tables_and_the_configuration(broker):
    broker.create_topic("t")
    assert broker.topic_config("t")["retention.ms"] == "-1"
    broker.db.sql("UPDATE kafka.topics SET retention = '1 day 1.5 s'")
    broker.reload(max_request_size="100kB", auto_create_topics="off")
    wait_for(lambda: broker_settings(broker)["auto.create.topics.enable"] == "false")
    settings = broker.topic_config("t")
    assert settings["retention.ms"] == "86401500"

    # A topic can be made from another's description, and takes a batch as large as that says.
    longest_name = "n" * 249
    broker.create_topic(longest_name, 1, settings)
    assert broker.topic_config(longest_name) == settings
    limit = int(settings["max.message.bytes"])
    framing = len(make_batch([b"x" * limit])) - limit
    with broker.wire() as wire:
        assert wire.produce(longest_name, make_batch([b"x" * (limit - framing)]))["ErrorCode"] == 0


def test_a_lock_on_the_offsets_does_not_hold_up_a_connection(broker):
    loading = KafkaError.COORDINATOR_LOAD_IN_PROGRESS
    with broker.db.connect() as locker, locker.transaction(), broker.wire() as wire:
        locker.execute("LOCK kafka.consumer_offsets")
        assert wire.call("ListGroups", 5)["ErrorCode"] == loading
        [group] = wire.call("DescribeGroups", 4, Groups=["g"])["Groups"]
        assert (group["GroupId"], group["ErrorCode"]) == ("g", loading)


def test_a_sink_learns_how_large_a_message_may_be(new_postgres):
    broker = start_companion(new_postgres, max_request_size="100kB")
    db = broker.server.create_database()
    db.sql("CREATE TABLE notes (id int PRIMARY KEY, body text)")
    db.sql("INSERT INTO notes VALUES (1, 'a'), (2, repeat('b', 200000)), (3, repeat('c', 90000))")
    options = {"bootstrap.servers": broker.bootstrap, "on.error": "dead-letter"}
    sink = db.create_sink("notes", options)
    sink.flush()
    assert [row["id"] for row in broker.read_committed(sink.topic)] == [1, 3]
    assert len(sink.view("dead_letters")) == 1


def test_a_sink_makes_do_with_a_progress_topic_that_is_not_compacted(new_postgres):
    broker = start_companion(new_postgres)
    db = broker.server.create_database()
    db.create_orders(rows=1)
    sink = db.create_sink("orders", {"bootstrap.servers": broker.bootstrap})
    sink.flush()
    assert sink.health()["healthy"]
    assert broker.topic_config(sink.progress_topic)["retention.ms"] == "604800000"
    written = len(broker.read(sink.progress_topic))
    for count in (written + 1, written + 2):
        sink.resume()
        sink.flush()
        assert len(broker.read(sink.progress_topic)) == count
    assert not [row for row in sink.validate() if row["object"] == "progress topic"]
