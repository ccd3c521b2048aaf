"""What a call was given, and its way to everything outside the sandbox."""

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Literal

from ._host import Comparison, Discovery, Host, HttpRequest, HttpResponse, Level, Scope, Tree
from ._references import Cluster, Source
from ._response import Health, Json, Object, as_object
from ._shapes import decode

# 32 symbols divide 256, so none is more likely than another.
SYMBOLS = "abcdefghijkmnpqrstuvwxyz23456789"


@dataclass(frozen=True)
class Child:
    """A child as it is now."""

    object: Json
    """The live object, without `managedFields`."""
    _: KW_ONLY
    health: Health | None = None
    """None if its kind has no notion of health."""
    cluster: Cluster | None = None
    wave: int = 0
    adopting: bool = False
    """It is no child yet: the plugin has asked to adopt it, and nothing has been written to it."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What the last pass did about one object."""

    api_version: str
    kind: str
    name: str
    namespace: str | None = None
    cluster: Cluster | None = None
    effect: Literal["applied", "unchanged", "waiting", "pruned", "refused"]
    message: str = ""
    """Why it is waiting or was refused."""


@dataclass(frozen=True)
class Action:
    """What a user asked for with `wasmop action`. The host withdraws it once a call returns."""

    name: str
    arguments: Json = field(default_factory=dict)
    _: KW_ONLY
    id: str = ""
    """Differs for each request. After a crash of the host, a call may see the same one again."""
    user: str = ""
    """The Kubernetes user who asks. Whoever may patch the parent can write any name."""


@dataclass(frozen=True)
class Context:
    """One call. A method that reaches outside raises `HostError` when it gets no answer.

    Reads need a `read` grant, and look in the parent's namespace and cluster unless told otherwise.
    Whatever is read, found or not, is watched. Only the SDK makes one; in a test, use `Call`.
    """

    _host: Host
    _config: Json
    children: Sequence[Child]
    """Every child that exists, wherever it is."""
    last_pass: Sequence[Outcome] | None
    """What the last pass did to each object; None in the first call after the host starts."""
    action: Action | None
    """What a user is waiting for."""
    unobserved: str | None
    """Why some children are missing from `children`. The host will then write no object."""
    orphaning: bool = False
    """The parent was deleted with `--cascade=orphan`, so its children are to stay."""
    previewing: bool = False
    """The call is for a diff or for observe mode, so nothing will be written."""
    memo: str | None = None
    """The `memo` of the last call. A restart or a change of plugin forgets it."""

    def config[Config](self, shape: type[Config]) -> Config:
        """The Reconciler's `config`, as a dataclass or a `dict`. Unknown fields are refused."""
        config: Config = decode(shape, self._config, "config", exact=True)
        return config

    def child(self, api_version: str, kind: str, name: str) -> Json | None:
        """The live object of the first child of this kind and name."""
        for live in (child.object for child in self.children):
            if (live["apiVersion"], live["kind"], live["metadata"]["name"]) == (
                api_version,
                kind,
                name,
            ):
                return live
        return None

    def get(
        self,
        api_version: str,
        kind: str,
        name: str,
        *,
        namespace: str | None = None,
        cluster: Cluster | None = None,
        managed_fields: bool = False,
    ) -> Json | None:
        """One object, or None if there is none."""
        return self._host.get(api_version, kind, name, Scope(namespace, cluster, managed_fields))

    def get_if_granted(
        self,
        api_version: str,
        kind: str,
        name: str,
        *,
        namespace: str | None = None,
        cluster: Cluster | None = None,
    ) -> Json | None:
        """As `get`, for an object that the plugin can do without.

        It is `denied` only if no `read` grant covers it, and the host then holds no deletion back.
        """
        return self._host.get(api_version, kind, name, Scope(namespace, cluster, optional=True))

    def list(
        self,
        api_version: str,
        kind: str,
        selector: str = "",
        *,
        namespace: str | None = None,
        cluster: Cluster | None = None,
        managed_fields: bool = False,
    ) -> builtins.list[Json]:
        """The objects that match a label selector such as `app=web`. Namespace `*` means all."""
        scope = Scope(namespace, cluster, managed_fields)
        return self._host.select(api_version, kind, selector, scope)

    def discover(self, *, cluster: Cluster | None = None, partial: bool = False) -> Discovery:
        """The cluster's version and kinds.

        With `partial`, each API whose kinds are unknown is an entry with an empty `kind`, and the
        plugin must itself keep the children that may rest on those.
        """
        return self._host.discover(cluster, partial)

    def compare(self, wanted: Json | Object) -> Comparison:
        """Would applying this change anything? Needs `manage`, and `read` unless it is a child."""
        return self._host.compare(as_object(wanted))

    def pod_log(
        self,
        pod: str,
        *,
        container: str | None = None,
        tail_lines: int | None = None,
        namespace: str | None = None,
        cluster: Cluster | None = None,
    ) -> str:
        """The end of a Pod's log, under a `read` grant for `pods/log`. It is not watched."""
        options = {"container": container, "tailLines": tail_lines, "cluster": cluster}
        return self._host.pod_log(pod, namespace, options)

    def resolve(self, source: Source, revision: str) -> str:
        """Turns a branch, tag, ref or semver range into a commit, chart version or digest.

        When the answer changes, the parent is reconciled.
        """
        return self._host.resolve(source, revision)

    def open(self, source: Source, resolved: str) -> Tree:
        """Opens what `resolve` gave."""
        return self._host.open(source, resolved)

    @property
    def packed(self) -> Tree:
        """The files that are packed with the plugin. They need no grant."""
        return self._host.packed()

    def run_tool(self, name: str, mounts: Mapping[str, Tree | bytes], arguments: Json) -> bytes:
        """Runs one of the Reconciler's `tools` with trees and files at these absolute paths.

        Raises `ToolError` if the tool gives no output.
        """
        return self._host.run_tool(name, mounts, arguments)

    def http(self, request: HttpRequest) -> HttpResponse:
        """Sends a request, which must be safe to repeat. No status raises."""
        return self._host.http(request)

    def log(self, level: Level, message: str, /, **fields: object) -> None:
        """Writes a line to the host's log."""
        self._host.log(level, message, {key: str(value) for key, value in fields.items()})

    def now(self) -> datetime:
        """When the call began, in UTC."""
        return self._host.now()

    def random_bytes(self, count: int) -> bytes:
        """Secure random bytes, at most 1 MiB of them."""
        return self._host.random_bytes(count)

    def random_text(self, length: int) -> str:
        """Secure random letters and digits, such as a password."""
        return "".join(SYMBOLS[byte % len(SYMBOLS)] for byte in self.random_bytes(length))
