"""The CPU time and the memory of a whole pipeline, whichever processes it starts."""

import os
from collections.abc import Iterable
from contextlib import suppress

from bench.usage import cpu_s, private_mb
from rig import processes


def _pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208


class Meter:
    """Follows `residents`, and each process that we or our server start from now on.

    It looks only when asked, so that it takes next to nothing from the pipeline.
    """

    def __init__(self, residents: Iterable[int]) -> None:
        self.peak_mb = 0.0
        self._seen = _pids()
        self._cpu_s = dict.fromkeys(residents, 0.0)
        self._takes_more = True

    def take_no_more(self) -> None:
        """Leave out the processes that start from now on, such as those of a load."""
        self.sample()
        self._takes_more = False

    def sample(self) -> float:
        """Returns the CPU time so far. A process that has ended counts as it was last seen."""
        for pid in _pids() - self._seen if self._takes_more else ():
            self._seen.add(pid)
            with suppress(FileNotFoundError, ProcessLookupError):
                if processes.descends_from(pid, os.getpid()):
                    self._cpu_s[pid] = 0
        for pid in self._cpu_s:
            with suppress(OSError):
                self._cpu_s[pid] = cpu_s(pid)
        self.peak_mb = max(self.peak_mb, sum(map(private_mb, self._cpu_s)))
        return sum(self._cpu_s.values())
