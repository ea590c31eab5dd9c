"""The server and the broker that a benchmark has to itself."""

import os
import re
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rig import Database, Installation, KafkaCluster, Postgres, Sink, processes, wait_for
from rig.paths import ROOT, scratch_directory
from rig.postgres import Settings

AT_LEAST_ONCE = "at-least-once"
EXACTLY_ONCE = "exactly-once"
GUARANTEES = (AT_LEAST_ONCE, EXACTLY_ONCE)

# For waits that last as long as the work does.
PATIENCE_S = 3600

# Checkpoints and vacuum are kept out of the timed runs.
_SERVER_SETTINGS: Settings = {
    "fsync": "on",
    "synchronous_commit": "off",
    "shared_buffers": "512MB",
    "max_wal_size": "64GB",
    "checkpoint_timeout": "1h",
    "autovacuum": "off",
    # Every run of every contestant has a slot of its own.
    "max_replication_slots": 200,
    "kafka_sink.max_sinks": 100,
}

# A deleted topic's files go at once, so that the next run need not wait long for that.
_BROKER_SETTINGS = {"log.initial.task.delay.ms": 1000, "log.segment.delete.delay.ms": 250}

_started_at = time.monotonic()


def progress(text: str) -> None:
    print(f"[{time.monotonic() - _started_at:4.0f} s] {text}", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Lab:
    directory: Path
    server: Postgres
    kafka: KafkaCluster

    @contextmanager
    def database(self) -> Iterator[Database]:
        """A database that takes its slots, its topics and its WAL with it when it goes."""
        db = self.server.create_database()
        yield db
        topics = [topic for topic in self.kafka.topics() if topic.startswith(db.topic(""))]
        db.drop()
        self.delete_topics(*topics)
        self.server.admin.sql("CHECKPOINT")

    def create_topic(self, topic: str) -> None:
        """One partition, so that order can be checked, and the broker's clock on each message."""
        self.kafka.create_topic(topic, 1, {"message.timestamp.type": "LogAppendTime"})

    def partition_directories(self, *topics: str) -> list[Path]:
        data = self.kafka.nodes[0].log.with_name("data")
        prefixes = tuple(f"{topic}-" for topic in topics)
        return [path for path in data.iterdir() if path.name.startswith(prefixes)]

    def delete_topics(self, *topics: str) -> None:
        """Waits for the files to go, since removing gigabytes would slow the next run."""
        self.kafka.delete_topics(*topics)
        wait_for(lambda: not self.partition_directories(*topics), "the files to go", timeout_s=300)

    def start_sink(
        self, db: Database, name: str, source: str, options: Mapping[str, object]
    ) -> Sink:
        """A sink that has its slot and has reached the broker."""
        if "topic" not in options:
            self.create_topic(db.topic(name))
        sink = db.create_sink(source, options, name=name)
        sink.flush()
        return sink

    def describe(self) -> str:
        cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        postgres = self.server.admin.value("SHOW server_version").split()[0]
        librdkafka = processes.run(["pkg-config", "--modversion", "rdkafka"]).strip()
        kafka = self.kafka.run_tool("TopicCommand", "--version").split()[0]
        kcat = processes.run(["kcat", "-V"]).partition("Version ")[2].split()[0]
        return (
            f"{len(os.sched_getaffinity(0))} cores ({cpu[1] if cpu else os.uname().machine}), "
            f"{memory_gb:.0f} GB, load average {os.getloadavg()[0]:.1f} at the start. "
            f"PostgreSQL {postgres}, Kafka {kafka}, librdkafka {librdkafka}, kcat {kcat}."
        )


@contextmanager
def open_lab() -> Iterator[Lab]:
    progress("building, and starting a server and a broker")
    with (
        scratch_directory() as directory,
        KafkaCluster(
            directory / "kafka", settings=_BROKER_SETTINGS, heap_mb=1024, jvm_options=()
        ) as kafka,
    ):
        kafka.start(wait=False)
        installation = Installation(directory, assertions=False)
        install_module(installation, Path(__file__).with_name("null_plugin.c"))
        with Postgres(
            installation, directory / "server", _SERVER_SETTINGS, lambda: kafka.bootstrap
        ) as server:
            if plugins := server.settings.get("output_plugin_libraries"):
                server.configure({"output_plugin_libraries": f"{plugins}, null_plugin"})
            server.initdb()
            server.start()
            kafka.start()
            yield Lab(directory, server, kafka)


def install_module(installation: Installation, source: Path) -> None:
    """Build one C file into a library of its name, which the server can load."""
    pg_config = os.environ.get("PG_CONFIG") or "pg_config"
    headers = processes.run([pg_config, "--includedir-server"]).strip()
    library = Path(installation.run("pg_config", "--pkglibdir").strip()) / f"{source.stem}.so"
    flags = ["-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{headers}"]
    processes.run(
        ["gcc", *flags, "-idirafter", ROOT / "tools" / "include", "-o", library, source.resolve()]
    )
    library.chmod(0o755)
