"""How long consumers wait when the writer is killed under a steady load."""

import statistics
import time
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from bench import arrival
from bench.backlog import TABLE
from bench.command import Effort
from bench.contestants import median_commit_ms
from bench.lab import EXACTLY_ONCE, GUARANTEES, Lab, progress
from bench.report import Figure, print_table, spread
from rig import parse_json

_STEADY_S = 1
_GIVE_UP_S = 120
_LAST_ID = f"SELECT max(id) FROM {TABLE}"


def _await_row_after(consumer: Consumer, row_id: int) -> None:
    deadline = time.monotonic() + _GIVE_UP_S
    while time.monotonic() < deadline:
        messages = consumer.consume(10000, 0.005)
        values = [message.value() for message in messages if message.error() is None]
        if values and parse_json(values[-1] or b"")["id"] > row_id:
            return
    raise TimeoutError(f"no row after row {row_id} arrived in {_GIVE_UP_S} s")


def _kill_once(lab: Lab, guarantee: str) -> tuple[float, float]:
    """Seconds until a row written after the kill is read, and `commit_ms` before the kill."""
    consumer = lab.kafka.consumer({"isolation.level": "read_committed"})
    with lab.database() as db, closing(consumer):
        db.create_orders(TABLE)
        sink = lab.start_sink(db, "killed", TABLE, {"delivery.guarantee": guarantee})
        consumer.assign([TopicPartition(sink.topic, 0, OFFSET_BEGINNING)])
        with db.inserting(TABLE):
            time.sleep(_STEADY_S)
            _await_row_after(consumer, db.value(_LAST_ID))
            commit_ms = median_commit_ms(sink)
            killed_at = time.monotonic()
            sink.kill_writer()
            _await_row_after(consumer, db.value(_LAST_ID))
            elapsed_s = time.monotonic() - killed_at
        sink.flush()
        arrival.check_rows(
            lab.kafka, sink.topic, db.value(_LAST_ID), allow_repeats=guarantee != EXACTLY_ONCE
        )
    progress(f"{guarantee} recovered in {elapsed_s:.2f} s")
    return elapsed_s, commit_ms


def recovery(lab: Lab, effort: Effort) -> list[Figure]:
    elapsed_s: dict[str, list[float]] = {guarantee: [] for guarantee in GUARANTEES}
    commit_ms: dict[str, list[float]] = {guarantee: [] for guarantee in GUARANTEES}
    for guarantee in GUARANTEES * effort.runs:
        elapsed, commit = _kill_once(lab, guarantee)
        elapsed_s[guarantee].append(elapsed)
        commit_ms[guarantee].append(commit)
    print_table(
        "A writer killed under a light load",
        ["Guarantee", "SIGKILL to the first new message, s", "Median `commit_ms` before"],
        ([g, spread(elapsed_s[g], ".2f"), spread(commit_ms[g], ".1f")] for g in GUARANTEES),
    )
    return [
        Figure(f"Recovery, {g}", statistics.median(elapsed_s[g]), "{:.2f} s", at_most=5)
        for g in GUARANTEES
    ]
