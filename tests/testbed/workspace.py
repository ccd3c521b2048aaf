"""Processes, files and ports that do not outlive their owner."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Self

from testbed.paths import SEARCH_PATH
from testbed.waiting import TIMEOUT, eventually

type Argument = str | Path
type Environment = Mapping[str, Argument]
type Finished = subprocess.CompletedProcess[str]


class Process:
    """A program running in the background, with stdout and stderr in `log`."""

    def __init__(self, name: str, child: subprocess.Popen[str], log: Path) -> None:
        self.name = name
        self.log = log
        self.pid = child.pid
        self._child = child

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until[T](
        self, probe: Callable[[], T | None], what: str, timeout: float = TIMEOUT
    ) -> T:
        """Like `eventually`, but fails at once, with the output, if the program ends."""
        __tracebackhide__ = True

        def while_running() -> T | None:
            ended = self._child.poll()
            value = probe()
            if not value and ended is not None:
                raise RuntimeError(
                    f"{self.name} exited with {ended} before {what}:\n{self.output()[-4000:]}"
                )
            return value

        return eventually(while_running, what, timeout)

    def wait_for_port(self, port: int) -> None:
        def accepts() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        self.wait_until(accepts, f"listening on port {port}")

    def wait(self) -> int:
        return self._child.wait(TIMEOUT)

    def stop(self, number: signal.Signals = signal.SIGTERM) -> int:
        """Send a signal and return the exit code."""
        self._child.send_signal(number)
        return self.wait()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def rss(self, peak: bool = False) -> int:
        """Resident memory in bytes, now or at its highest."""
        key = "VmHWM:" if peak else "VmRSS:"
        words = Path(f"/proc/{self.pid}/status").read_text().split()
        return int(words[words.index(key) + 1]) * 1024

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Workspace:
    """A temporary directory and a process group, removed even if this process is killed."""

    def __init__(self) -> None:
        self._warden = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("warden.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            process_group=0,
        )
        assert self._warden.stdout
        self.path = Path(self._warden.stdout.readline().strip())
        if not self.path.is_absolute():
            raise RuntimeError("could not create a temporary directory")
        self._processes: list[Process] = []
        self._reservations: list[socket.socket] = []
        home = self.directory("home")
        # Nothing is inherited, so no program sees the user's clusters, credentials or proxies.
        self.environment = {
            "PATH": SEARCH_PATH,
            "HOME": str(home),
            "KUBECONFIG": str(home / "no-kubeconfig"),
            "DOCKER_CONFIG": str(self.directory("docker")),
            "TMPDIR": str(self.directory("tmp")),
            "LANG": "C.UTF-8",
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def directory(self, name: str) -> Path:
        """A new empty directory whose name starts with `name`."""
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.path))

    def port(self) -> int:
        """A free loopback port, kept from others also while its server restarts.

        The reservation is bound but not listening, so a server with SO_REUSEADDR can share it.
        """
        reservation = socket.socket()
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        self._reservations.append(reservation)
        return int(reservation.getsockname()[1])

    def spawn(
        self, *command: Argument, env: Environment | None = None, cwd: Path | None = None
    ) -> Process:
        """Start a program in the background."""
        name = Path(command[0]).name
        log = self.directory(name) / "log"
        with log.open("w") as output:
            child = self._start(command, env, cwd, subprocess.DEVNULL, output)
        process = Process(name, child, log)
        self._processes.append(process)
        return process

    def run(
        self,
        *command: Argument,
        check: bool = True,
        stdin: str = "",
        env: Environment | None = None,
        cwd: Path | None = None,
        timeout: float = 300,
    ) -> Finished:
        """Run a program to its end. With `check`, a failure is an assertion error."""
        __tracebackhide__ = True
        with self._start(command, env, cwd, subprocess.PIPE, subprocess.PIPE) as child:
            try:
                stdout, stderr = child.communicate(stdin, timeout)
            finally:
                child.kill()
        if check and child.returncode:
            line = " ".join(map(str, command))
            raise AssertionError(f"`{line}` exited with {child.returncode}:\n{stderr}{stdout}")
        return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)

    def close(self) -> None:
        for process in reversed(self._processes):
            process.kill()
        for reservation in self._reservations:
            reservation.close()
        assert self._warden.stdin and self._warden.stdout
        self._warden.stdin.close()
        self._warden.wait()
        with self._warden.stdout as done:
            done.read()

    def _start(
        self,
        command: Sequence[Argument],
        env: Environment | None,
        cwd: Path | None,
        stdin: int,
        output: int | IO[str],
    ) -> subprocess.Popen[str]:
        program = shutil.which(command[0], path=SEARCH_PATH)
        if program is None:
            raise FileNotFoundError(f"{command[0]} is not installed: run `make build`")
        return subprocess.Popen(
            [program, *command[1:]],
            stdin=stdin,
            stdout=output,
            stderr=output,
            text=True,
            env={**self.environment, **(env or {})},
            cwd=cwd or self.path,
            process_group=self._warden.pid,
        )
