"""Each script here runs against the companion broker and against Apache Kafka, with one result."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from rig import wait_for
from rig.companion import Wire, make_batch, read_batches, start_companion
from rig.companion.group import consumer_group, wait_for_shares
from rig.companion.wire import specification

NOW_MS = int(time.time() * 1000)

# The types of resource in DescribeConfigs.
TOPIC, BROKER = 2, 4


@pytest.fixture
def broker(new_postgres):
    return start_companion(new_postgres)


@pytest.fixture
def on_both(broker, kafka):
    def run(script):
        with ThreadPoolExecutor(2) as pool:
            ours, theirs = pool.map(script, [broker, kafka])
        assert ours == theirs
        return ours

    return run


def test_messages_come_back_as_they_were_sent(on_both, topic):
    headers = [("b", b"\0\xff"), ("a", None), ("b", b""), ("é", b"again")]
    samples = [(None, None, []), (b"", b"", headers), (b"\0", bytes(range(256)) * 1000, [])]
    samples += [(b"key%d" % n, b"value" * n, headers[: n % 5]) for n in range(200)]

    def script(kafka):
        kafka.create_topic(topic, 3)
        for codec in ["none", "gzip", "snappy", "lz4", "zstd"]:
            producer = kafka.producer({"compression.type": codec, "enable.idempotence": True})
            for n, (key, value, own) in enumerate(samples):
                producer.produce(topic, value, key, n % 3, timestamp=NOW_MS - n, headers=own)
            assert producer.flush(60) == 0
        return kafka.read(topic), kafka.end_offsets(topic)

    messages, _ = on_both(script)
    assert len(messages) == 5 * len(samples)
    assert (b"", b"", headers) in [(m.key, m.value, m.headers) for m in messages]


def test_seeking_and_committing(on_both, topic):
    times = [10, 30, 20, 20, 50, 40, 50, 5, 70]

    def script(kafka):
        kafka.create_topic(topic, 2)
        producer = kafka.producer()
        for n, at in enumerate(times):
            producer.produce(topic, b"%d" % n, partition=0, timestamp=NOW_MS + at)
        assert producer.flush(60) == 0

        def at(offset, partition=0, **extra):
            return [TopicPartition(topic, partition, offset, **extra)]

        def committed():
            both = consumer.committed(at(-1) + at(-1, 1), 30)
            return [(p.offset, p.metadata or None) for p in both]

        results = {}
        with closing(kafka.consumer({"group.id": topic})) as consumer:
            results["by time"] = [
                consumer.offsets_for_times(at(NOW_MS + t), 30)[0].offset for t in range(0, 80, 5)
            ]
            results["empty"] = consumer.offsets_for_times(at(0, 1), 30)[0].offset
            results["ends"] = consumer.get_watermark_offsets(at(0)[0], 30)
            for offset in [4, 0, 8, 1000]:
                consumer.assign(at(offset))
                results[offset] = consumer.poll(30).value()
            results["before"] = committed()
            consumer.commit(offsets=at(6, metadata="café"), asynchronous=False)
            results["after"] = committed()
        with closing(kafka.consumer({"group.id": topic})) as consumer:
            consumer.subscribe([topic])
            results["resumed"] = consumer.poll(60).value()
        return results

    results = on_both(script)
    assert results["by time"] == [0, 0, 0, 1, 1, 1, 1, 4, 4, 4, 4, 8, 8, 8, 8, -1]
    assert (results[4], results[1000], results["resumed"]) == (b"4", b"0", b"6")


@pytest.mark.parametrize(
    "assignor", ["range", pytest.param("roundrobin", marks=pytest.mark.slow), "cooperative-sticky"]
)
def test_three_consumers_join_leave_and_die(on_both, topic, tmp_path, assignor):
    def script(kafka):
        kafka.create_topic(topic, 6)
        producer = kafka.producer()
        sent, history = [], []

        def settle(*members):
            shares = wait_for_shares(list(members), 6)
            history.append(list(map(len, shares)) if "sticky" in assignor else shares)
            for partition in range(6):
                sent.append(f"{len(history)}.{partition}")
                producer.produce(topic, sent[-1], partition=partition)
            assert producer.flush(60) == 0
            wait_for(lambda: set(group.values()) >= set(sent), "the group to read everything")

        settings = {"partition.assignment.strategy": assignor}
        with consumer_group(
            tmp_path / type(kafka).__name__, kafka.bootstrap, topic, settings
        ) as group:
            settle(first := group.join())
            settle(first, second := group.join(), third := group.join())
            first.leave()
            settle(second, third)
            second.die()
            settle(third)
            assert group.values() == sent
        return history

    assert len(on_both(script)) == 4


def codes(answer):
    """Every error code in an answer."""
    if isinstance(answer, list):
        return [code for item in answer for code in codes(item)]
    if not isinstance(answer, dict):
        return []
    return [answer.get("ErrorCode", 0), *codes(list(answer.values()))]


def without(answer, *names):
    if isinstance(answer, list):
        return [without(item, *names) for item in answer]
    if isinstance(answer, dict):
        return {k: without(v, *names) for k, v in answer.items() if k not in names}
    return answer


def offered_versions(broker):
    with broker.wire() as wire:
        offered = {api["ApiKey"]: api for api in wire.call("ApiVersions", 0)["ApiKeys"]}

    def versions(api):
        entry = offered[specification(f"{api}Request")["apiKey"]]
        return range(entry["MinVersion"], entry["MaxVersion"] + 1)

    return versions


def test_every_offered_version_of_the_topic_apis(on_both, broker, topic):
    versions = offered_versions(broker)

    def admin(wire):
        for v in versions("ApiVersions"):
            yield wire.call("ApiVersions", v, ClientSoftwareName="a", ClientSoftwareVersion="1")[
                "ErrorCode"
            ]
        for v in versions("InitProducerId"):
            yield codes(wire.call("InitProducerId", v, TransactionalId=None))
        for v in versions("CreateTopics"):
            for name, partitions, replicas in [
                (f"{topic}.{v - 1}", 2, 1),
                (topic, 1, 1),
                ("bad name", 1, 1),
                (f"{topic}.none", 0, 1),
                (f"{topic}.many", 1, 3),
            ]:
                new = {"Name": name, "NumPartitions": partitions, "ReplicationFactor": replicas}
                yield codes(wire.call("CreateTopics", v, Topics=[new]))
        for v in versions("DeleteTopics"):
            for name in [f"{topic}.{v}", f"{topic}.none"]:
                yield codes(wire.call("DeleteTopics", v, TopicNames=[name], TimeoutMs=30000))
        for v in versions("Metadata"):
            names = [{"Name": topic}, {"Name": "bad name"}]
            topics = wire.call("Metadata", v, Topics=names)["Topics"]
            yield sorted((t["Name"], t["ErrorCode"], len(t["Partitions"])) for t in topics)

    def data(wire):
        for v in versions("Produce"):
            batch = make_batch([b"v%d" % v, b""], timestamp_ms=NOW_MS + v)
            yield wire.produce(topic, batch, version=v)
            yield wire.produce(topic, batch, version=v, partition=9)["ErrorCode"]
        for v in versions("Fetch"):
            answer = wire.fetch(topic, 2, version=v)
            yield without(answer, "Records", "AbortedTransactions"), read_batches(answer["Records"])
            yield wire.fetch(topic, 99, version=v)["ErrorCode"]
            yield wire.fetch(f"{topic}.none", 0, version=v)["ErrorCode"]
        for v in versions("ListOffsets"):
            for at in [-1, -2, NOW_MS + 5, NOW_MS + 99]:
                asked = [{"Name": topic, "Partitions": [{"Timestamp": at}]}]
                answer = wire.call("ListOffsets", v, ReplicaId=-1, Topics=asked)
                yield without(answer, "LeaderEpoch")

    def script(kafka):
        kafka.create_topic(topic)
        with Wire(kafka.bootstrap) as wire:
            return [*admin(wire), *data(wire)]

    assert [(2, b"v4"), (3, b"")] in [r[1][:2] for r in on_both(script) if isinstance(r, tuple)]


def test_every_offered_version_of_the_group_apis(on_both, broker, topic):
    versions = offered_versions(broker)
    joining = {
        "SessionTimeoutMs": 30000,
        "RebalanceTimeoutMs": 30000,
        "ProtocolType": "test",
        "Protocols": [{"Name": "p", "Metadata": b"m"}],
    }

    def membership(wire, step):
        def call(api, **fields):
            version = versions(api)[min(step, len(versions(api)) - 1)]
            return wire.call(api, version, GroupId=f"{topic}.{step}", **fields)

        joined = call("JoinGroup", **joining)
        if joined["ErrorCode"] == 79:  # Kafka hands out the member's id first
            joined = call("JoinGroup", **joining, MemberId=joined["MemberId"])
        me = {"MemberId": joined["MemberId"], "GenerationId": joined["GenerationId"]}
        yield without(joined, "Leader", "MemberId"), joined["Leader"] == me["MemberId"]
        yield call("SyncGroup", **me, Assignments=[{**me, "Assignment": b"yours"}])
        for wrong in [{}, {"GenerationId": 9}, {"MemberId": "nobody"}]:
            yield call("Heartbeat", **me | wrong)
        for wrong in [{"SessionTimeoutMs": 1}, {"ProtocolType": "other"}, {"MemberId": "nobody"}]:
            yield call("JoinGroup", **joining | wrong)["ErrorCode"]

        for generation, member, metadata in [
            (me["GenerationId"], me["MemberId"], "kept"),
            (me["GenerationId"], me["MemberId"], "x" * 5000),
            (9, me["MemberId"], ""),
            (-1, "", ""),
        ]:
            offsets = [{"CommittedOffset": 5, "CommittedMetadata": metadata}]
            yield call(
                "OffsetCommit",
                GenerationIdOrMemberEpoch=generation,
                MemberId=member,
                Topics=[{"Name": topic, "Partitions": offsets}],
            )
        yield call("OffsetFetch", Topics=[{"Name": topic, "PartitionIndexes": [0, 1]}])
        if step > 0:
            yield call("OffsetFetch", Topics=None)
        yield [call("LeaveGroup", **me), call("LeaveGroup", **me), call("Heartbeat", **me)]

    def script(kafka):
        kafka.create_topic(topic)
        with Wire(kafka.bootstrap) as wire:
            for v in versions("FindCoordinator"):

                def found(v=v):
                    answer = wire.call("FindCoordinator", v, Key=topic)
                    return f"{answer['Host']}:{answer['Port']}" == kafka.bootstrap

                wait_for(found, "the coordinator")
            wait_for(lambda: not wire.call("OffsetFetch", 2, GroupId=topic)["ErrorCode"])
            return [answer for step in range(5) for answer in membership(wire, step)]

    assert on_both(script)[1] == {"ErrorCode": 0, "Assignment": b"yours"}


def test_every_offered_version_of_describe_configs(on_both, broker, topic):
    versions = offered_versions(broker)("DescribeConfigs")
    of_topics = ["cleanup.policy", "message.timestamp.type", "retention.bytes", "no such setting"]
    of_brokers = ["auto.create.topics.enable", "delete.topic.enable", "num.partitions"]

    def script(kafka):
        kafka.create_topic(topic, 1, {"retention.ms": 90_000_001})
        [node] = kafka.admin.list_topics(timeout=30).brokers
        with Wire(kafka.bootstrap) as wire:

            def describe(version, kind, name, keys=None, **more):
                resource = {"ResourceType": kind, "ResourceName": name, "ConfigurationKeys": keys}
                [result] = wire.call("DescribeConfigs", version, Resources=[resource], **more)[
                    "Results"
                ]
                assert (result["ResourceType"], result["ResourceName"]) == (kind, name)
                configs = without(result["Configs"], "ReadOnly")
                return result["ErrorCode"], {config.pop("Name"): config for config in configs}

            def answers(v):
                yield describe(v, TOPIC, topic, ["retention.ms", *of_topics])
                yield describe(v, TOPIC, topic, of_topics, IncludeSynonyms=True)
                yield describe(v, BROKER, str(node), of_brokers, IncludeSynonyms=True)
                yield describe(v, BROKER, "", of_brokers)
                for everything in [None, []]:
                    _, configs = describe(v, TOPIC, topic, everything, IncludeSynonyms=True)
                    yield configs["retention.ms"]["Synonyms"][0]
                for wrong in [(TOPIC, f"{topic}.none"), (TOPIC, "a b"), (BROKER, "9"), (3, "x")]:
                    yield describe(v, *wrong)

            wait_for(lambda: describe(3, TOPIC, topic)[0] == 0, "the topic's settings")
            results = [answer for v in versions for answer in answers(v)]
            types = [
                {name: config["ConfigType"] for name, config in describe(3, *resource)[1].items()}
                for resource in [(TOPIC, topic), (BROKER, str(node))]
            ]
            all_types[kafka is broker] = types
            return results

    all_types = {}
    assert on_both(script)[0][1]["retention.ms"]["Value"] == "90000001"

    # Each of our settings is one of Kafka's, and has its type.
    for ours, theirs in zip(all_types[True], all_types[False], strict=True):
        assert ours.items() <= theirs.items()


def test_every_offered_version_of_the_descriptions_of_groups(on_both, broker, topic):
    versions = offered_versions(broker)
    joining = {
        "GroupId": topic,
        "SessionTimeoutMs": 60000,
        "RebalanceTimeoutMs": 60000,
        "ProtocolType": "consumer",
        "Protocols": [{"Name": "p", "Metadata": b"wants"}],
    }
    filters = [
        {"StatesFilter": ["stable", "Empty"]},
        {"StatesFilter": ["PreparingRebalance", "unheard of"]},
        {"TypesFilter": ["Classic"]},
        {"TypesFilter": ["share"]},
    ]

    def script(kafka):
        def listed(version, **wanted):
            answer = wire.call("ListGroups", version, **wanted)
            return answer["ErrorCode"], [g for g in answer["Groups"] if g["GroupId"] == topic]

        def described(version):
            groups = wire.call("DescribeGroups", version, Groups=[topic, f"{topic}.none"])["Groups"]
            for group in groups:  # Kafka's order follows the members' random ids
                group["Members"].sort(key=lambda member: member["MemberAssignment"])
            return without(groups, "MemberId")

        def look():
            seen.append(
                [described(v) for v in versions("DescribeGroups")]
                + [listed(v) for v in versions("ListGroups")]
                + [listed(5, **wanted) for wanted in filters]
            )

        def member(joined):
            return {"GroupId": topic} | {key: joined[key] for key in ["MemberId", "GenerationId"]}

        seen = []
        kafka.create_topic(topic)
        with Wire(kafka.bootstrap) as wire, Wire(kafka.bootstrap) as other:
            wait_for(lambda: not wire.call("FindCoordinator", 2, Key=topic)["ErrorCode"])
            wait_for(lambda: not wire.call("OffsetFetch", 2, GroupId=topic)["ErrorCode"])
            look()
            first = member(wire.call("JoinGroup", 3, **joining))
            look()
            wire.call("SyncGroup", 2, **first, Assignments=[{**first, "Assignment": b"gets"}])
            offsets = [{"Name": topic, "Partitions": [{"CommittedOffset": 5}]}]
            generation = {"GenerationIdOrMemberEpoch": first["GenerationId"]}
            wire.call("OffsetCommit", 6, **first, **generation, Topics=offsets)
            look()
            other.send("JoinGroup", 3, **joining)
            wait_for(lambda: wire.call("Heartbeat", 2, **first)["ErrorCode"], "the rebalance")
            look()
            wire.call("LeaveGroup", 2, **first)
            wire.call("LeaveGroup", 2, **member(other.receive("JoinGroup", 3)))
            wait_for(lambda: listed(4)[1][0]["GroupState"] == "Empty", "the group to be empty")
            look()
        return seen

    assert [(step[0][0]["GroupState"], len(step[0][0]["Members"])) for step in on_both(script)] == [
        ("Dead", 0),
        ("CompletingRebalance", 1),
        ("Stable", 1),
        ("PreparingRebalance", 2),
        ("Empty", 0),
    ]


def test_sequences_of_an_idempotent_producer(on_both, topic):
    def script(kafka):
        kafka.create_topic(topic)
        with Wire(kafka.bootstrap) as wire:

            def new_id():
                answer = wire.call("InitProducerId", 1, TransactionalId=None)
                return None if answer["ErrorCode"] else [answer["ProducerId"]]

            [producer] = wait_for(new_id, "a producer id")

            def send(epoch, sequence):
                batch = make_batch([b"a", b"b"], producer=(producer, epoch, sequence))
                answer = wire.produce(topic, batch)
                return answer["ErrorCode"], answer["BaseOffset"]

            steps = [(0, 0), (0, 0), (0, 4), *[(0, n) for n in range(2, 12, 2)], (0, 2), (0, 0)]
            return [send(*step) for step in [*steps, (1, 2), (1, 0), (0, 12), (1, 0), (1, 2)]]

    assert on_both(script)[:3] == [(0, 0), (0, 0), (45, -1)]
