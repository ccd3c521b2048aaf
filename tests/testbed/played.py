"""A Pod whose containers start, write and exit when a test says so. No process runs."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from testbed.api import Api
from testbed.objects import Json


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class Run:
    """One run of a container. Each line has its time."""

    lines: list[tuple[str, str]] = field(default_factory=list)
    started: str = field(default_factory=_now)
    exit: Json | None = None


class PlayedPod:
    def __init__(self, api: Api, pod: Json) -> None:
        self._api = api
        self.pod = pod
        self.name: str = pod["metadata"]["name"]
        self._init = pod["spec"].get("initContainers", [])
        self._main = pod["spec"]["containers"]
        self._runs: dict[str, list[Run]] = {each["name"]: [] for each in self._init + self._main}
        self._waiting: dict[str, Json] = {}
        self._changed = threading.Condition()
        self._is_gone = False

    def start(self, container: str, *lines: str) -> None:
        self._runs[container].append(Run())
        self._waiting.pop(container, None)
        self.write(container, *lines)
        self._report()

    def write(self, container: str, *lines: str) -> None:
        with self._changed:
            for line in lines:
                time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z")
                self._runs[container][-1].lines.append((time, line))
            self._changed.notify_all()

    def exit(self, container: str, code: int, reason: str = "") -> None:
        run = self._runs[container][-1]
        with self._changed:
            reason = reason or ("Error" if code else "Completed")
            times = {"startedAt": run.started, "finishedAt": _now()}
            run.exit = {"exitCode": code, "reason": reason, **times}
            self._changed.notify_all()
        self._report()

    def wait(self, container: str, reason: str, message: str = "") -> None:
        """Put it in a waiting state, such as CrashLoopBackOff."""
        self._waiting[container] = {"reason": reason, "message": message}
        self._report()

    def end_logs(self) -> None:
        with self._changed:
            self._is_gone = True
            self._changed.notify_all()

    def log(self, container: str, query: dict[str, str]) -> Iterator[bytes] | None:
        """As a kubelet answers. None if there is no such run."""
        runs = self._runs[container]
        # While a container waits, its last run is both the current and the previous one.
        back = 2 if query.get("previous") and container not in self._waiting else 1
        return self._follow(runs[-back], query) if len(runs) >= back else None

    def _follow(self, run: Run, query: dict[str, str]) -> Iterator[bytes]:
        sent = max(len(run.lines) - int(query.get("tailLines", len(run.lines))), 0)
        is_over = False
        while not is_over:
            with self._changed:
                is_over = bool(run.exit) or self._is_gone or not query.get("follow")
                if not is_over and sent == len(run.lines):
                    self._changed.wait()
                lines, sent = run.lines[sent:], len(run.lines)
            yield "".join(
                f"{time} {text}\n" if query.get("timestamps") else f"{text}\n"
                for time, text in lines
                if time[:19] >= query.get("sinceTime", "")[:19]
            ).encode()

    def _status(self, spec: Json, is_init: bool) -> Json:
        name, runs = spec["name"], self._runs[spec["name"]]
        exits = [{"terminated": run.exit} for run in runs if run.exit]
        state: Json
        if name in self._waiting or not runs:
            state = {"waiting": self._waiting.get(name, {"reason": "PodInitializing"})}
        else:
            state = exits.pop() if runs[-1].exit else {"running": {"startedAt": runs[-1].started}}
        is_done = state.get("terminated", {}).get("exitCode") == 0
        return {
            "name": name,
            "image": spec["image"],
            "imageID": "",
            "ready": is_done if is_init else "running" in state,
            "restartCount": max(len(runs) - 1, 0),
            "state": state,
            "lastState": exits[-1] if exits else {},
        }

    def _report(self) -> None:
        init = [self._status(spec, True) for spec in self._init]
        main = [self._status(spec, False) for spec in self._main]
        is_ready = all(each["ready"] for each in init + main)
        status = {
            "phase": "Running" if all(self._runs.values()) else "Pending",
            "conditions": [
                {"type": "Ready", "status": str(is_ready), "lastTransitionTime": _now()}
            ],
            "initContainerStatuses": init,
            "containerStatuses": main,
        }
        self._api.patch(self.pod, {"status": status}, "status", "node")
