"""A test's view of a Kafka cluster, through clients that share no code with the extension."""

import contextlib
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import confluent_kafka
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    OffsetSpec,
    PartitionMetadata,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from rig import processes
from rig.java import java_command
from rig.rows import parse_json
from rig.waiting import wait_for

Isolation = Literal["read_committed", "read_uncommitted"]

_REQUEST_TIMEOUT_S = 30


@dataclass(frozen=True, slots=True)
class Message:
    key: bytes | None
    value: bytes | None
    partition: int
    offset: int
    headers: list[tuple[str, bytes | None]]
    timestamp_ms: int

    def json(self) -> Any:
        """The value, parsed; None for a tombstone."""
        return None if self.value is None else parse_json(self.value)


class Kafka:
    def __init__(self, bootstrap: str) -> None:
        self.bootstrap = bootstrap

    def _client_settings(self, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        return {
            "bootstrap.servers": self.bootstrap,
            "reconnect.backoff.max.ms": 200,
            "log_level": 0,
            **(settings or {}),
        }

    @cached_property
    def admin(self) -> AdminClient:
        return AdminClient(self._client_settings({"allow.auto.create.topics": False}))

    def producer(self, settings: Mapping[str, Any] | None = None) -> Producer:
        return Producer(self._client_settings(settings))

    def consumer(self, settings: Mapping[str, Any] | None = None) -> Consumer:
        defaults = {
            "group.id": uuid.uuid4().hex,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
        }
        return Consumer(self._client_settings({**defaults, **(settings or {})}))

    def topics(self) -> set[str]:
        return set(self.admin.list_topics(timeout=_REQUEST_TIMEOUT_S).topics)

    def partitions(self, topic: str) -> dict[int, PartitionMetadata]:
        """Each partition's `leader`, `replicas` and `isrs`; empty if there is no such topic."""
        return self.admin.list_topics(topic, timeout=_REQUEST_TIMEOUT_S).topics[topic].partitions

    def create_topic(
        self,
        topic: str,
        partitions: int = 1,
        config: Mapping[str, object] | None = None,
        *,
        replicas: int = -1,
        only_on: int | None = None,
    ) -> None:
        """`only_on` is the number of a broker, which then has each partition's only replica."""
        settings = {name: str(value) for name, value in (config or {}).items()}
        request = NewTopic(topic, partitions, replicas, config=settings)
        if only_on is not None:
            request.replica_assignment = [[only_on]] * partitions
        self.admin.create_topics([request])[topic].result()
        wait_for(
            lambda: len(self.end_offsets(topic)) == partitions,
            f"leaders for {topic}",
            ignoring=(KafkaException,),
        )

    def delete_topics(self, *topics: str) -> None:
        if topics:
            for deletion in self.admin.delete_topics(list(topics)).values():
                deletion.result()
            wait_for(lambda: self.topics().isdisjoint(topics), f"{topics} to go")

    def add_partitions(self, topic: str, total: int) -> None:
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result()
        wait_for(
            lambda: len(self.end_offsets(topic)) == total,
            f"leaders for {topic}",
            ignoring=(KafkaException,),
        )

    def delete_records(self, topic: str, partition: int, before: int) -> None:
        for deletion in self.admin.delete_records(
            [TopicPartition(topic, partition, before)]
        ).values():
            deletion.result()

    def topic_config(self, topic: str) -> dict[str, str | None]:
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
        entries = self.admin.describe_configs([resource])[resource].result()
        return {name: entry.value for name, entry in entries.items()}

    def alter_topic(self, topic: str, name: str, value: object) -> None:
        """Change one setting, and wait until the broker reports it."""
        entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result()
        wait_for(lambda: self.topic_config(topic)[name] == str(value), f"{name} to change")

    def end_offsets(self, topic: str, isolation: Isolation = "read_uncommitted") -> dict[int, int]:
        wanted = {TopicPartition(topic, n): OffsetSpec.latest() for n in self.partitions(topic)}
        if not wanted:
            return {}
        replies = self.admin.list_offsets(
            wanted,
            isolation_level=IsolationLevel[isolation.upper()],
            request_timeout=_REQUEST_TIMEOUT_S,
        )
        return {asked.partition: reply.result().offset for asked, reply in replies.items()}

    def scan(
        self, topic: str, isolation: Isolation = "read_committed", *, timeout_s: float = 120
    ) -> Iterator[Message]:
        """Yield a topic's messages up to its end. A topic that does not exist has none."""
        for _, message in self._scan_topics([topic], isolation, timeout_s):
            yield message

    def _scan_topics(
        self, topics: list[str], isolation: Isolation, timeout_s: float
    ) -> Iterator[tuple[str, Message]]:
        unfinished = {(topic, n) for topic in topics for n in self.partitions(topic)}
        if not unfinished:
            return
        if isolation == "read_committed":
            for topic in {topic for topic, _ in unfinished}:
                self._await_transaction_markers(topic)

        deadline = time.monotonic() + timeout_s
        consumer = self.consumer({"isolation.level": isolation, "enable.partition.eof": True})
        with contextlib.closing(consumer):
            # A consumer that does not know the leaders yet waits 0.5 s before it asks for offsets.
            for topic in topics:
                consumer.list_topics(topic, timeout=_REQUEST_TIMEOUT_S)
            consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for topic, n in unfinished])
            while unfinished:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"partitions {unfinished} did not end")
                for event in consumer.consume(10000, 0.02):
                    error = event.error()
                    if error is None:
                        yield str(event.topic()), _to_message(event)
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished.discard((event.topic(), event.partition()))
                    else:
                        raise KafkaException(error)

    def read_topics(
        self, topics: list[str], isolation: Isolation = "read_committed"
    ) -> dict[str, list[Message]]:
        """The messages of many topics, through one consumer. Each partition's are in order."""
        messages: dict[str, list[Message]] = {topic: [] for topic in topics}
        for topic, message in self._scan_topics(topics, isolation, timeout_s=120):
            messages[topic].append(message)
        return messages

    def read(self, topic: str, isolation: Isolation = "read_committed") -> list[Message]:
        """All of a topic's messages, by partition and then by offset."""
        return sorted(self.scan(topic, isolation), key=lambda m: (m.partition, m.offset))

    def read_committed(self, topic: str) -> list[Any]:
        """The parsed JSON values of `read`, to compare with `Database.rows_as_json`."""
        return [message.json() for message in self.read(topic)]

    def read_ids(self, topic: str) -> list[Any]:
        """The column "id" of each row of `read_committed`."""
        return [row["id"] for row in self.read_committed(topic)]

    def wait_for_messages(self, topic: str, count: int, *, timeout_s: float = 60) -> list[Message]:
        """Like `read`, once there are at least `count` messages."""

        def enough() -> list[Message] | None:
            messages = self.read(topic)
            return messages if len(messages) >= count else None

        return wait_for(enough, f"{count} messages in {topic}", timeout_s=timeout_s)

    def run_tool(self, tool: str, *arguments: str, stdin: str = "") -> str:
        """Run a class of org.apache.kafka.tools, such as "TopicCommand", on this cluster."""
        command = java_command(f"org.apache.kafka.tools.{tool}")
        return processes.run(
            [*command, "--bootstrap-server", self.bootstrap, *arguments], stdin=stdin
        )

    def produce_with_java(self, topic: str, messages: Mapping[str, str]) -> None:
        """Send keys and values, free of tabs and line ends, through Kafka's own producer."""
        lines = "".join(f"{key}\t{value}\n" for key, value in messages.items())
        self.run_tool(
            "ConsoleProducer", "--topic", topic, "--reader-property", "parse.key=true", stdin=lines
        )

    def _await_transaction_markers(self, topic: str) -> None:
        """A commit returns before its markers are written, and only they make its records visible.

        The wait is short, since a transaction that is really open looks the same.
        """

        def stable() -> bool:
            committed = self.end_offsets(topic, "read_committed")
            return all(committed[partition] >= end for partition, end in written.items())

        written = wait_for(
            lambda: self.end_offsets(topic), f"leaders for {topic}", ignoring=(KafkaException,)
        )
        with contextlib.suppress(TimeoutError):
            wait_for(stable, timeout_s=3, ignoring=(KafkaException,))


def _to_message(event: confluent_kafka.Message) -> Message:
    headers: Any = event.headers() or []
    partition, offset = event.partition(), event.offset()
    assert partition is not None
    assert offset is not None
    return Message(event.key(), event.value(), partition, offset, headers, event.timestamp()[1])
