"""Running a bundled tool through `wasmop run-tool`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from testbed.bed import Testbed
from testbed.charts import Files
from testbed.git import Link
from testbed.objects import Json
from testbed.paths import plugin
from testbed.workspace import Finished


def write_tree(root: Path, files: Files) -> Path:
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Link):
            path.symlink_to(content.target)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


class Tool:
    """A tool and its mounts. Keyword arguments are the tool's arguments."""

    def __init__(self, testbed: Testbed, name: str, mounts: Mapping[str, Path]) -> None:
        self.testbed = testbed
        self.name = name
        self.mounts = dict(mounts)

    def run(self, *runs: Json, repeat: int = 0, status: int = 0) -> Finished:
        """Runs each set of arguments in turn, in one instance."""
        __tracebackhide__ = True
        flags = [f"--mount={guest}={host}" for guest, host in self.mounts.items()]
        flags += [f"--repeat={repeat}"] if repeat else []
        stdin = "\n".join(map(json.dumps, runs))
        done = self.testbed.wasmop(
            "run-tool", plugin(self.name), *flags, "--arguments=-", stdin=stdin, check=False
        )
        assert done.returncode == status, done.stderr + done.stdout[:2000]
        return done

    def json(self, **arguments: object) -> Any:
        return json.loads(self.run(arguments).stdout)

    def yaml(self, **arguments: object) -> str:
        return self.run({**arguments, "output": "yaml"}).stdout

    def error(self, **arguments: object) -> str:
        return self.run(arguments, status=1).stderr

    def needs(self, **arguments: object) -> list[Json]:
        return [json.loads(line) for line in self.run(arguments, status=3).stdout.splitlines()]
