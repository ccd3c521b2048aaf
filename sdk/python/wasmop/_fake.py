"""The made-up world of a native test."""

import posixpath
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from random import Random

from ._failure import HostError
from ._fake_cluster import FakeCluster
from ._host import Entry, HttpRequest, HttpResponse, Level, Tree
from ._references import Source
from ._response import Json
from ._shapes import encode

type Tool = Callable[[Mapping[str, Tree | bytes], Json], bytes]


@dataclass(frozen=True)
class Revision:
    """Makes `revision` of the source at `url` resolve to `resolved`, which holds these files."""

    url: str
    revision: str
    resolved: str
    files: Mapping[str, str | bytes]


@dataclass(frozen=True)
class FakeTree(Tree):
    files: Mapping[str, str | bytes]

    def entries(self, folder: str = "", *, recursive: bool = False) -> list[Entry]:
        at = self._locate(folder)
        if at in self.files:
            raise HostError("invalid", f"{folder} is not a folder")
        prefix = f"{at}/".lstrip("/")
        found = {}
        for path in (path.removeprefix(prefix) for path in self.files if path.startswith(prefix)):
            found[path] = Entry(path, "file")
            while path := posixpath.dirname(path):
                found[path] = Entry(path, "directory")
        return [found[path] for path in sorted(found) if recursive or "/" not in path]

    def read(self, path: str) -> bytes:
        content = self.files.get(self._locate(path))
        if content is None:
            raise HostError("invalid", f"{path} is not a file")
        return content.encode() if isinstance(content, str) else content

    def _locate(self, path: str) -> str:
        """Follows a path as a file system would."""
        at = ""
        for step in (step for step in path.split("/") if step not in ("", ".")):
            if at in self.files:
                raise _missing(path)
            if step == ".." and not at:
                raise HostError("invalid", f"{path} leaves the source")
            at = posixpath.dirname(at) if step == ".." else posixpath.join(at, step)
            if at and not any(f"{file}/".startswith(f"{at}/") for file in self.files):
                raise _missing(path)
        return at


@dataclass(kw_only=True)
class FakeHost(FakeCluster):
    revisions: Sequence[Revision]
    packed_files: Mapping[str, str | bytes]
    tools: Mapping[str, Tool]
    server: Callable[[HttpRequest], HttpResponse] | None
    time: datetime
    # A fixed sequence, so that tests repeat.
    chance: Random = field(default_factory=lambda: Random(0))

    def resolve(self, source: Source, revision: str) -> str:
        for known in self.revisions:
            if known.url == source.url and revision in (known.revision, known.resolved):
                return known.resolved
        raise _missing(f"{revision} of {source.url}")

    def open(self, source: Source, resolved: str) -> Tree:
        for known in self.revisions:
            if (known.url, known.resolved) == (source.url, resolved):
                return FakeTree(known.files)
        raise _missing(f"{resolved} of {source.url}")

    def packed(self) -> Tree:
        return FakeTree(self.packed_files)

    def run_tool(self, name: str, mounts: Mapping[str, Tree | bytes], arguments: Json) -> bytes:
        if name not in self.tools:
            raise _missing(f"the tool {name}")
        for path in mounts:
            if not path.startswith("/"):
                raise HostError("invalid", f"the mount `{path}` must have an absolute path")
        return self.tools[name](mounts, encode(arguments))

    def http(self, request: HttpRequest) -> HttpResponse:
        if not request.url.lower().startswith(("http://", "https://")):
            raise HostError("invalid", "a URL starts with http:// or https://")
        if self.server is None:
            raise HostError("unavailable", "the test has no HTTP server")
        response = self.server(request)
        headers = {name.lower(): value for name, value in response.headers.items()}
        return replace(response, headers=headers)

    def log(self, level: Level, message: str, fields: dict[str, str]) -> None:
        print(level, message, *map("=".join, fields.items()), file=sys.stderr)

    def now(self) -> datetime:
        return self.time

    def random_bytes(self, count: int) -> bytes:
        return self.chance.randbytes(count)


def _missing(what: str) -> HostError:
    return HostError("not-found", f"{what} does not exist")
