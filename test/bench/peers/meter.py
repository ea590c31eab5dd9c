"""The CPU time and the memory of a whole pipeline, whichever processes it starts."""

import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from bench.usage import cpu_s_if_alive, private_mb
from rig import processes

_INTERVAL_S = 0.04


def _pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208


class Meter:
    """Follows `residents`, and each process that we or our server start from now on."""

    def __init__(self, residents: Iterable[int]) -> None:
        self.peak_mb = 0.0
        self._seen = _pids()
        self._cpu_s = dict.fromkeys(residents, 0.0)
        self._lock = threading.Lock()
        self._takes_more = True

    def take_no_more(self) -> None:
        """Leave out the processes that start from now on, such as those of a load."""
        self.sample()
        self._takes_more = False

    def sample(self) -> float:
        """Returns the CPU time so far. A process that has ended counts as it was last seen."""
        with self._lock:
            for pid in _pids() - self._seen if self._takes_more else ():
                self._seen.add(pid)
                with suppress(FileNotFoundError, ProcessLookupError):
                    if processes.descends_from(pid, os.getpid()):
                        self._cpu_s[pid] = 0
            for pid, last_s in self._cpu_s.items():
                self._cpu_s[pid] = cpu_s_if_alive(pid) or last_s
            self.peak_mb = max(self.peak_mb, sum(map(private_mb, self._cpu_s)))
            return sum(self._cpu_s.values())


@contextmanager
def metering(residents: Iterable[int]) -> Iterator[Meter]:
    meter = Meter(residents)
    stopping = threading.Event()

    def keep_sampling() -> None:
        while not stopping.wait(_INTERVAL_S):
            meter.sample()

    with ThreadPoolExecutor(max_workers=1) as pool:
        sampling = pool.submit(keep_sampling)
        try:
            yield meter
        finally:
            stopping.set()
        sampling.result()
