"""A running `wasmop run`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from testbed.access import Access
from testbed.objects import Json
from testbed.waiting import TIMEOUT
from testbed.workspace import Argument, Environment, Process, Workspace

# Compiling a plugin on a busy machine takes long.
READY_TIMEOUT = 300.0


class Host:
    """Serves `reconcilers` from a --config file or, with none, the cluster's."""

    def __init__(
        self,
        workspace: Workspace,
        access: Access,
        cache: Path,
        reconcilers: Sequence[Json],
        flags: Sequence[Argument],
        env: Environment | None,
    ) -> None:
        self._workspace = workspace
        self._env = env
        self._earlier: list[Process] = []
        self._names: list[str] = []
        self.cache = cache
        self.config = workspace.directory("config") / "reconcilers.yaml"
        defaults: dict[str, Argument] = {
            "--kubeconfig": access.kubeconfig,
            "--cache-dir": cache,
            "--log-format": "json",
            "--log-level": "debug",
        }
        if reconcilers:
            self.configure(*reconcilers)
            defaults["--config"] = self.config
        self._flags = list(flags)
        for flag, value in defaults.items():
            if flag not in flags:
                self._flags += [flag, value]
        self._spawn()

    @property
    def running(self) -> bool:
        return self.process.running

    def configure(self, *reconcilers: Json) -> None:
        """Replace the --config file in one step."""
        draft = self.config.with_suffix(".draft")
        documents = "\n---\n".join(json.dumps(each, indent=2) for each in reconcilers)
        draft.write_text(documents or "# None\n")
        draft.replace(self.config)
        self._names = [each["metadata"]["name"] for each in reconcilers]

    def output(self) -> str:
        """All that it printed, earlier runs included."""
        return "".join(process.output() for process in [*self._earlier, self.process])

    def mark(self) -> int:
        """The present end of this run's log, to pass as `since`."""
        for line in self._unparsed():
            # Text logs and panics are only in `output`.
            with suppress(json.JSONDecodeError):
                self._lines.append(json.loads(line))
        return len(self._lines)

    def logs(self, message: str | None = None, since: int = 0, **fields: object) -> list[Json]:
        """This run's log lines that have exactly this message and these fields."""
        if message is not None:
            fields["message"] = message
        lines = self._lines[since : self.mark()]
        return [line for line in lines if all(line.get(k) == v for k, v in fields.items())]

    def wait_log(
        self, message: str | None = None, since: int = 0, timeout: float = TIMEOUT, **fields: object
    ) -> Json:
        """Wait for such a line and return the first."""
        __tracebackhide__ = True
        what = f"logging {message!r} with {fields}"
        return self.process.wait_until(lambda: self.logs(message, since, **fields), what, timeout)[
            0
        ]

    def wait_ready(self, *names: str, since: int = 0) -> None:
        """Wait until these Reconcilers, or all in the --config file, have come up."""
        __tracebackhide__ = True
        for name in names or self._names:
            self.wait_log("reconciler ready", since, READY_TIMEOUT, reconciler=name)

    def rss(self, peak: bool = False) -> int:
        return self.process.rss(peak)

    def stop(self) -> int:
        """Send SIGTERM and return the exit code."""
        return self.process.stop()

    def kill(self) -> None:
        self.process.kill()

    def start(self, wait: bool = True) -> None:
        """Begin a new run, with an empty `logs`, after `stop` or `kill`."""
        assert not self.running, "the host is still running"
        self._earlier.append(self.process)
        self._spawn()
        if wait:
            self.wait_ready()

    def restart(self) -> None:
        self.stop()
        self.start()

    def _spawn(self) -> None:
        self.process: Process = self._workspace.spawn("wasmop", "run", *self._flags, env=self._env)
        self._lines: list[Json] = []
        self._offset = 0

    def _unparsed(self) -> list[bytes]:
        with self.process.log.open("rb") as log:
            log.seek(self._offset)
            complete, newline, _ = log.read().rpartition(b"\n")
        self._offset += len(complete) + len(newline)
        return complete.splitlines()
