"""The pipelines that drain a backlog: the sink, and the references that it is measured against."""

import os
import statistics
import time
from dataclasses import dataclass

from bench import arrival, wal2json
from bench.backlog import TABLE, Backlog, Drain
from bench.lab import EXACTLY_ONCE, PATIENCE_S, Lab
from bench.usage import cpu_s, reaped_children_cpu_s
from rig import Database, Sink, wait_for

_CREATE_SLOT = "SELECT pg_create_logical_replication_slot(%s, %s)"


def median_commit_ms(sink: Sink) -> float:
    epochs = [epoch for epoch in sink.view("epochs") if epoch["outcome"] == "committed"]
    return float(statistics.median(epoch["commit_ms"] for epoch in epochs if epoch["records"]))


@dataclass(frozen=True)
class KafkaSink:
    """A sink with default options. Its time includes the last acknowledgement or commit."""

    guarantee: str

    def prepare(self, lab: Lab, db: Database, name: str) -> None:
        sink = lab.start_sink(db, name, TABLE, {"delivery.guarantee": self.guarantee})
        sink.pause()
        sink.wait_until(state="paused")

    def drain(self, backlog: Backlog, name: str) -> Drain:
        kafka, sink = backlog.lab.kafka, backlog.db.sink(name)
        broker_before_s = cpu_s(kafka.nodes[0].pid)
        started_at = time.time()
        sink.resume()
        sink.flush(PATIENCE_S)
        ended_at = time.time()
        broker_s = cpu_s(kafka.nodes[0].pid) - broker_before_s
        used_s = cpu_s(sink.worker_pid) + cpu_s(sink.writer_pid)
        commit_ms = median_commit_ms(sink) if self.guarantee == EXACTLY_ONCE else None
        topic = sink.topic
        sink.drop()

        arrival.check_rows(kafka, topic, backlog.rows)
        first_at = arrival.appended_at(kafka, topic, 0)
        kafka.delete_topics(topic)
        return Drain(ended_at - first_at, used_s, broker_s, first_at - started_at, commit_ms)


class DecodingAlone:
    """null_plugin.c, inside a backend: no output, no socket and no broker."""

    def prepare(self, lab: Lab, db: Database, name: str) -> None:
        db.sql(_CREATE_SLOT, [name, "null_plugin"])
        db.sql("CREATE OR REPLACE FUNCTION null_plugin_changes() RETURNS bigint"
               " LANGUAGE c AS 'null_plugin'")  # fmt: skip

    def drain(self, backlog: Backlog, name: str) -> Drain:
        db = backlog.db
        pid = db.connection.info.backend_pid
        before_s = cpu_s(pid)
        started_at = time.monotonic()
        db.sql(
            "SELECT FROM pg_logical_slot_peek_binary_changes(%s, %s, NULL)", [name, backlog.end_lsn]
        )
        drain = Drain(time.monotonic() - started_at, cpu_s(pid) - before_s)

        # Sinks that were prepared after this slot wrote a few rows of their own.
        if (changes := db.value("SELECT null_plugin_changes()")) < backlog.rows:
            raise RuntimeError(f"decoding saw {changes} rows of {backlog.rows}")
        return drain


class Wal2jsonKcat:
    def prepare(self, lab: Lab, db: Database, name: str) -> None:
        lab.create_topic(db.topic(name))
        db.sql(_CREATE_SLOT, [name, "wal2json"])

    def drain(self, backlog: Backlog, name: str) -> Drain:
        kafka, server, topic = backlog.lab.kafka, backlog.lab.server, backlog.db.topic(name)

        def pipeline_cpu_s() -> float:
            return reaped_children_cpu_s(os.getpid()) + reaped_children_cpu_s(server.pid)

        before_s, broker_before_s = pipeline_cpu_s(), cpu_s(kafka.nodes[0].pid)
        started_at = time.time()
        with wal2json.piped(backlog.lab, backlog.db, name, [TABLE], backlog.end_lsn) as receiver:
            receiver.wait()
        broker_s = cpu_s(kafka.nodes[0].pid) - broker_before_s
        wait_for(
            lambda: not server.admin.rows("SELECT FROM pg_stat_replication"), "the walsender's exit"
        )
        time.sleep(0.2)  # for the postmaster to reap it
        used_s = pipeline_cpu_s() - before_s

        arrival.check_rows(kafka, topic, backlog.rows, arrival.WAL2JSON_ID)
        first_at = arrival.appended_at(kafka, topic, 0)
        last_at = arrival.appended_at(kafka, topic, backlog.rows - 1)
        kafka.delete_topics(topic)
        return Drain(last_at - first_at, used_s, broker_s, first_at - started_at)
