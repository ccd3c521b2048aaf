"""What a plugin can ask of the host, and the answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Literal, Protocol

from ._references import Cluster, Source
from ._response import Health, Json, Object

type Level = Literal["debug", "info", "warn", "error"]


@dataclass(frozen=True)
class Comparison:
    """What applying an object would do."""

    exists: bool
    changed: list[str]
    """JSON pointers to the fields that would change."""
    health: Health | None = None


@dataclass(frozen=True)
class ServedKind:
    """A kind that a cluster serves."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool


@dataclass(frozen=True)
class Discovery:
    """What a cluster is and serves."""

    version: str
    kinds: Sequence[ServedKind] = ()


@dataclass(frozen=True)
class Entry:
    """A file or folder, by its path from the folder that was listed."""

    path: str
    kind: Literal["file", "directory", "outside-link", "broken-link", "submodule"]


class Tree(ABC):
    """An opened commit, chart or artifact, or the packed files. Only the SDK implements it."""

    @abstractmethod
    def entries(self, folder: str = "", *, recursive: bool = False) -> list[Entry]:
        """What a folder holds, sorted by path."""

    @abstractmethod
    def read(self, path: str) -> bytes:
        """A file's content."""


@dataclass(frozen=True)
class HttpRequest:
    """A request to a URL of the Reconciler's `http` grant."""

    method: str
    url: str
    _: KW_ONLY
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True)
class HttpResponse:
    """A whole response, after redirects."""

    status: int
    _: KW_ONLY
    headers: Mapping[str, str] = field(default_factory=dict)
    """By lower-case name. Repeated ones are joined with commas."""
    body: bytes = b""


@dataclass(frozen=True)
class Scope:
    """Where a read looks."""

    namespace: str | None
    cluster: Cluster | None
    managed_fields: bool = False
    optional: bool = False


class Host(Protocol):
    """The imports: the real ones in the sandbox, and made-up ones in a test."""

    def get(self, api_version: str, kind: str, name: str, scope: Scope) -> Json | None: ...
    def select(self, api_version: str, kind: str, selector: str, scope: Scope) -> list[Json]: ...
    def discover(self, on: Cluster | None, partial: bool, /) -> Discovery: ...
    def compare(self, wanted: Object) -> Comparison: ...
    def pod_log(self, pod: str, namespace: str | None, options: Json) -> str: ...
    def resolve(self, source: Source, revision: str) -> str: ...
    def open(self, source: Source, resolved: str) -> Tree: ...
    def packed(self) -> Tree: ...
    def run_tool(self, name: str, mounts: Mapping[str, Tree | bytes], arguments: Json) -> bytes: ...
    def http(self, request: HttpRequest) -> HttpResponse: ...
    def log(self, level: Level, message: str, fields: dict[str, str]) -> None: ...
    def now(self) -> datetime: ...
    def random_bytes(self, count: int) -> bytes: ...
