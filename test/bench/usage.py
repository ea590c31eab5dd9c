"""The CPU time and the private memory of processes."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from psycopg import Connection
from psycopg.rows import TupleRow

from rig import Database, Sink

_SAMPLE_INTERVAL_S = 0.02


def cpu_s(pid: int) -> float:
    """Of all threads, to the nanosecond. Raises OSError for a process that has gone."""
    # What clock_getcpuclockid(3) returns on Linux. Python has no such function.
    return time.clock_gettime(~pid << 3 | 2)


def reaped_children_cpu_s(pid: int) -> float:
    """Fields 16 and 17 in proc(5), which count in steps of 10 ms."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[13:15])) / os.sysconf("SC_CLK_TCK")


def private_mb(pid: int | None) -> float:
    """Resident memory that is neither a file nor shared; zero for a process that has gone."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    words = status.partition("RssAnon:")[2].split()
    return int(words[0]) / 1024 if words else 0


def children_of(pid: int) -> list[int]:
    """Empty for a process that has gone."""
    try:
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    except (FileNotFoundError, ProcessLookupError):
        return []


@dataclass
class PeakMemory:
    worker_mb: float = 0
    writer_mb: float = 0
    together_mb: float = 0

    def note(self, worker_mb: float, writer_mb: float) -> None:
        self.worker_mb = max(self.worker_mb, worker_mb)
        self.writer_mb = max(self.writer_mb, writer_mb)
        self.together_mb = max(self.together_mb, worker_mb + writer_mb)


@contextmanager
def sampling(db: Database, sample: Callable[[Connection[TupleRow]], None]) -> Iterator[None]:
    """Call `sample` over and over during a `with` block, in a thread with its own connection."""
    stopping = threading.Event()

    def repeat() -> None:
        with db.connect() as connection:
            while not stopping.wait(_SAMPLE_INTERVAL_S):
                sample(connection)

    with ThreadPoolExecutor(max_workers=1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield
        finally:
            stopping.set()
        repeating.result()


@contextmanager
def watch_memory(sink: Sink) -> Iterator[PeakMemory]:
    """Sample a sink's two processes, and those that replace them, during a `with` block."""
    peak = PeakMemory()
    query = "SELECT worker_pid, writer_pid FROM kafka_sink.health WHERE name = %s"
    worker_pid = writer_pid = None

    def sample(connection: Connection[TupleRow]) -> None:
        nonlocal worker_pid, writer_pid
        if not (private_mb(worker_pid) and private_mb(writer_pid)):
            [(worker_pid, writer_pid)] = connection.execute(query, [sink.name]).fetchall()
        peak.note(private_mb(worker_pid), private_mb(writer_pid))

    with sampling(sink.database, sample):
        yield peak
