"""A cluster of two servers under real Patroni, with etcd, on loopback."""

import json
import re
import signal
import subprocess
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import psycopg

from rig import processes
from rig.database import Database
from rig.installation import SUPERUSER, Installation
from rig.paths import CACHE
from rig.postgres import Postgres, StopMode
from rig.processes import LOOPBACK
from rig.waiting import PATIENCE, wait_for

# The least ttl and loop_wait that Patroni accepts. Its defaults are 30, 10 and 10.
QUICK_TIMINGS = {"ttl": 20, "loop_wait": 1, "retry_timeout": 9}

_TIMEOUT_S = 180

# Patroni logs this at the end of a loop in which it was free to look after the slots.
_QUIET_LOOP = "INFO: no action. I am"

_ADVICE = re.compile(r"ALTER SYSTEM SET ([\w.]+) = ([^;]+);")

_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _request(port: int, method: str, path: str, body: object = None) -> str:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"http://{LOOPBACK}:{port}{path}", data, method=method)
    with _http.open(request, timeout=_TIMEOUT_S * PATIENCE) as reply:
        return str(reply.read().decode())


def _environment(installation: Installation) -> dict[str, str]:
    """The user's own settings for Patroni and etcd could name a real cluster."""
    return {
        name: value
        for name, value in installation.environment.items()
        if not name.startswith(("PATRONI", "ETCD"))
    }


class Member(Postgres):
    """A server that its Patroni makes, configures, starts and stops. The two share the log."""

    def __init__(self, cluster: "Patroni", name: str) -> None:
        super().__init__(cluster.installation, cluster.directory / name, None, cluster.brokers)
        self.api_port = processes.free_port()
        self._cluster = cluster

    def _configuration(self) -> dict[str, object]:
        api, address = f"{LOOPBACK}:{self.api_port}", f"{LOOPBACK}:{self.port}"
        return {
            "scope": "test",
            "name": self.name,
            "restapi": {"listen": api, "connect_address": api},
            "etcd3": {"host": f"{LOOPBACK}:{self._cluster.etcd_port}"},
            # By default Patroni arms the machine's watchdog, which a killed Patroni would set off.
            "watchdog": {"mode": "off"},
            "bootstrap": {
                "dcs": self._cluster.first_configuration,
                "initdb": ["data-checksums", "no-sync", {"encoding": "UTF8"}, {"auth": "trust"}],
            },
            "postgresql": {
                "listen": address,
                "connect_address": address,
                "data_dir": str(self.data),
                "bin_dir": str(self.installation.bindir),
                "pgpass": str(self.directory / "pgpass"),
                "authentication": {
                    "superuser": {"username": SUPERUSER},
                    "replication": {"username": "replicator"},
                },
                "parameters": {"unix_socket_directories": str(self.directory)},
                "basebackup": ["no-sync", {"checkpoint": "fast"}],
            },
        }

    @property
    def pid(self) -> int:
        return int((self.data / "postmaster.pid").read_text().partition("\n")[0])

    def start(self, *, as_pid_1: bool = False, prefix: processes.Command = ()) -> None:
        assert not self.running, "Patroni is running already"
        assert (as_pid_1, prefix) == (False, ()), "only Patroni says how the server starts"
        file = self.directory / "patroni.yml"
        file.write_text(json.dumps(self._configuration()))
        self._process = processes.spawn(
            processes.as_server_user([self._cluster.python, "-m", "patroni", file]),
            self.log.path,
            on_our_death=signal.SIGTERM,
            env=_environment(self.installation),
        )
        self.wait_until_ready()

    def stop(self, mode: StopMode = "fast", *, timeout_s: float = _TIMEOUT_S) -> None:
        """Stop Patroni and its server. In immediate mode both die as if with their machine."""
        self._disconnect()
        if self._process is None or not self.running:
            return
        self._process.send_signal(signal.SIGKILL if mode == "immediate" else signal.SIGTERM)
        self._process.wait(timeout_s * PATIENCE)
        with suppress(FileNotFoundError, ProcessLookupError):
            self.kill()

    def kill(self) -> None:
        """Kill the server alone. Its Patroni, if that runs, starts it again."""
        self._disconnect()
        # Patroni detaches the server, so only its directory shows that the id is still its own.
        pid = self.pid
        if Path(f"/proc/{pid}/cwd").readlink() == self.data.resolve():
            processes.kill_server(pid)

    def ask(self, path: str, body: object) -> None:
        """Make a request of Patroni, again and again while it is too busy to accept it."""

        def accepted() -> bool:
            try:
                _request(self.api_port, "POST", path, body)
            except urllib.error.HTTPError as error:
                # A switchover that takes over two loops goes on after this answer.
                return b"status unknown" in error.read()
            return True

        wait_for(accepted, f"{self.name} to accept {path}", timeout_s=_TIMEOUT_S)
        self._disconnect()

    def started_at(self) -> object:
        with self.admin.connect() as connection:
            return connection.execute("SELECT pg_postmaster_start_time()").fetchone()


