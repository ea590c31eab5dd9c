"""A scratch PostgreSQL server."""

import os
import re
import signal
import subprocess
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal, Self

import psycopg
from psycopg.conninfo import make_conninfo

from rig import processes
from rig.database import Database
from rig.installation import SUPERUSER, Installation
from rig.server_log import ServerLog
from rig.waiting import PATIENCE, wait_for

# None stands for the server's own default.
Settings = Mapping[str, str | int | None]
StopMode = Literal["smart", "fast", "immediate"]

_STOP_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}

_DEFAULT_SETTINGS: Settings = {
    "shared_preload_libraries": "kafka_sink",
    "wal_level": "logical",
    "max_worker_processes": 48,
    "max_replication_slots": 40,
    "fsync": "off",
    "timezone": "UTC",
    "log_line_prefix": "%m [%p] %b ",
}


class Postgres:
    """One cluster in `directory`, on a loopback port and on a Unix socket in that directory.

    `default_brokers` gives the address for sinks that name none. It is called only then, so that
    a test with no such sink starts no broker. Leaving a `with` block stops the server.
    """

    def __init__(
        self,
        installation: Installation,
        directory: Path,
        settings: Settings | None = None,
        default_brokers: Callable[[], str] | None = None,
    ) -> None:
        self.installation = installation
        self.directory = directory
        self.data = directory / "data"
        self.port = processes.free_port()
        self.default_brokers = default_brokers

        directory.mkdir(mode=0o700)
        processes.give_to_server_user(directory)
        self.log = ServerLog(directory / "log")

        self._process: subprocess.Popen[bytes] | None = None
        self._in_namespace = False
        self._databases: dict[str, Database] = {}
        self.settings = dict(_DEFAULT_SETTINGS)
        if "output_plugin_libraries" in installation.setting_names:
            self.settings["output_plugin_libraries"] = (
                "pgoutput, test_decoding, wal2json, kafka_sink"
            )
        self.configure(settings or {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop("immediate")

    def initdb(self, encoding: str = "UTF8", *, own_identity: bool = False) -> None:
        """Make the cluster. A system identifier of its own costs about a second more."""
        if own_identity:
            self.installation.initdb_afresh(self.data, encoding)
        else:
            self.installation.initdb(self.data, encoding)
        with (self.data / "postgresql.conf").open("a") as file:
            # Outside the data directory, so that a base backup does not bring the original's port.
            file.write("include = '../test.conf'\n")

    def restore_base_backup(self, original: "Postgres", *, standby: bool = False) -> None:
        """Make the cluster as a copy of a running one. A standby's application_name is `name`."""
        conninfo = make_conninfo(original.conninfo(), application_name=self.name)
        options = ["--checkpoint=fast", "--no-sync", f"--dbname={conninfo}"]
        if standby:
            options.append("--write-recovery-conf")
        self.installation.run("pg_basebackup", *options, "--pgdata", self.data)

    def restore_disk_snapshot(self, original: "Postgres") -> None:
        """Make the cluster from every file of a running one, slots included, as of one instant."""
        with ExitStack() as thaw:

            def freeze(pid: int) -> None:
                os.kill(pid, signal.SIGSTOP)
                thaw.callback(os.kill, pid, signal.SIGCONT)

            # A frozen postmaster reaps no child, so their ids stay theirs.
            freeze(original.pid)
            for child in processes.children(original.pid):
                with suppress(ProcessLookupError):
                    freeze(child)
            processes.run(["cp", "--archive", original.data, self.data])
        (self.data / "postmaster.pid").unlink()

    def upgrade_from(self, old: "Postgres") -> None:
        """Run pg_upgrade into this new cluster. Both must be stopped."""

        def checksums(server: Postgres) -> bool:
            control = server.installation.run("pg_controldata", server.data)
            return control.partition("checksum version:")[2].split()[0] != "0"

        if checksums(self) and not checksums(old):
            self.installation.run("pg_checksums", "--disable", "--no-sync", self.data)
        command: processes.Command = [
            *("env", f"--chdir={self.directory}", self.installation.bindir / "pg_upgrade"),
            *("--old-bindir", old.installation.bindir, "--old-datadir", old.data),
            *("--new-bindir", self.installation.bindir, "--new-datadir", self.data),
            *("--username=postgres", "--link", "--no-sync"),
        ]
        try:
            processes.run(processes.as_server_user(command), env=self.installation.environment)
        except RuntimeError as error:
            for log in self.data.glob("pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log"):
                error.add_note("\n".join(re.findall(".*error: .*", log.read_text())))
            raise

    def configure(self, settings: Settings) -> None:
        """Change settings, for the next reload or start."""
        self.settings.update(settings)
        address = {
            "listen_addresses": processes.LOOPBACK,
            "port": self.port,
            "unix_socket_directories": str(self.directory),
        }
        with (self.directory / "test.conf").open("w") as file:
            for name, value in (self.settings | address).items():
                if value is not None:
                    quoted = str(value).replace("\\", "\\\\").replace("'", "''")
                    file.write(f"{name} = '{quoted}'\n")

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        """The postmaster's, as we see it."""
        assert self._process is not None, "the server was never started"
        pid = self._process.pid
        return wait_for(lambda: processes.children(pid))[0] if self._in_namespace else pid

    def start(self, *, as_pid_1: bool = False, prefix: processes.Command = ()) -> None:
        """With `as_pid_1`, as in a container, the server's process ids differ from ours.

        `prefix` is a command that ends by becoming the one in its further arguments.
        """
        assert not self.running, "the server is running already"
        command = processes.as_server_user([self.installation.bindir / "postgres", "-D", self.data])
        command = [*prefix, *command]
        self._in_namespace = as_pid_1
        self._process = processes.spawn(
            processes.in_pid_namespace(command) if as_pid_1 else command,
            self.log.path,
            on_our_death=signal.SIGKILL if as_pid_1 else signal.SIGQUIT,
            env=self.installation.environment,
        )
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        def accepts_connections() -> bool:
            if not self.running:
                raise RuntimeError(f"the server has exited:\n{self.log.tail()}")
            psycopg.connect(self.conninfo()).close()
            return True

        wait_for(accepts_connections, "the server", ignoring=(psycopg.OperationalError,))

    def stop(self, mode: StopMode = "fast", *, timeout_s: float = 60) -> None:
        self._disconnect()
        if self._process is not None and self.running:
            os.kill(self.pid, _STOP_SIGNALS[mode])
            self._process.wait(timeout_s * PATIENCE)

    def kill(self) -> None:
        """Stop every process at once, frozen ones too, as the loss of the machine would."""
        self._disconnect()
        processes.kill_server(self.pid)

    def restart(self, mode: StopMode = "fast", settings: Settings | None = None) -> None:
        self.stop(mode)
        self.configure(settings or {})
        self.start()

    def reload(self, settings: Settings | None = None) -> None:
        """Return once the postmaster has read the settings, and has told its children to."""

        def loaded_at() -> object:
            with self.admin.connect() as connection:
                return connection.execute("SELECT pg_conf_load_time()").fetchone()

        self.configure(settings or {})
        before = loaded_at()
        self.admin.sql("SELECT pg_reload_conf()")
        wait_for(lambda: loaded_at() != before, "the reload")

    def crash(self, pid: int | None = None) -> None:
        """Kill a process of the server, by default a backend, and wait out the crash recovery."""
        marker = "all server processes terminated; reinitializing"
        recoveries = self.log.text().count(marker)
        self.log.server_crash_expected = True
        with ExitStack() as cleanup:
            pid = pid or cleanup.enter_context(self.admin.connect()).info.backend_pid
            self.send_signal(pid, signal.SIGKILL)
            wait_for(lambda: self.log.text().count(marker) > recoveries, "crash recovery")
        self._disconnect()
        self.wait_until_ready()

    def send_signal(self, pid: int, signal_number: signal.Signals) -> None:
        """Signal a process, provided that it is one of this server's."""
        assert processes.descends_from(pid, self.pid), f"process {pid} is not this server's"
        os.kill(pid, signal_number)

    @contextmanager
    def frozen(self, *pids: int) -> Iterator[None]:
        """Keep some of this server's processes stopped for the length of a `with` block.

        A frozen worker does not replace its writer, however long that stays at a stop point.
        """
        with ExitStack() as thaw:
            for pid in pids:
                self.send_signal(pid, signal.SIGSTOP)
                thaw.callback(self.send_signal, pid, signal.SIGCONT)
            yield

    @contextmanager
    def slots_inactive(self) -> Iterator[None]:
        """For a `with` block no launcher holds the idle sinks' slots, and no session can start."""
        query = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'kafka_sink launcher'"
        [launcher] = wait_for(lambda: self.admin.column(query), "the launcher")
        with self.frozen(self.pid):
            self.admin.sql("SELECT pg_terminate_backend(%s)", [launcher])
            wait_for(lambda: not self.admin.rows(query), "the launcher to exit")
            yield

    def become_standby_of(self, primary: "Postgres | None") -> None:
        """Start this stopped server as a standby; with None, as one that gets no WAL."""
        conninfo = make_conninfo(primary.conninfo(), application_name=self.name) if primary else ""
        quoted = conninfo.replace("'", "''")
        with (self.data / "postgresql.auto.conf").open("a") as file:
            file.write(f"primary_conninfo = '{quoted}'\n")
        (self.data / "standby.signal").touch()
        processes.give_to_server_user(self.data / "standby.signal")
        self.start()

    def promote(self) -> None:
        assert self.admin.value("SELECT pg_promote()"), "the standby was not promoted"

    def wait_for_replay(self, primary: "Postgres") -> None:
        """Wait until this standby has replayed all that `primary` has flushed."""
        lsn = primary.admin.value("SELECT pg_current_wal_flush_lsn()")
        query = "SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn"
        wait_for(lambda: self.admin.value(query, [lsn]), f"the standby to reach {lsn}")

    def conninfo(self, database: str = "postgres", role: str = SUPERUSER) -> str:
        return make_conninfo(
            host=str(self.directory),
            port=self.port,
            dbname=database,
            user=role,
            client_encoding="UTF8",
        )

    @property
    def admin(self) -> Database:
        """The "postgres" database, which does not have the extension."""
        return self.database("postgres")

    def database(self, name: str) -> Database:
        """A database that exists already, such as one that a standby has from its primary."""
        return self._databases.setdefault(name, Database(self, name))

    def create_database(self, encoding: str | None = None, *, extension: bool = True) -> Database:
        """A new database, under a name that no other test or run has."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        options = f"TEMPLATE template0 ENCODING '{encoding}'" if encoding else ""
        self.admin.sql(f"CREATE DATABASE {name} {options}")
        database = self.database(name)
        if extension:
            database.sql("CREATE EXTENSION kafka_sink")
        return database

    def _disconnect(self) -> None:
        for database in self._databases.values():
            database.close()
