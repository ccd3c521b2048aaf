"""What a plugin's author has: an installed wasmop, far from the checkout, and toolchains."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from testbed import DIST, ROOT
from testbed.paths import SEARCH_PATH

# A first build compiles the SDK's dependencies.
BUILD_TIMEOUT = 550
# What `npm install` does, less what needs a network.
LINK_SDK = "mkdir -p node_modules/@wasmop && ln -s ../../.wasmop/sdk node_modules/@wasmop/sdk"


@cache
def toolchains():
    """Lends a test the caches that `make conformance` filled, so that it needs no network."""
    go_cache = subprocess.check_output(["go", "env", "GOCACHE"], text=True).strip()
    return {
        "CARGO_HOME": os.environ.get("CARGO_HOME", Path.home() / ".cargo"),
        "CARGO_TARGET_DIR": ROOT / "target" / "projects",
        "CARGO_NET_OFFLINE": "true",
        "CGO_ENABLED": "0",
        "GOCACHE": go_cache,
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "WASMOP_TOOLCHAINS": ROOT / ".toolchain" / "wasmop",
    }


class Author:
    def __init__(self, testbed):
        self.testbed = testbed
        self.wasmop = Path(shutil.copy(DIST / "wasmop", testbed.workspace.directory("bin")))
        for bundled in ["plugins", "tools"]:
            self.wasmop.with_name(bundled).symlink_to(DIST / bundled)
        self.environment = {
            **toolchains(),
            "PATH": f"{self.wasmop.parent}{os.pathsep}{SEARCH_PATH}",
            "WASMOP_CACHE_DIR": testbed.cache,
        }

    def shell(self, line, folder, check=True, **variables):
        __tracebackhide__ = True
        return self.testbed.workspace.run(
            *("bash", "-o", "pipefail", "-c", line),
            check=check,
            cwd=folder,
            env={**self.environment, **variables},
            timeout=BUILD_TIMEOUT,
        )
