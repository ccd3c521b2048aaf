"""Outlives a workspace's owner to end its processes and remove its files.

It leads the process group that all of them join. Its input closes when the owner ends, in
whatever way; its output closes when nothing is left.
"""

import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress


def main() -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    directory = tempfile.mkdtemp(prefix="wasmop-testbed-")
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), f"{directory}\n".encode())
    sys.stdin.read()

    group = os.getpid()
    if os.fork():
        return
    os.setsid()
    # A dying process may still write. Zombies that nobody reaps keep the group alive: give up then.
    with suppress(ProcessLookupError):
        for _ in range(100):
            os.killpg(group, signal.SIGKILL)
            time.sleep(0.02)
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    main()
