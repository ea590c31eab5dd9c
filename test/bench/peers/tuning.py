"""How Debezium is tuned for the benchmark. Each run prints this."""

from bench.report import print_table

HEAP_MB = 1024
JVM_OPTIONS = ("-XX:+UseParallelGC",)

# The producer's are a sink's defaults. Its buffer has room for several full batches of each
# partition. Each connector sets its own compression.
WORKER = {
    "key.converter.schemas.enable": "false",
    "value.converter.schemas.enable": "false",
    "producer.acks": "all",
    "producer.enable.idempotence": "true",
    "producer.max.in.flight.requests.per.connection": "5",
    "producer.linger.ms": "5",
    "producer.batch.size": "1000000",
    "producer.buffer.memory": "268435456",
    "connector.client.config.override.policy": "All",
}

CONNECTOR = {
    "max.batch.size": "8192",
    "max.queue.size": "32768",
    "poll.interval.ms": "50",
    "snapshot.fetch.size": "20000",
    "extended.headers.enabled": "false",
    # Only shortens the wait for a connector that is stopped in mid-backlog.
    "executor.shutdown.timeout.ms": "200",
}

FOR_LATENCY = {"poll.interval.ms": "1"}

EXACTLY_ONCE_WORKER = {"exactly.once.source.support": "enabled"}
EXACTLY_ONCE_CONNECTOR = {"exactly.once.support": "required", "transaction.boundary": "poll"}


def print_settings(version: str) -> None:
    groups = {
        "Worker": WORKER,
        "Connector": CONNECTOR,
        "Connector, for latency": FOR_LATENCY,
        "For exactly-once": EXACTLY_ONCE_WORKER | EXACTLY_ONCE_CONNECTOR,
    }
    print_table(
        f"The settings of Debezium {version}",
        ["Of", "Settings"],
        [
            ["Java", f"`-Xmx{HEAP_MB}m {' '.join(JVM_OPTIONS)}`"],
            *(
                [group, ", ".join(f"`{name}={value}`" for name, value in settings.items())]
                for group, settings in groups.items()
            ),
        ],
    )