class Patroni:
    """The cluster, for the length of a `with` block. `configuration` is its dynamic one.

    The servers have no setting but their addresses and what Patroni gives them.
    """

    def __init__(
        self,
        installation: Installation,
        directory: Path,
        configuration: Mapping[str, object],
        brokers: Callable[[], str],
    ) -> None:
        directory.mkdir(mode=0o755)
        self.installation = installation
        self.directory = directory
        self.first_configuration = {"postgresql": {"use_pg_rewind": True}, **configuration}
        self.brokers = brokers
        self.etcd_port = processes.free_port()
        self.members = [Member(self, "first"), Member(self, "second")]
        self.primary, self.standby = self.members
        self._cleanup = ExitStack()

        # A copy, since the server's user may be unable to reach the cache.
        processes.run(["cp", "--archive", CACHE / "patroni", directory / "venv"])
        self.python = directory / "venv" / "bin" / "python"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self) -> None:
        etcd = self._start_etcd()
        self._cleanup.callback(etcd.wait)
        self._cleanup.callback(etcd.kill)
        wait_for(lambda: _request(self.etcd_port, "GET", "/health"), "etcd", ignoring=(OSError,))
        for member in self.members:
            self._cleanup.enter_context(member)
            member.start()
        self.wait_until_settled()

    def _start_etcd(self) -> subprocess.Popen[bytes]:
        client = f"http://{LOOPBACK}:{self.etcd_port}"
        peer = f"http://{LOOPBACK}:{processes.free_port()}"
        command = [
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--enable-grpc-gateway",
        ]
        log, environment = self.directory / "etcd.log", _environment(self.installation)
        return processes.spawn(command, log, on_our_death=signal.SIGKILL, env=environment)

    def wait_until_settled(self) -> None:
        """Until `primary` leads, and `standby` streams from it, synchronously if it should."""
        is_synchronous = self.first_configuration.get("synchronous_mode")
        wanted = {self.primary.name: ("leader", "running")}
        if self.standby.running:
            role = "sync_standby" if is_synchronous else "replica"
            wanted[self.standby.name] = (role, "streaming")
        seen: dict[str, tuple[str, str]] = {}

        def settled() -> bool:
            members = json.loads(_request(self.primary.api_port, "GET", "/cluster"))["members"]
            seen.update({member["name"]: (member["role"], member["state"]) for member in members})
            # What Patroni says can be a loop old, so the servers must agree.
            states = self.primary.admin.column(
                "SELECT sync_state FROM pg_stat_replication"
                " WHERE state = 'streaming' AND application_name = %s",
                [self.standby.name],
            )
            return (
                wanted.items() <= seen.items()
                and states == ["sync" if is_synchronous else "async"] * self.standby.running
                and not self.primary.admin.value("SELECT pg_is_in_recovery()")
                and (not self.standby.running or self.standby.admin.value("SELECT true"))
            )

        for member in self.members:
            member._disconnect()
        wait_for(
            settled,
            lambda: f"Patroni to have {wanted}; it has {seen}",
            timeout_s=_TIMEOUT_S,
            ignoring=(OSError, psycopg.OperationalError),
        )

    def wait_for_loops(self, count: int = 2) -> None:
        """Until each Patroni has had `count` whole turns at dropping slots."""
        running = [member for member in self.members if member.running]
        goals = {member: member.log.text().count(_QUIET_LOOP) + count + 1 for member in running}
        wait_for(
            lambda: all(m.log.text().count(_QUIET_LOOP) >= goal for m, goal in goals.items()),
            f"{count} loops of Patroni",
            timeout_s=_TIMEOUT_S,
        )

    def edit_configuration(self, changes: Mapping[str, object]) -> None:
        """As `patronictl edit-config` does. None removes a key."""
        _request(self.primary.api_port, "PATCH", "/config", changes)

    def set_parameters(self, parameters: Mapping[str, Any]) -> None:
        """Change settings of both servers, and restart them if that is needed."""
        self.edit_configuration({"postgresql": {"parameters": parameters}})
        for member in self.standby, self.primary:
            file = member.data / "postgresql.conf"
            lines = [f"\n{name} = '{value}'\n" for name, value in parameters.items()]
            wait_for(
                lambda: all(line in file.read_text() for line in lines),  # noqa: B023
                f"{member.name} to have {parameters}",
                timeout_s=_TIMEOUT_S,
            )
        query = "SELECT FROM pg_settings WHERE name = ANY (%s) AND context = 'postmaster'"
        if self.primary.admin.rows(query, [list(parameters)]):
            self.restart(self.standby)
            self.restart(self.primary)

    def follow_advice(self, db: Database) -> None:
        """Give the cluster the settings that validate() prints, until it prints none."""
        for _ in range(5):
            fixes = db.column("SELECT fix FROM kafka_sink.validate()")
            advice = _ADVICE.findall("\n".join(fixes))
            if not advice:
                assert not fixes, f"validate() asks for more than settings: {fixes}"
                return
            self.set_parameters({name: value.replace("'", "") for name, value in advice})
        raise AssertionError(f"validate() still asks for {fixes}")

    def restart(self, member: Member) -> None:
        member.ask("/restart", {})
        self.wait_until_settled()

    def reinitialize_standby(self) -> None:
        before = self.standby.started_at()
        self.standby.ask("/reinitialize", {"force": True})
        self.wait_for_start(self.standby, before)

    def crash_primary(self) -> None:
        """Patroni starts it again as a standby of nobody, and then promotes it."""
        before = self.primary.started_at()
        self.primary.kill()
        self.wait_for_start(self.primary, before)

    def wait_for_start(self, member: Member, before: object) -> None:
        wait_for(
            lambda: member.started_at() != before,
            f"{member.name} to start again",
            timeout_s=_TIMEOUT_S,
            ignoring=(psycopg.OperationalError,),
        )
        self.wait_until_settled()

    def switch_over(self) -> None:
        self.primary.ask(
            "/switchover", {"leader": self.primary.name, "candidate": self.standby.name}
        )
        self.primary, self.standby = self.standby, self.primary
        self.wait_until_settled()

    def kill_primary(self) -> None:
        """With its Patroni. It becomes `standby`, which stays down until `rejoin`."""
        self.primary.stop("immediate")
        self.primary, self.standby = self.standby, self.primary
        self.wait_until_settled()

    def rejoin(self) -> None:
        self.standby.start()
        self.wait_until_settled()
