"""Runs twenty sinks in three databases under load, and checks that nothing grows or is lost.

Memory is flat if its peak over the whole run is within 10% of its peak over the first tenth.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from bench.usage import private_mb
from rig import Installation, Kafka, KafkaCluster, Postgres, Registry, Sink, SmallRegistry
from rig.paths import scratch_directory

SINKS = 20
DATABASES = 3
SAMPLE_INTERVAL_S = 2
TOLERANCE = 1.1


class Usage(NamedTuple):
    worker_mb: float
    writer_mb: float
    descriptors: float


def create_sinks(server: Postgres, registry: Registry) -> list[Sink]:
    kinds: list[dict[str, object]] = [
        {},
        {"envelope": "upsert"},
        {"envelope": "debezium"},
        {"envelope": "change-event", "compression.type": "zstd"},
        registry.options("avro"),
    ]
    databases = [server.create_database() for _ in range(DATABASES)]
    sinks = []
    for n in range(SINKS):
        database = databases[n % DATABASES]
        database.create_orders(f"orders_{n}", 1000)
        guarantee = "exactly-once" if n % 2 else "at-least-once"
        options = kinds[n % len(kinds)] | {"delivery.guarantee": guarantee}
        sinks.append(database.create_sink(f"orders_{n}", options))
    return sinks


def process_ids(sinks: Sequence[Sink]) -> list[tuple[int, int]]:
    return [(sink.worker_pid, sink.writer_pid) for sink in sinks]


def measure(pids: Sequence[tuple[int, int]]) -> Usage:
    return Usage(
        sum(private_mb(worker) for worker, _ in pids),
        sum(private_mb(writer) for _, writer in pids),
        sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pair in pids for pid in pair),
    )


def sample_under_load(sinks: Sequence[Sink], seconds: float) -> list[Usage]:
    """Fails if a worker or a writer is replaced, which would hide its growth."""
    pids = process_ids(sinks)
    samples = []
    with ExitStack() as load:
        for sink in sinks:
            load.enter_context(sink.database.inserting(sink.name, rows_per_commit=20, pause_s=1))
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            try:
                samples.append(measure(pids))
            except FileNotFoundError:
                log = sinks[0].database.server.log
                sys.exit(f"A process was replaced. The server's log ends with:\n{log.tail(20)}")
            time.sleep(SAMPLE_INTERVAL_S)
    return samples


def peak(samples: Sequence[Usage]) -> Usage:
    return Usage(*map(max, zip(*samples, strict=True)))


def is_flat(samples: Sequence[Usage]) -> bool:
    early, whole = peak(samples[: len(samples) // 10]), peak(samples)
    print(f"{'Peak, all sinks':16}{'first tenth':>12}{'whole run':>12}")
    for name, before, after in zip(Usage._fields, early, whole, strict=True):
        print(f"{name:16}{before:12.1f}{after:12.1f}")
    return all(after <= before * TOLERANCE for before, after in zip(early, whole, strict=True))


def is_complete(sinks: Sequence[Sink], kafka: Kafka) -> bool:
    counts = []
    for sink in sinks:
        sink.flush()
        rows = sink.database.value(f"SELECT count(*) FROM {sink.name}")
        counts.append((rows, sum(1 for _ in kafka.scan(sink.topic))))
    print("Rows {}, messages {}".format(*map(sum, zip(*counts, strict=True))))
    return all(rows == messages for rows, messages in counts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    minutes = parser.parse_args().minutes
    if minutes < 1:
        parser.error("--minutes must be at least 1")

    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_directory())
        installation = Installation(scratch)
        kafka = stack.enter_context(KafkaCluster(scratch / "kafka"))
        registry = stack.enter_context(SmallRegistry(scratch / "registry"))
        server = Postgres(installation, scratch / "server", {"checkpoint_timeout": "1min"})
        server.default_brokers = lambda: kafka.bootstrap
        stack.enter_context(server).initdb()
        for service in (kafka, registry, server):
            service.start()

        sinks = create_sinks(server, registry)
        for sink in sinks:
            sink.flush(timeout_s=300)
        print(f"{SINKS} sinks are streaming, for {minutes:g} minutes", flush=True)
        checks = [is_flat(sample_under_load(sinks, minutes * 60)), is_complete(sinks, kafka)]
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
