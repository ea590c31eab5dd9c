"""The CPU time of a sink that has nothing to send."""

import time

from bench import arrival
from bench.backlog import TABLE
from bench.lab import GUARANTEES, progress
from bench.peers.field import Field
from bench.report import Figure
from bench.usage import cpu_s

_SETTLING_S = 2


def idle(field: Field) -> list[Figure]:
    lab, watched_s = field.lab, field.timed_s
    progress(f"watching idle sinks for {watched_s:g} s")
    with lab.database() as db:
        db.create_orders(TABLE, rows=1)
        pids = {}
        for n, guarantee in enumerate(GUARANTEES):
            sink = lab.start_sink(db, f"idle_{n}", TABLE, {"delivery.guarantee": guarantee})
            arrival.check_rows(lab.kafka, sink.topic, 1)
            pids[guarantee] = sink.worker_pid, sink.writer_pid

        time.sleep(_SETTLING_S)
        before_s = {guarantee: sum(map(cpu_s, pids[guarantee])) for guarantee in GUARANTEES}
        time.sleep(watched_s)
        return [
            Figure(
                f"An idle sink, {guarantee}",
                (sum(map(cpu_s, pids[guarantee])) - before_s[guarantee]) / watched_s,
                "{:.2%} of a core",
                at_most=0.005,
            )
            for guarantee in GUARANTEES
        ]
