"""A Pod's init containers and then its one container, as local processes.

The image is ignored. Each volume is a folder, whose path replaces the mount path at the start of
the working directory, of a variable or of a `file://` URL in one.
"""

import base64
import os
import re
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from testbed.api import Api
from testbed.objects import Json
from testbed.workspace import Process, Workspace

# Whatever a Pod asks for, the Pulumi CLI reaches no service and downloads nothing.
OFFLINE = {
    "PULUMI_SKIP_UPDATE_CHECK": "true",
    "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    "PULUMI_DISABLE_REGISTRY_RESOLVE": "true",
}
BACKEND = "PULUMI_BACKEND_URL"
START_ERROR = 128


class Container:
    def __init__(self, api: Api, workspace: Workspace, claims: Path, pod: Json) -> None:
        self._api = api
        self._workspace = workspace
        self._namespace = pod["metadata"]["namespace"]
        self._root = workspace.directory("pod")
        self._stopping = False
        self._process: Process | None = None
        self._claims = claims
        self._spec = pod["spec"]
        self._logs: dict[str, Callable[[], str]] = {}
        # Of the containers that have ended, by name.
        self.exit_codes: dict[str, int] = {}
        [main] = self._spec["containers"]
        self._sequence = [*self._spec.get("initContainers", []), main]
        self._start(self._sequence[0])

    def _start(self, spec: Json) -> None:
        try:
            volumes = {each["name"]: each for each in self._spec.get("volumes", [])}
            self._mounts = {
                mount["mountPath"]: self._volume(volumes[mount["name"]], self._claims)
                for mount in spec.get("volumeMounts", [])
            }
            env = self._environment(spec)
            command = [_expand(word, env) for word in spec["command"] + spec.get("args", [])]
            cwd = Path(self._local(spec.get("workingDir", str(self._root))))
            self._process = self._workspace.spawn(*command, env=env, cwd=cwd)
            self._logs[spec["name"]] = self._process.output
        except (LookupError, OSError) as error:
            message = f"the container could not start: {error!r}\n"
            self._process = None
            self._logs[spec["name"]] = lambda: message

    def log(self, container: str) -> str:
        return self._logs.get(container, str)()

    def wait(self) -> int:
        """The exit code of the last container that ran."""
        for index, spec in enumerate(self._sequence):
            if index:
                self._start(spec)
            code = self.exit_codes[spec["name"]] = self._exit_code()
            if code:
                return code
        return 0

    def _exit_code(self) -> int:
        """As a container runtime gives it."""
        if not self._process:
            return START_ERROR
        while self._process.running:
            time.sleep(0.05)
        code = self._process.wait()
        return code if code >= 0 else 128 - code

    def stop(self, grace_seconds: float) -> None:
        """SIGTERM for the first process, once, and SIGKILL for all after the grace period."""
        if self._process and self._process.running and not self._stopping:
            self._stopping = True
            os.kill(self._process.pid, signal.SIGTERM)
            timer = threading.Timer(grace_seconds, self.kill)
            timer.daemon = True
            timer.start()

    def kill(self) -> None:
        if self._process and self._process.running:
            for pid in _family(self._process.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def _data(self, kind: str, name: str, optional: bool = False) -> dict[str, str]:
        found = self._api.find("v1", kind, name, self._namespace)
        if found is None and not optional:
            raise LookupError(f"{kind} {name}")
        data: dict[str, str] = (found or {}).get("data", {})
        if kind == "Secret":
            return {key: base64.b64decode(value).decode() for key, value in data.items()}
        return data

    def _volume(self, volume: Json, claims: Path) -> Path:
        folder: Path = self._root / volume["name"]
        files = {}
        match volume:
            case {"persistentVolumeClaim": {"claimName": name}}:
                folder = claims / name
            case {"secret": {"secretName": name}}:
                files = self._data("Secret", name)
            case {"configMap": {"name": name}}:
                files = self._data("ConfigMap", name)
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)
        return folder

    def _local(self, text: str) -> str:
        scheme = "file://" if text.startswith("file://") else ""
        path = text.removeprefix(scheme)
        for mount, folder in self._mounts.items():
            if path == mount or path.startswith(f"{mount}/"):
                return f"{scheme}{folder}{path.removeprefix(mount)}"
        return text

    def _environment(self, spec: Json) -> dict[str, str]:
        home = self._root / ".home"
        home.mkdir(exist_ok=True)
        # Pulumi ignores HOME, and would use the real user's folder.
        env = {"HOME": str(home), "PULUMI_HOME": f"{home}/.pulumi", BACKEND: f"file://{self._root}"}
        # A fifth of a short Pulumi command's time would go on collecting garbage.
        env["GOGC"] = "1000"
        for kind, field in [("ConfigMap", "configMapRef"), ("Secret", "secretRef")]:
            for source in (each[field] for each in spec.get("envFrom", []) if field in each):
                env |= self._data(kind, source["name"], source.get("optional", False))
        for variable in spec.get("env", []):
            match variable.get("valueFrom"):
                case None:
                    value = self._local(_expand(variable.get("value", ""), env))
                case {"secretKeyRef": {"name": name, "key": key}}:
                    value = self._data("Secret", name)[key]
                case {"configMapKeyRef": {"name": name, "key": key}}:
                    value = self._data("ConfigMap", name)[key]
                case other:
                    raise LookupError(f"the testbed cannot supply {other}")
            env[variable["name"]] = value
        if not env[BACKEND].startswith(f"file://{self._root.parent}/"):
            raise LookupError(f"{BACKEND} must be a file:// URL in a volume")
        return env | OFFLINE


def _expand(text: str, env: dict[str, str]) -> str:
    """As the kubelet does: `$$` is `$`, and `$(NAME)` is the variable if there is one."""

    def replace(found: re.Match[str]) -> str:
        return "$" if found[0] == "$$" else env.get(found[1], found[0])

    return re.sub(r"\$\$|\$\(([^)]*)\)", replace, text)


def _family(pid: int) -> list[int]:
    """A process and its descendants."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family
