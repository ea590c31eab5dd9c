"""Reads a one-partition topic back with kcat, to check that all rows arrived and to see when."""

import re
import subprocess
from collections.abc import Iterator

from rig import Kafka, processes, wait_for

# Where a message has its row's id. A pattern that starts with plain text is quickest.
SINK_ID = re.compile(rb'\{"id":(\d+)')
WAL2JSON_ID = re.compile(rb'"name":"id","value":(\d+)')

_BLOCK_BYTES = 4 << 20


def _consumer(kafka: Kafka, topic: str) -> list[str]:
    settings = ["isolation.level=read_committed", "fetch.wait.max.ms=10"]
    # A full queue would make librdkafka pause for a second.
    settings += ["queued.min.messages=2000000", "queued.max.messages.kbytes=500000"]
    options = [word for setting in settings for word in ("-X", setting)]
    return ["kcat", "-C", "-q", "-e", "-b", kafka.bootstrap, "-t", topic, "-p", "0", *options]


def _blocks(kafka: Kafka, topic: str, line: str) -> Iterator[bytes]:
    """All committed messages, one to a line, in a format of kcat's."""
    wait_for(
        lambda: kafka.end_offsets(topic, "read_committed") == kafka.end_offsets(topic),
        f"the last transaction in {topic} to end",
    )
    command = [*_consumer(kafka, topic), "-f", line + "\n"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=1 << 20) as kcat:
        assert kcat.stdout is not None
        while block := kcat.stdout.read(_BLOCK_BYTES):
            yield block + kcat.stdout.readline()
    if kcat.returncode != 0:
        raise RuntimeError(f"kcat could not read {topic}")


def count_messages(kafka: Kafka, topic: str) -> int:
    return sum(block.count(b"\n") for block in _blocks(kafka, topic, ""))


def _ids(kafka: Kafka, topic: str, place: re.Pattern[bytes]) -> Iterator[list[int]]:
    for block in _blocks(kafka, topic, "%s"):
        ids = list(map(int, place.findall(block)))
        if len(ids) != block.count(b"\n"):
            raise RuntimeError(f"{topic} has a message that is no row")
        yield ids


def check_rows(
    kafka: Kafka,
    topic: str,
    rows: int,
    place: re.Pattern[bytes] = SINK_ID,
    *,
    allow_repeats: bool = False,
) -> None:
    """Raise unless the topic holds the ids from 1 to `rows`, in order, and nothing else."""
    reached = 0
    for ids in _ids(kafka, topic, place):
        if ids == list(range(reached + 1, reached + 1 + len(ids))):
            reached += len(ids)
            continue
        for row_id in ids:
            if row_id == reached + 1:
                reached = row_id
            elif row_id > reached or not allow_repeats:
                raise RuntimeError(f"{topic} has row {row_id} after row {reached}")
    if reached != rows:
        raise RuntimeError(f"{topic} has {reached} rows of {rows}")


def appended_at(kafka: Kafka, topic: str, offset: int) -> float:
    """When the broker wrote a message, in Unix seconds."""
    command = [*_consumer(kafka, topic), "-o", str(offset), "-c", "1", "-f", "%T"]
    return int(processes.run(command)) / 1000
