"""The floor: a client that sends prepared requests and does nothing else."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from testbed import DIST, Access, Json, Testbed
from testbed.api import identity

PROGRAM = DIST / "bench" / "floor"
# How many parents wasmop reconciles at once.
CONCURRENCY = 16
TIMEOUT = 3600

# One parent's requests. Those of a wave are sent together, and the waves one after another.
type Waves = Sequence[Sequence[Json]]


@dataclass(frozen=True)
class Timing:
    """`seconds` is from the first request to the last answer; `each` has a parent's or a list's."""

    seconds: float
    requests: int
    each: list[float]


class Floor:
    def __init__(self, testbed: Testbed, access: Access) -> None:
        self._workspace = testbed.workspace
        self._access = access

    def create(self, subject: Json) -> Json:
        api_version, kind, _, namespace = identity(subject)
        path = self._access.api.path(api_version, kind, None, namespace)
        return _request("POST", path, "application/json", subject)

    def apply(self, subject: Json, manager: str = "floor") -> Json:
        query = urlencode({"fieldManager": manager, "force": "true"})
        path = f"{self._access.api.path(*identity(subject))}?{query}"
        return _request("PATCH", path, "application/apply-patch+yaml", subject)

    def patch(self, subject: Json, change: Json, subresource: str = "") -> Json:
        path = f"{self._access.api.path(*identity(subject))}/{subresource}".rstrip("/")
        return _request("PATCH", path, "application/merge-patch+json", change)

    def send(self, parents: Iterable[Waves], concurrency: int = CONCURRENCY) -> Timing:
        """Send what `create`, `apply` and `patch` made. Any refusal is an error."""
        file = self._workspace.directory("floor") / "requests.jsonl"
        with file.open("w") as lines:
            lines.writelines(json.dumps(waves, separators=(",", ":")) + "\n" for waves in parents)
        return self._run(f"-concurrency={concurrency}", "send", str(file))

    def list(self, *paths: str) -> Timing:
        """Read these collections side by side, in pages, as JSON. A path may have a query."""
        return self._run("list", *paths)

    def _run(self, *arguments: str) -> Timing:
        if not PROGRAM.exists():
            raise FileNotFoundError(f"{PROGRAM} is missing: run `make bench-programs`")
        kubeconfig = f"-kubeconfig={self._access.kubeconfig}"
        done = self._workspace.run(PROGRAM, kubeconfig, *arguments, timeout=TIMEOUT)
        return Timing(**json.loads(done.stdout))


def _request(method: str, path: str, media_type: str, body: Json) -> Json:
    return {"method": method, "path": path, "type": media_type, "body": body}
