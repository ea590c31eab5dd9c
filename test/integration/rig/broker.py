"""Real Apache Kafka brokers on loopback, which a test may stop, kill and freeze."""

import base64
import os
import signal
import socket
import subprocess
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from confluent_kafka import KafkaException

from rig import processes
from rig.java import QUICK_START, java_command
from rig.kafka import Kafka
from rig.processes import LOOPBACK
from rig.waiting import wait_for

_PLAIN_LISTENERS = "CLIENT:PLAINTEXT,PEER:PLAINTEXT,CONTROLLER:PLAINTEXT"

_SMALL_AND_QUICK = {
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.segment.delete.delay.ms": 1000,
    "num.io.threads": 4,
    "num.network.threads": 2,
    "background.threads": 2,
    "broker.heartbeat.interval.ms": 500,
    # A killed broker cannot register again until its old session has expired.
    "broker.session.timeout.ms": 6000,
}


class Node:
    """One process, which is both a broker and a KRaft controller."""

    def __init__(self, directory: Path, port: int, command: Sequence[str]) -> None:
        directory.mkdir(parents=True)
        self.port = port
        self.log = directory / "log"
        self._directory = directory
        self._properties = directory / "server.properties"
        self._command = command
        self._process: subprocess.Popen[bytes] | None = None

    def format(self, cluster_id: str, settings: Mapping[str, object]) -> None:
        complete = {"log.dirs": self._directory / "data", **settings}
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in complete.items()))
        tool = java_command("kafka.tools.StorageTool")
        processes.run([*tool, "format", f"--cluster-id={cluster_id}", "--config", self._properties])

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        assert self._process is not None, "the broker was never started"
        return self._process.pid

    def launch(self) -> None:
        if not self.running:
            command: processes.Command = [*self._command, self._properties]
            self._process = processes.spawn(command, self.log, on_our_death=signal.SIGKILL)

    def listening(self) -> bool:
        if not self.running:
            raise RuntimeError(f"the broker has exited:\n{self.log.read_text()[-4000:]}")
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0

    def send_signal(self, signal_number: signal.Signals) -> None:
        if self._process is not None:
            self._process.send_signal(signal_number)

    def wait_for_exit(self) -> None:
        wait_for(lambda: not self.running, "the broker to exit")


class KafkaCluster(Kafka):
    """Brokers numbered from 0. Methods that take numbers act on all brokers when given none.

    Clients are told to use `advertised_ports`, which lets a proxy stand in front of `ports`.
    `listeners` gives a single broker more of them, each by name with its protocol and port.
    Leaving a `with` block kills the brokers.
    """

    def __init__(
        self,
        directory: Path,
        nodes: int = 1,
        settings: Mapping[str, object] | None = None,
        *,
        ports: Sequence[int] | None = None,
        advertised_ports: Sequence[int] | None = None,
        listeners: Mapping[str, tuple[str, int]] | None = None,
        heap_mb: int = 512,
        jvm_options: Sequence[str] = QUICK_START,
    ) -> None:
        ports = ports or [processes.free_port() for _ in range(nodes)]
        advertised_ports = advertised_ports or ports
        super().__init__(",".join(f"{LOOPBACK}:{port}" for port in advertised_ports))

        command = java_command("kafka.Kafka", heap_mb=heap_mb, jvm_options=jvm_options)
        self.nodes = [Node(directory / f"node{n}", ports[n], command) for n in range(nodes)]

        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        controllers = [f"{LOOPBACK}:{processes.free_port()}" for _ in range(nodes)]
        extra = (listeners or {}).items()
        more = "".join(f",{name}://{LOOPBACK}:{port}" for name, (_, port) in extra)
        protocols = _PLAIN_LISTENERS + "".join(f",{name}:{kind}" for name, (kind, _) in extra)
        for n, node in enumerate(self.nodes):
            client = f"CLIENT://{LOOPBACK}:{node.port}"
            peer = f"PEER://{LOOPBACK}:{processes.free_port()}{more}"
            own = {
                "listener.security.protocol.map": protocols,
                "node.id": n,
                "listeners": f"{client},{peer},CONTROLLER://{controllers[n]}",
                "advertised.listeners": f"CLIENT://{LOOPBACK}:{advertised_ports[n]},{peer}",
            }
            node.format(cluster_id, {**_shared_settings(controllers), **own, **(settings or {})})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self, *numbers: int, wait: bool = True) -> None:
        """Start brokers, and wait until they serve clients, which takes a majority running."""
        for node in self._select(numbers):
            node.launch()
        if not wait:
            return
        for node in self._select(numbers):
            wait_for(node.listening, "the broker to listen", timeout_s=120)
        wanted = set(numbers or range(len(self.nodes)))
        wait_for(
            lambda: wanted <= self.admin.list_topics(timeout=2).brokers.keys(),
            "the brokers to join the cluster",
            timeout_s=120,
            ignoring=(KafkaException,),
        )

    def stop(self, *numbers: int) -> None:
        """Shut brokers down cleanly. That needs a majority, so the last of three must be killed."""
        self.thaw(*numbers)
        self._end(numbers, signal.SIGTERM)

    def kill(self, *numbers: int) -> None:
        self._end(numbers, signal.SIGKILL)

    def freeze(self, *numbers: int) -> None:
        """Keep connections open, but answer nothing."""
        for node in self._select(numbers):
            node.send_signal(signal.SIGSTOP)

    def thaw(self, *numbers: int) -> None:
        for node in self._select(numbers):
            node.send_signal(signal.SIGCONT)

    def _select(self, numbers: Sequence[int]) -> list[Node]:
        return [self.nodes[n] for n in numbers] or self.nodes

    def _end(self, numbers: Sequence[int], signal_number: signal.Signals) -> None:
        for node in self._select(numbers):
            node.send_signal(signal_number)
        for node in self._select(numbers):
            node.wait_for_exit()


@contextmanager
def shared_or_own_broker(scratch: Path) -> Iterator[Kafka]:
    """The one that KAFKA_SINK_TEST_BROKER names, or else one for the length of a `with` block."""
    if address := os.environ.get("KAFKA_SINK_TEST_BROKER"):
        yield Kafka(address)
        return
    with KafkaCluster(scratch / "kafka", heap_mb=1024) as cluster:
        cluster.start()
        yield cluster


def _shared_settings(controllers: Sequence[str]) -> dict[str, object]:
    replicas = min(len(controllers), 3)
    majority = replicas // 2 + 1
    return {
        "process.roles": "broker,controller",
        "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in enumerate(controllers)),
        "controller.listener.names": "CONTROLLER",
        "inter.broker.listener.name": "PEER",
        "default.replication.factor": replicas,
        "offsets.topic.replication.factor": replicas,
        "transaction.state.log.replication.factor": replicas,
        "min.insync.replicas": majority,
        "transaction.state.log.min.isr": majority,
        **_SMALL_AND_QUICK,
    }
