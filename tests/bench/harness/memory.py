"""A process's memory, in MiB."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Memory:
    resident: float
    anonymous: float
    file: float
    peak: float
    proportional: float

    @classmethod
    def of(cls, pid: int) -> "Memory":
        text = "".join(
            Path(f"/proc/{pid}/{name}").read_text() for name in ("status", "smaps_rollup")
        )
        words = text.split()
        keys = ("VmRSS:", "RssAnon:", "RssFile:", "VmHWM:", "Pss:")
        return cls(*(int(words[words.index(key) + 1]) / 1024 for key in keys))


def evict(*files: Path) -> None:
    """Drop files that no process has mapped from the page cache.

    A file that was just written is cached in large folios, which are mapped whole and count as
    resident. This makes a program start as on a node that reads it from disk.
    """
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
