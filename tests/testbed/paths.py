"""Where the repository keeps what the testbed runs."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "dist"
EXAMPLES = ROOT / "tests" / "examples"
BIN = os.environ.get("WASMOP_TEST_BIN", str(DIST))
SEARCH_PATH = os.pathsep.join([BIN, str(ROOT / ".toolchain" / "bin"), os.environ["PATH"]])


def plugin(name: str) -> Path:
    """The built component of a bundled plugin, a test plugin or a tool."""
    for folder in ("plugins", "test-plugins", "tools"):
        path = DIST / folder / f"{name}.wasm"
        if path.exists():
            return path
    raise FileNotFoundError(f"{DIST} holds no {name}.wasm: run `make build`")
