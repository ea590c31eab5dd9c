"""pg_recvlogical on a Unix socket, piped into kcat, with the sink's producer settings."""

import signal
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from bench.lab import Lab
from rig import Database

# One line for each row, as short as wal2json makes it.
_PLUGIN_OPTIONS = ("format-version=2", "include-transaction=false", "include-types=false")

_PRODUCER_SETTINGS = (
    "acks=all",
    "enable.idempotence=true",
    "partitioner=murmur2_random",
    "linger.ms=5",
    "batch.size=1000000",
    "socket.nagle.disable=true",
    "queue.buffering.max.messages=1000000",
)


@contextmanager
def piped(
    lab: Lab,
    db: Database,
    name: str,
    tables: Iterable[str],
    end_lsn: str | None,
    *,
    compression: str = "none",
    keyed: bool = False,
) -> Iterator[subprocess.Popen[bytes]]:
    """Send slot `name` to the topic of that name. Yields pg_recvlogical, which ends at `end_lsn`.

    kcat holds back its last few lines until its input ends, which is when the block is left.

    wal2json writes no key. With `keyed`, kcat cuts each line after its first column, and sends the
    first part as the key. That spreads rows as a real key would, and costs no third program.
    """
    options = [*_PLUGIN_OPTIONS, "add-tables=" + ",".join(f"public.{table}" for table in tables)]
    receive = [
        str(lab.server.installation.bindir / "pg_recvlogical"),
        *("--start", "--no-loop", "--file=-", "--fsync-interval=0", f"--slot={name}"),
        f"--dbname={lab.server.conninfo(db.name)}",
        *([f"--endpos={end_lsn}"] if end_lsn else []),
        *(f"--option={option}" for option in options),
    ]
    produce = [
        *("kcat", "-P", "-b", lab.kafka.bootstrap, "-t", db.topic(name), "-z", compression),
        *(["-K", "}"] if keyed else []),
        *(word for setting in _PRODUCER_SETTINGS for word in ("-X", setting)),
    ]
    environment = lab.server.installation.environment
    with (
        subprocess.Popen(
            receive, stdout=subprocess.PIPE, pipesize=1 << 20, env=environment
        ) as receiver,
        subprocess.Popen(produce, stdin=receiver.stdout) as kcat,
    ):
        assert receiver.stdout is not None
        receiver.stdout.close()
        try:
            yield receiver
        finally:
            receiver.kill()
    if receiver.returncode not in (0, -signal.SIGKILL) or kcat.returncode != 0:
        raise RuntimeError(
            f"pg_recvlogical exited with {receiver.returncode}, and kcat with {kcat.returncode}"
        )
