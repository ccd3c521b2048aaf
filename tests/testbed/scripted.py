"""Reconcilers and parents for the scripted plugin, as in tests/plugins/scripted/README.md."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from testbed.api import NotFoundError
from testbed.bed import Testbed
from testbed.cluster import Cluster
from testbed.host import Host
from testbed.objects import Json, manifest, reconciler, rule, unique
from testbed.paths import plugin

CRD = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
CONFIG_MAPS = rule("", "configmaps")
RECONCILE_NOW = "wasmop.dev/reconcile-now"


def config_map(name: str, namespace: str | None = None, **data: str) -> Json:
    return manifest("v1", "ConfigMap", name, namespace, data=data)


def child(subject: Json, mode: str = "apply", **options: Any) -> Json:
    """An entry of a script's `objects`, with a mode or options."""
    return {"manifest": subject, "mode": mode, "options": options}


def script(objects: Sequence[Json] = (), **keys: Any) -> Json:
    """A script. A bare manifest among `objects` is applied."""
    return {"objects": [each if "manifest" in each else child(each) for each in objects], **keys}


def log_name(parent: Json) -> str:
    """The `parent` field of the host's log lines."""
    metadata = parent["metadata"]
    return "/".join(filter(None, [metadata.get("namespace"), metadata["name"]]))


class Scripted:
    """A kind served by the scripted plugin, which by default may manage and read ConfigMaps.

    `spec` goes into the Reconciler. Pass the `group` fixture, or use `with`, to have the CRD
    deleted afterwards.
    """

    host: Host

    def __init__(
        self,
        testbed: Testbed,
        group: str | None = None,
        kind: str = "Thing",
        name: str | None = None,
        source: str | Path | None = None,
        cluster: Cluster | None = None,
        **spec: Any,
    ) -> None:
        self._testbed = testbed
        self._cluster = cluster or testbed.cluster
        self._api = self._cluster.api
        self.group = group or f"{unique('g')}.example.com"
        self.api_version = f"{self.group}/v1"
        self.kind = kind
        self.plural = f"{kind.lower()}s"
        self.name = name or unique("r")
        self.crd = manifest(*CRD, f"{self.plural}.{self.group}")
        spec.setdefault("permissions", {"manage": [CONFIG_MAPS], "read": [CONFIG_MAPS]})
        source = source or plugin("scripted")
        self.reconciler = reconciler(self.name, self.api_version, kind, source, **spec)
        self.spec: Json = self.reconciler["spec"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # The parents' finalizers would hold the CRD, and their host may be gone.
        with suppress(NotFoundError):
            self._api.request("DELETE", self._api.path(*CRD, self.crd["metadata"]["name"]))
            self._api.patch(self.crd, {"metadata": {"finalizers": None}})

    def serve(self, *others: "Scripted", **options: Any) -> Self:
        """Start one host for this and `others`, with the options of `Testbed.host`."""
        options.setdefault("access", self._cluster.operator)
        served: list[Scripted] = [self, *others]
        host = self._testbed.host(*(each.reconciler for each in served), **options)
        for each in served:
            each.host = host
        return self

    def manifest(
        self, namespace: str | None, name: str = "a", metadata: Json | None = None, **keys: Any
    ) -> Json:
        """A parent whose script has these keys."""
        fields = {"metadata": metadata or {}, "spec": {"script": script(**keys)}}
        return manifest(self.api_version, self.kind, name, namespace, **fields)

    def create(
        self, namespace: str | None, name: str = "a", metadata: Json | None = None, **keys: Any
    ) -> Json:
        return self._api.create(self.manifest(namespace, name, metadata, **keys))

    def converge(
        self, namespace: str | None, name: str = "a", metadata: Json | None = None, **keys: Any
    ) -> Json:
        """Create a parent, wait until it is Ready, and return it as it then is."""
        __tracebackhide__ = True
        parent = self.create(namespace, name, metadata, **keys)
        self._api.wait_condition(parent)
        return self._api.refresh(parent)

    def play(self, parent: Json, **keys: Any) -> Json:
        """Replace the parent's script."""
        change = {"op": "add", "path": "/spec/script", "value": script(**keys)}
        return self._api.patch(parent, [change])

    def read(self, namespace: str | None, *reads: Json, **keys: Any) -> list[Json]:
        """The answers that a new parent gets to these reads."""
        __tracebackhide__ = True
        parent = self.converge(namespace, unique("reader"), reads=reads, **keys)
        answers: list[Json] = parent["status"]["reads"]
        return answers

    def look(self, parent: Json) -> Json:
        """Ask for a pass, wait for its end, and return the parent as it then is.

        Call this before asserting that the host did not do something.
        """
        __tracebackhide__ = True
        token, since = unique("look"), self.host.mark()
        self._api.patch(parent, {"metadata": {"annotations": {RECONCILE_NOW: token}}})

        def finished() -> bool:
            lines = self.host.logs(since=since, parent=log_name(parent))
            messages = [line["message"] for line in lines]
            seen = f"scripted sees {token}"
            later = messages[messages.index(seen) :] if seen in messages else []
            return "reconciled" in later or "reconcile failed" in later

        self.host.process.wait_until(finished, f"a pass over {log_name(parent)}")
        return self._api.refresh(parent)

    def calls(self, parent: Json, since: int = 0) -> int:
        """How often this run of the host has called the plugin for the parent."""
        return len(self.host.logs("scripted call", since, parent=log_name(parent)))
