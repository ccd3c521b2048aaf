"""The made-up clusters of a native test."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._failure import HostError
from ._fake_selector import parse_selector
from ._host import Comparison, Discovery, Scope
from ._references import Cluster
from ._response import Health, Json, Object
from ._shapes import encode


@dataclass(frozen=True)
class Stored:
    object: Json
    cluster: str | None = None
    """As `cluster_name` gives it, or None for every cluster."""
    health: Health | None = None


def cluster_name(cluster: Cluster | None) -> str:
    """Empty for the parent's."""
    return "" if cluster is None else cluster.server or cluster.secret.name


@dataclass(kw_only=True)
class FakeCluster:
    namespace: str | None
    objects: list[Stored]
    discovery: Discovery
    pod_logs: Mapping[str, str]

    def get(self, api_version: str, kind: str, name: str, scope: Scope) -> Json | None:
        found = self._find(api_version, kind, name, scope)
        return _shown(found, scope) if found else None

    def select(self, api_version: str, kind: str, selector: str, scope: Scope) -> list[Json]:
        requirements = parse_selector(selector)
        return [
            _shown(each, scope)
            for each in self._within(api_version, kind, scope)
            if all(holds(each.object["metadata"].get("labels") or {}) for holds in requirements)
        ]

    def discover(self, on: Cluster | None, partial: bool, /) -> Discovery:
        return self.discovery

    def compare(self, wanted: Object) -> Comparison:
        manifest = encode(wanted.manifest)
        namespace, name = _place(manifest)
        scope = Scope(namespace, wanted.cluster)
        live = self._find(manifest["apiVersion"], manifest["kind"], name, scope)
        if live is None:
            return Comparison(False, [])
        changed = _differences(manifest, live.object, "", wanted.keep_live)
        return Comparison(True, changed, live.health)

    def pod_log(self, pod: str, namespace: str | None, options: Json) -> str:
        self._namespace(namespace)
        if pod not in self.pod_logs:
            raise HostError("not-found", f"Pod {pod} does not exist")
        lines: list[str] = re.findall(r".*\n|.+", self.pod_logs[pod])
        count = 1000 if options["tailLines"] is None else options["tailLines"]
        return "".join(lines[max(len(lines) - count, 0) :])

    def _namespace(self, asked: str | None) -> str | None:
        if asked and not re.fullmatch(r"\*|[-A-Za-z0-9]{1,63}", asked):
            raise HostError("invalid", f"`{asked}` is not the name of a namespace")
        return asked or self.namespace

    def _within(self, api_version: str, kind: str, scope: Scope) -> list[Stored]:
        """An object with no namespace is found in all of them."""
        wanted = self._namespace(scope.namespace)
        found: dict[tuple[str, str], Stored] = {}
        for each in self.objects:
            if (each.object.get("apiVersion"), each.object.get("kind")) != (api_version, kind):
                continue
            namespace, name = _place(each.object)
            if namespace and not wanted:
                message = f"reading a {kind} needs a namespace, since the parent has none"
                raise HostError("invalid", message)
            is_on_cluster = each.cluster in (None, cluster_name(scope.cluster))
            if is_on_cluster and (wanted == "*" or namespace in ("", wanted)):
                found.setdefault((namespace, name), each)
        return [found[place] for place in sorted(found)]

    def _find(self, api_version: str, kind: str, name: str, scope: Scope) -> Stored | None:
        is_name = name not in (".", "..") and re.fullmatch(r"[^/%\x00-\x1f]{1,253}", name)
        if not is_name or scope.namespace == "*":
            raise HostError("invalid", f"`{name}` in one namespace does not name a {kind}")
        within = self._within(api_version, kind, scope)
        return next((each for each in within if _place(each.object)[1] == name), None)


def _place(manifest: Json) -> tuple[str, str]:
    metadata = manifest.get("metadata", {})
    return metadata.get("namespace") or "", metadata.get("name", "")


def _shown(stored: Stored, scope: Scope) -> Json:
    copy: Json = encode(stored.object)
    if not scope.managed_fields:
        copy["metadata"].pop("managedFields", None)
    return copy


def _differences(wanted: Any, live: Any, pointer: str, kept: Sequence[str]) -> list[str]:
    """What the server has added, to an object or to a list, is no difference."""
    # The server leaves zero values out.
    if wanted is None or pointer in kept or (live is None and not wanted):
        return []

    def below(step: Any, other: Any) -> list[str]:
        escaped = str(step).replace("~", "~0").replace("/", "~1")
        return _differences(wanted[step], other, f"{pointer}/{escaped}", kept)

    if isinstance(wanted, dict) and isinstance(live, dict):
        return [path for key in sorted(wanted) for path in below(key, live.get(key))]
    if isinstance(wanted, dict) and live is None:
        return [pointer] if any(below(key, None) for key in wanted) else []
    if isinstance(wanted, list) and isinstance(live, list):
        rest = iter(live)
        if all(any(not below(index, item) for item in rest) for index in range(len(wanted))):
            return []
        if len(wanted) == len(live):
            return [path for index, item in enumerate(live) for path in below(index, item)]
    return [] if wanted == live else [pointer]
