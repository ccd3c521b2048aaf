"""The lists in compatibility/promised/, which may only grow. See docs/compatibility.md."""

import os
from collections.abc import Iterable
from pathlib import Path

FOLDER = Path(__file__).parent / "compatibility" / "promised"


def assert_kept(name: str, found: Iterable[str]) -> None:
    """With PROMISE=1, what is new is added to the list. Nothing ever takes a line out."""
    __tracebackhide__ = True
    path, present = FOLDER / f"{name}.txt", set(found)
    promised = set(path.read_text().splitlines())
    assert not promised - present, f"released, and now gone: {sorted(promised - present)}"
    if os.environ.get("PROMISE") == "1":
        path.write_text("".join(f"{line}\n" for line in sorted(present)))
    else:
        new = sorted(present - promised)
        assert not new, f"new: {new}; if it is to stay for ever, run this test with PROMISE=1"
