"""Waiting for a condition, which tests do instead of sleeping."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Multiplies time limits, for a slow or busy machine.
PATIENCE = float(os.environ.get("KAFKA_SINK_TEST_PATIENCE") or 1)


def wait_for(
    probe: Callable[[], T | None],
    what: str | Callable[[], str] = "a condition",
    *,
    timeout_s: float = 60,
    ignoring: tuple[type[Exception], ...] = (),
) -> T:
    """Poll `probe` and return its first true result. The errors in `ignoring` mean "not yet"."""
    timeout_s *= PATIENCE
    deadline = time.monotonic() + timeout_s
    pause_s = 0.005
    while True:
        failure = None
        try:
            if result := probe():
                return result
        except ignoring as error:
            failure = error
        if time.monotonic() >= deadline:
            description = what if isinstance(what, str) else what()
            raise TimeoutError(f"waited {timeout_s} s for {description}") from failure
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.1)
