"""What wasmop asked of the API server, from the server's own audit log."""

import json
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from testbed.api import Api
from testbed.objects import Json, dig, unique
from testbed.waiting import eventually

POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Metadata", "users": ["admin"], "nonResourceURLs": ["/version"]},
        {"level": "None", "users": ["system:apiserver", "controllers", "node", "admin"]},
        {"level": "Metadata"},
    ],
}
RECEIVED = "requestReceivedTimestamp"
WRITE_VERBS = {"create", "update", "patch", "delete", "deletecollection"}


@dataclass(frozen=True)
class Request:
    """One request. An apply has the verb `patch`; absent parts are empty."""

    verb: str
    group: str
    resource: str
    subresource: str
    namespace: str
    name: str
    code: int
    dry_run: bool
    user: str
    impersonated: str
    uri: str

    @property
    def is_host_lease(self) -> bool:
        return self.resource == "leases" and self.name.startswith("wasmop-host-")

    @classmethod
    def parse(cls, event: Json) -> "Request":
        target = event.get("objectRef", {})
        return cls(
            verb=event["verb"],
            group=target.get("apiGroup", ""),
            resource=target.get("resource", ""),
            subresource=target.get("subresource", ""),
            namespace=target.get("namespace", ""),
            name=target.get("name", ""),
            code=dig(event, "responseStatus", "code") or 0,
            dry_run="dryRun" in parse_qs(urlsplit(event["requestURI"]).query),
            user=dig(event, "user", "username") or "",
            impersonated=dig(event, "impersonatedUser", "username") or "",
            uri=event["requestURI"],
        )


class Audit:
    def __init__(self, log: Path, api: Api) -> None:
        self.log = log
        self._api = api

    def mark(self) -> int:
        """The present end of the log, to pass as `since`."""
        start = self.log.stat().st_size
        # The log trails the answers. A request of our own shows how far it has come.
        marker = unique("mark")
        self._api.request("GET", "/version", mark=marker)
        eventually(lambda: marker.encode() in self._read(start), "the audit log")
        tail = self._read(start)
        return start + tail.rfind(b"\n", 0, tail.index(marker.encode())) + 1

    def requests(self, since: int = 0, **where: object) -> list[Request]:
        """wasmop's requests, reads included, whose fields equal those in `where`."""
        lines = self._read(since, self.mark()).splitlines()
        # Others may see a write before it is logged, so one from before the mark can follow it.
        begun = json.loads(lines[0])[RECEIVED] if since else ""
        found = [
            Request.parse(event)
            for event in (json.loads(line) for line in lines if b'"userAgent":"wasmop/' in line)
            if (event["stage"] == "ResponseStarted") == (event["verb"] == "watch")
            and event[RECEIVED] >= begun
        ]
        return [each for each in found if all(getattr(each, k) == v for k, v in where.items())]

    def writes(self, since: int = 0, dry_run: bool = False, **where: object) -> list[Request]:
        """wasmop's attempts to write, refused ones included; or only its dry runs.

        A host's own Lease, which it renews every 2 s, is left out.
        """
        requests = self.requests(since, dry_run=dry_run, **where)
        return [each for each in requests if each.verb in WRITE_VERBS and not each.is_host_lease]

    def _read(self, start: int, end: int | None = None) -> bytes:
        with self.log.open("rb") as log:
            log.seek(start)
            return log.read(-1 if end is None else end - start)
