"""A primary and two standbys, and what an operator does to change their roles."""

import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from enum import Enum
from pathlib import Path
from typing import Self

from psycopg.conninfo import make_conninfo

from rig import Installation, Postgres, processes, wait_for

# In segments of 1 MB, so that it costs little to make a server recycle what no slot holds.
_WAL_KEPT_MB = 16

_SETTINGS: dict[str, str | int] = {
    "shared_buffers": "16MB",
    "wal_keep_size": f"{_WAL_KEPT_MB}MB",
    "min_wal_size": "2MB",
    "wal_log_hints": "on",
    "wal_retrieve_retry_interval": "100ms",
    "wal_receiver_status_interval": "1s",
    "autovacuum_naptime": "5s",
    "max_prepared_transactions": 2,
    "log_checkpoints": "off",
}


class Rejoin(Enum):
    """How a server becomes a standby of a new primary."""

    AS_IT_IS = "as it is"
    REWIND = "by pg_rewind"
    BASE_BACKUP = "by a base backup"


class Cluster:
    """Leaving a `with` block stops the servers."""

    def __init__(
        self,
        installation: Installation,
        directory: Path,
        brokers: Callable[[], str],
        *,
        has_feedback: bool,
        has_physical_slots: bool,
    ) -> None:
        directory.mkdir(mode=0o755)
        settings = _SETTINGS | {"hot_standby_feedback": "on" if has_feedback else "off"}
        self.servers = [
            Postgres(installation, directory / name, settings, brokers) for name in ("a", "b", "c")
        ]
        self.primary = self.servers[0]
        self._installation = installation
        self._has_physical_slots = has_physical_slots
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        for server in self.servers:
            self._cleanup.enter_context(server)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def standbys(self) -> list[Postgres]:
        return [server for server in self.servers if server is not self.primary]

    def start(self) -> None:
        self.primary.initdb()
        self._installation.run("pg_resetwal", "--wal-segsize=1", self.primary.data)
        self.primary.start()
        self._create_physical_slots()
        for standby in self.standbys:
            self.rejoin(standby, Rejoin.BASE_BACKUP)

    def wait_until_streaming(self, standby: Postgres) -> None:
        query = (
            "SELECT FROM pg_stat_replication WHERE application_name = %s AND state = 'streaming'"
        )
        wait_for(
            lambda: self.primary.admin.rows(query, [standby.name]), f"{standby.name} to stream"
        )

    def make_synchronous(self, standby: Postgres) -> None:
        """From its return, `standby` has every commit that a client or a sink has seen."""
        self.primary.reload({"synchronous_standby_names": standby.name})
        query = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'"
        wait_for(lambda: self.primary.admin.rows(query), f"{standby.name} to be synchronous")
        standby.wait_for_replay(self.primary)

    def wait_for_receipt(self, standby: Postgres) -> None:
        """Until `standby` has all that the primary has flushed, whether or not it replays that."""
        lsn = self.primary.admin.value("SELECT pg_current_wal_flush_lsn()")
        query = "SELECT pg_last_wal_receive_lsn() >= %s::pg_lsn"
        wait_for(lambda: standby.admin.value(query, [lsn]), f"{standby.name} to receive {lsn}")

    def cut_stream(self, standby: Postgres) -> None:
        def is_cut() -> bool:
            # While its replay is paused, a standby does not act on the setting.
            self.primary.admin.sql(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_replication"
                " WHERE application_name = %s",
                [standby.name],
            )
            return not standby.admin.rows("SELECT FROM pg_stat_wal_receiver")

        standby.reload({"primary_conninfo": None})
        wait_for(is_cut, f"the stream of {standby.name} to end")

    def stall_stream(self, standby: Postgres) -> None:
        """The primary still sees the standby as connected. Only killing the primary ends this."""
        query = "SELECT pid FROM pg_stat_replication WHERE application_name = %s"
        pid = self.primary.admin.value(query, [standby.name])
        processes.freeze(pid)

    def recycle_wal(self) -> None:
        """Make every server remove all the WAL so far, but for what its slots hold."""
        for _ in range(_WAL_KEPT_MB + 2):
            self.primary.admin.sql("SELECT pg_current_xact_id(); SELECT pg_switch_wal()")
        for standby in self.standbys:
            standby.wait_for_replay(self.primary)
        self.checkpoint()

    def checkpoint(self) -> None:
        self.primary.admin.sql("CHECKPOINT")
        for standby in self.standbys:
            standby.wait_for_replay(self.primary)
            standby.admin.sql("CHECKPOINT")

    def start_as_standby_of_nobody(self, server: Postgres) -> None:
        self._start_as_standby(server, {"primary_conninfo": None})

    def promote(self, standby: Postgres) -> None:
        """The primary must be down. The other servers then have to `follow` or `rejoin`."""
        self.primary = standby
        standby.reload({"synchronous_standby_names": None, "primary_conninfo": None})
        self._create_physical_slots()
        standby.promote()

    def follow(self, standby: Postgres) -> bool:
        """Point a running standby at a new primary. False if it has WAL that the primary lacks."""
        idle = """SELECT pg_last_wal_replay_lsn() FROM pg_stat_activity
                  WHERE backend_type = 'startup' AND wait_event = 'RecoveryRetrieveRetryInterval'"""
        self.cut_stream(standby)
        [replayed] = wait_for(lambda: standby.admin.column(idle), f"{standby.name} to be idle")
        history = max((self.primary.data / "pg_wal").glob("*.history"))
        switch_point = history.read_text().strip().splitlines()[-1].split()[1]
        if standby.admin.value("SELECT %s::pg_lsn > %s::pg_lsn", [replayed, switch_point]):
            return False
        standby.reload(self._settings_to_follow(standby))
        self.wait_until_streaming(standby)
        return True

    def rejoin(self, server: Postgres, way: Rejoin) -> Rejoin:
        """Returns the way that worked, since pg_rewind may lack the WAL that it needs."""
        server.stop()
        if way is Rejoin.REWIND and not self._rewind(server):
            way = Rejoin.BASE_BACKUP
        if way is Rejoin.BASE_BACKUP:
            shutil.rmtree(server.data, ignore_errors=True)
            server.restore_base_backup(self.primary)
        self._start_as_standby(server, self._settings_to_follow(server))
        server.admin.sql(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
            " WHERE slot_name LIKE 'server\\__'"
        )
        self.wait_until_streaming(server)
        return way

    def _rewind(self, server: Postgres) -> bool:
        # pg_rewind takes the source's timeline from its last checkpoint.
        self.primary.admin.sql("CHECKPOINT")
        source = f"--source-server={self.primary.conninfo()}"
        with suppress(RuntimeError):
            self._installation.run("pg_rewind", "--no-sync", source, "-D", server.data)
            return (server.data / "backup_label").exists()
        return False

    def _start_as_standby(self, server: Postgres, settings: dict[str, str | None]) -> None:
        (server.data / "standby.signal").touch()
        server.configure(settings | {"synchronous_standby_names": None})
        server.start()

    def _settings_to_follow(self, standby: Postgres) -> dict[str, str | None]:
        conninfo = make_conninfo(self.primary.conninfo(), application_name=standby.name)
        slot = f"server_{standby.name}" if self._has_physical_slots else None
        return {"primary_conninfo": conninfo, "primary_slot_name": slot}

    def _create_physical_slots(self) -> None:
        create = """SELECT pg_create_physical_replication_slot(%(name)s, true) WHERE NOT EXISTS
                    (SELECT FROM pg_replication_slots WHERE slot_name = %(name)s)"""
        for standby in self.standbys if self._has_physical_slots else []:
            self.primary.admin.sql(create, {"name": f"server_{standby.name}"})
