"""What happens to the sink between migrations: pauses, kills, bad rows and changes of topics."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.cimpl import NewTopic

from migrations import checks, writes
from migrations.arena import Arena
from migrations.step import call
from rig import processes, wait_for

WORKER, WRITER, REPAIR = "worker", "writer", "repair process"

_FIND = {
    WORKER: "SELECT worker_pid FROM kafka_sink.health",
    WRITER: "SELECT writer_pid FROM kafka_sink.health",
    REPAIR: """SELECT pid FROM pg_stat_activity
                WHERE datname = current_database() AND backend_type = 'kafka_sink repair'""",
}


@dataclass(frozen=True)
class Kill:
    """It strikes after the first statement at which there is such a process."""

    process: str
    signal_number: signal.Signals
    weight: int

    @property
    def name(self) -> str:
        return (
            f"{self.process} {'killed' if self.signal_number == signal.SIGKILL else 'terminated'}"
        )

    @property
    def crashes_server(self) -> bool:
        return self.signal_number == signal.SIGKILL and self.process != WRITER

    def strike(self, arena: Arena) -> bool:
        server = arena.server
        pid = next(iter(arena.second.column(_FIND[self.process])), None)
        with suppress(FileNotFoundError, ProcessLookupError):
            if pid is None or not processes.descends_from(pid, server.pid):
                return False
            if not self.crashes_server:
                os.kill(pid, self.signal_number)
                return True
            # One that is just leaving would not crash the server.
            if not processes.freeze(pid):
                return False
            server.crash(pid)
            arena.second.close()
            return True
        return False


@dataclass(frozen=True)
class Fault:
    """`inflict` returns whether it could."""

    name: str
    inflict: Callable[[Arena], bool]
    weight: int


def pause(arena: Arena) -> bool:
    arena.run(call("pause_sink"))
    arena.sink.wait_until(state="paused", worker_pid=None)
    arena.is_paused = True
    return True


def resume(arena: Arena) -> bool:
    if not arena.is_paused:
        return False
    arena.run(call("resume_sink"))
    arena.is_paused = False
    return True


def oversized_row(arena: Arena) -> bool:
    statements = writes.oversized_row(arena.rng.choice(arena.model.main), arena.rng)
    if statements is not None:
        arena.run(statements)
    return statements is not None


def _some_topic(arena: Arena) -> str | None:
    topic = arena.rng.choice(arena.model.main).topic
    arena.note(f"topic {topic}")
    return topic if topic in arena.topics() else None


def _topic_id(arena: Arena, topic: str) -> str | None:
    try:
        return str(
            arena.kafka.admin.describe_topics(TopicCollection([topic]))[topic].result().topic_id
        )
    except KafkaException as error:
        if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise
        return None


def _delete(arena: Arena, topic: str) -> None:
    """The sink may make the topic again at any moment, so it is known by its id."""
    checks.check_no_leak_in_topics(arena, [topic])
    deleted = _topic_id(arena, topic)
    arena.kafka.admin.delete_topics([topic])[topic].result()
    wait_for(lambda: _topic_id(arena, topic) != deleted, f"{topic} to go")


def delete_topic(arena: Arena) -> bool:
    if topic := _some_topic(arena):
        _delete(arena, topic)
    return topic is not None


def replace_topic(arena: Arena) -> bool:
    partitions = arena.rng.randint(1, 3)
    if (topic := _some_topic(arena)) is None:
        return False
    _delete(arena, topic)
    request = NewTopic(topic, partitions, config={"cleanup.policy": "compact"})
    try:
        arena.kafka.admin.create_topics([request])[topic].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise
    wait_for(lambda: _topic_id(arena, topic), f"{topic} to come back")
    return True


def add_partitions(arena: Arena) -> bool:
    more = arena.rng.randint(1, 2)
    if topic := _some_topic(arena):
        arena.kafka.add_partitions(topic, len(arena.kafka.partitions(topic)) + more)
    return topic is not None


def another_topic(arena: Arena) -> bool:
    """Which of its names a renamed table's topic gets is left to the sink."""
    prefix = arena.database.topic(f"v{next(arena.numbers)}.")
    arena.model.topic_pattern = prefix + "{schema}.{table}"
    arena.run(call("alter_sink", {"topic": arena.model.topic_pattern}))
    topics = checks.topics_by_table(arena)
    for table in arena.model.tables():
        if table.topic is not None:
            table.topic = topics[str(table)]
            assert table.topic.startswith(prefix), f"{table} has topic {table.topic}"
    return True


FAULTS: list[Fault | Kill] = [
    Fault("pause", pause, 8),
    Fault("resume", resume, 4),
    Fault("row too large", oversized_row, 2),
    Fault("topic deleted", delete_topic, 2),
    Fault("topic replaced", replace_topic, 2),
    Fault("more partitions", add_partitions, 3),
    Fault("alter_sink to another topic", another_topic, 1),
    Kill(WRITER, signal.SIGKILL, 3),
    Kill(WORKER, signal.SIGTERM, 2),
    Kill(REPAIR, signal.SIGTERM, 2),
    Kill(WORKER, signal.SIGKILL, 1),
    Kill(REPAIR, signal.SIGKILL, 1),
]
