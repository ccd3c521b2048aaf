"""What a process uses over a stretch of work."""

import time
from pathlib import Path

from bench.harness.memory import Memory


class Usage:
    """From now on."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        # Linux's clock of another process's CPU time. /proc counts only in ticks of 10 ms.
        self._clock = (~pid << 3) | 2
        # This sets the peak back to what is resident now.
        Path(f"/proc/{pid}/clear_refs").write_text("5")
        self._resident = Memory.of(pid).resident
        self._cpu = time.clock_gettime(self._clock)

    def cpu_milliseconds(self) -> float:
        return (time.clock_gettime(self._clock) - self._cpu) * 1000

    def peak_mebibytes(self) -> float:
        return Memory.of(self._pid).peak

    def added_mebibytes(self) -> float:
        return self.peak_mebibytes() - self._resident
