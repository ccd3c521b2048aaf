"""A Reconciler in the cluster, its parents, and the replicas that serve it."""

import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from testbed.access import Access
from testbed.bed import Testbed
from testbed.host import READY_TIMEOUT, Host
from testbed.objects import Json, condition, manifest
from testbed.paths import plugin
from testbed.scripted import Scripted, config_map, script
from testbed.waiting import eventually
from testbed.workspace import Argument


def fetch(port: int, path: str) -> tuple[int, str]:
    """The status and body from a host's own port; 0 while it does not listen."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://127.0.0.1:{port}{path}", timeout=30) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()
    except OSError:
        return 0, ""


def version(mark: str, *children: str, **keys: Any) -> Json:
    """A config under which each parent gets these ConfigMaps, each saying `mark`."""
    objects = [config_map(f"$NAME-{child}", mark=mark) for child in children or ["main"]]
    return {"script": script(objects, **keys)}


class Fleet:
    """Its Lease and its label are named after the Reconciler, so other tests' stay apart."""

    def __init__(
        self, testbed: Testbed, group: str, name: str, namespace: str, **spec: Any
    ) -> None:
        self._testbed = testbed
        self._api = testbed.cluster.api
        self.name = name
        self.namespace = namespace
        self.tag = f"{name}/scripted:latest"
        source = testbed.registry.push(plugin("scripted"), self.tag)
        spec.setdefault("config", version("1"))
        self.things = Scripted(testbed, group, name=name, source=source, **spec)
        self.reconciler = self.things.reconciler
        self.reconciler["metadata"]["labels"] = {"installation": name}

    def replica(
        self, *flags: Argument, access: Access | None = None, cache: Path | None = None
    ) -> Host:
        ours = ["--lease", self.name, "--reconcilers", f"installation={self.name}"]
        return self._testbed.host(flags=[*ours, *flags], access=access, cache=cache, wait=False)

    def shards(self, count: int) -> list[Host]:
        return [self.replica("--shard", f"{index}/{count}") for index in range(count)]

    def apply(self, **spec: Any) -> None:
        """Store the Reconciler, with these fields changed."""
        self.reconciler["spec"].update(spec)
        self._api.apply(self.reconciler)

    def publish(self, edition: int, tag: str | None = None) -> str:
        """Push the same plugin under a digest of its own, and return its URL."""
        path = self._testbed.workspace.directory("edition") / "scripted.wasm"
        custom_section = bytes([0, 3, 1, ord("e"), edition])
        path.write_bytes(plugin("scripted").read_bytes() + custom_section)
        return self._testbed.registry.push(path, tag or f"{self.name}/scripted:{edition}")

    def parent(self, name: str) -> Json:
        return manifest(self.things.api_version, self.things.kind, name, self.namespace, spec={})

    def populate(self, count: int, prefix: str = "p") -> None:
        """Create parents, and wait until each has a child."""
        names = [f"{prefix}{index}" for index in range(count)]
        for name in names:
            self._api.create(self.parent(name))
        eventually(lambda: set(names) <= set(self.marks()), "the children", READY_TIMEOUT)

    def children(self) -> list[Json]:
        return self._api.list(
            "v1", "ConfigMap", self.namespace, labels=f"wasmop.dev/reconciler={self.name}"
        )

    def marks(self, child: str = "main") -> dict[str, str]:
        """What each parent's child of that name says."""
        named = {each["metadata"]["name"]: each["data"]["mark"] for each in self.children()}
        suffix = f"-{child}"
        return {k.removesuffix(suffix): v for k, v in named.items() if k.endswith(suffix)}

    def marked(self, mark: str) -> set[str]:
        return {parent for parent, said in self.marks().items() if said == mark}

    def status(self) -> Json:
        status: Json = self._api.refresh(self.reconciler)["status"]
        return status

    def wait(self, reason: str) -> Json:
        """Wait for this reason on the Reconciler's current generation, and return its status."""
        __tracebackhide__ = True

        def reached() -> Json | None:
            live = self._api.refresh(self.reconciler)
            ready = condition(live)
            is_current = ready.get("observedGeneration") == live["metadata"]["generation"]
            return live["status"] if is_current and ready["reason"] == reason else None

        return eventually(reached, f"the Reconciler being {reason}", READY_TIMEOUT)
