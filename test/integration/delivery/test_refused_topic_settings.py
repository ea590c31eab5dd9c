"""A sink does without its own choices for a topic where the broker refuses them, and no others."""

import pytest
from confluent_kafka import KafkaError

from rig import assert_delivered, wait_for
from rig.policy import PolicedBroker

POLICY = KafkaError.POLICY_VIOLATION
UNKNOWN_NAME = KafkaError.INVALID_CONFIG


def forbidding(*settings, code=POLICY):
    return lambda topic: code if topic.config.keys() & settings else 0


@pytest.mark.parametrize("code", [POLICY, UNKNOWN_NAME, KafkaError.INVALID_REQUEST])
def test_every_kind_of_topic_does_without_what_is_refused(db, kafka, code):
    db.create_orders(rows=3)
    policy = forbidding("segment.ms", "segment.bytes", "compression.type", code=code)
    with PolicedBroker(kafka.bootstrap, policy) as broker:
        sink = db.create_sink(
            "orders",
            {
                "bootstrap.servers": broker.bootstrap,
                "envelope": "flat",
                "delivery.guarantee": "exactly-once",
                "dlq.topic": db.topic("dlq"),
                "schema.changes.topic": db.topic("ddl"),
                "topic.config.max.message.bytes": 50000,
            },
        )
        db.sql("INSERT INTO orders (note) VALUES (repeat('x', 60000))")
        db.sql("ALTER TABLE orders ADD extra int")
        sink.flush(20)
        names = sink.topic, sink.progress_topic, db.topic("dlq"), db.topic("ddl")
        sink.drop()

    assert sorted(row["id"] for row in kafka.read_committed(names[0])) == [1, 2, 3]
    assert len(kafka.read(db.topic("dlq"))) == 1
    assert [broker.accepted[name].partitions for name in names] == [8, 1, 1, 1]
    assert [broker.accepted[name].config for name in names] == [
        {"min.insync.replicas": "1"} | kept
        for kept in [
            {"retention.ms": "604800000", "max.message.bytes": "50000"},
            {"cleanup.policy": "compact"},
            {"retention.ms": "2592000000"},
            {"retention.ms": "31536000000"},
        ]
    ]


@pytest.mark.parametrize(
    "codes",
    [(POLICY, POLICY), (KafkaError.INVALID_PARTITIONS, KafkaError.INVALID_REPLICATION_FACTOR)],
)
def test_partitions_and_replicas_are_left_to_a_broker_that_insists(db, kafka, codes):
    def policy(topic):
        return codes[0] if topic.partitions != -1 else codes[1] if topic.replicas != -1 else 0

    db.create_orders(rows=3)
    with PolicedBroker(kafka.bootstrap, policy) as broker:
        sink = db.create_sink("orders", {"bootstrap.servers": broker.bootstrap, "envelope": "flat"})
        sink.flush(20)

    assert len(kafka.read(sink.topic)) == 3
    assert kafka.topic_config(sink.topic)["segment.ms"] == "3600000"


@pytest.mark.parametrize(
    "options",
    [
        {"envelope": "flat", "topic.config.segment.ms": 3600000},
        {"envelope": "upsert"},
        {"envelope": "append", "delivery.guarantee": "exactly-once"},
    ],
    ids=["the user's", "a mirror's compaction", "the position's compaction"],
)
def test_what_the_user_or_a_guarantee_needs_is_never_dropped(db, kafka, options):
    db.create_orders(rows=1)
    policy = forbidding("segment.ms", "cleanup.policy", code=UNKNOWN_NAME)
    with PolicedBroker(kafka.bootstrap, policy) as broker:
        sink = db.create_sink("orders", {"bootstrap.servers": broker.bootstrap} | options)

        assert "Not allowed here" in sink.wait_for_failure("could not create")["problem"]

        # At-least-once keeps no position in its progress topic, which so needs no compaction.
        dispensable = set() if "delivery.guarantee" in options else {sink.progress_topic}
        assert broker.accepted.keys() <= dispensable
        sink.drop()


def test_the_broker_is_not_left_to_create_a_topic_that_needs_settings(db, kafka):
    """It would, with its own defaults, for a client that only asks about the topic."""
    db.create_orders(rows=1)
    with PolicedBroker(kafka.bootstrap, lambda _: KafkaError.INVALID_REQUEST) as broker:
        options = {"bootstrap.servers": broker.bootstrap}
        plain = db.create_sink("orders", options, name="plain")
        mirror = db.create_sink("orders", options | {"envelope": "upsert"}, name="mirror")
        assert_delivered(kafka, plain)
        wait_for(lambda: mirror.health()["problem"] or mirror.topic in kafka.topics())

        assert mirror.topic not in kafka.topics()
        assert "could not create topic" in mirror.health()["problem"]
