"""Waiting on conditions."""

import time
from collections.abc import Callable

TIMEOUT = 90.0


def eventually[T](probe: Callable[[], T | None], what: str = "", timeout: float = TIMEOUT) -> T:
    """Poll until `probe` returns something true, and return that.

    A failed assertion or a missing key, index or object in `probe` means "not yet".
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        failure = None
        try:
            if value := probe():
                return value
            last = f"returned {value!r}"
        except (AssertionError, LookupError) as error:
            failure, last = error, f"raised {error!r}"
        if time.monotonic() > deadline:
            message = f"waited {timeout:g} s for {what or 'a condition'}; the last try {last}"
            raise AssertionError(message) from failure
        time.sleep(pause)
        pause = min(pause * 1.5, 0.3)


def consistently(probe: Callable[[], object], what: str = "", seconds: float = 2.0) -> None:
    """Fail unless `probe` keeps returning something true for `seconds`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while value := probe():
        if time.monotonic() > deadline:
            return
        time.sleep(0.2)
    raise AssertionError(f"{what or 'a condition'} stopped holding: got {value!r}")
