"""A small disk for a server's WAL: a tmpfs in a mount namespace that ends with the server."""

import os
import subprocess
from pathlib import Path

from rig import processes
from rig.postgres import Postgres

MEGABYTE = 1 << 20

_MOUNT_AND_RUN = """
    mount -t tmpfs -o "size=$1m" tmpfs "$2" && cp --archive "$3/." "$2" && shift 3 && exec "$@"
"""


def _in_mount_namespace(command: processes.Command) -> processes.Command:
    user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    return ["unshare", *user, "--mount", *command]


def why_no_small_disk(directory: Path) -> str:
    """What keeps this machine from making one; empty if nothing does."""
    command = _in_mount_namespace(["mount", "-t", "tmpfs", "tmpfs", directory])
    probe = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    return f"no tmpfs can be mounted here: {probe.stderr.strip()}" if probe.returncode else ""


class SmallDisk:
    """Starts `server` with pg_wal as a link to a disk of this size. It cannot be started again."""

    def __init__(self, server: Postgres, size_mb: int) -> None:
        self.server = server
        self.size_mb = size_mb
        self._mount_point = server.directory / "wal_disk"
        self._mount_point.mkdir()
        first_wal = (server.data / "pg_wal").rename(server.data / "first_wal")
        (server.data / "pg_wal").symlink_to(self._mount_point)
        arguments: processes.Command = [str(size_mb), self._mount_point, first_wal]
        server.start(prefix=_in_mount_namespace(["sh", "-c", _MOUNT_AND_RUN, "sh", *arguments]))

    @property
    def path(self) -> Path:
        """The disk, as it is reached from outside the namespace."""
        return Path(f"/proc/{self.server.pid}/root{self._mount_point}")

    @property
    def free_mb(self) -> int:
        disk = os.statvfs(self.path)
        return disk.f_bavail * disk.f_frsize // MEGABYTE

    def fill(self, leave_mb: int) -> None:
        """Take up all the free space but this much, with a file that is no WAL."""
        with (self.path / "ballast").open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, (self.free_mb - leave_mb) * MEGABYTE)
