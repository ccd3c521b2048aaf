"""The made-up world of a native test."""

import posixpath
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from random import Random
from typing import Any

from ._failure import HostError
from ._host import Comparison, Discovery, Entry, HttpRequest, HttpResponse, Level, Scope, Tree
from ._references import Cluster, Source
from ._response import Json, Object
from ._shapes import encode

type Tool = Callable[[Mapping[str, Tree | bytes], Json], bytes]

TERM = re.compile(r"(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\((.*)\))?")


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
        prefix = f"{_normal(folder)}/".lstrip("/")
        found = {}
        for path in (path.removeprefix(prefix) for path in self.files if path.startswith(prefix)):
            found[path] = Entry(path, "file")
            while path := posixpath.dirname(path):
                found[path] = Entry(path, "directory")
        if prefix and not found:
            raise _missing(folder)
        return [found[path] for path in sorted(found) if recursive or "/" not in path]

    def read(self, path: str) -> bytes:
        content = self.files.get(_normal(path))
        if content is None:
            raise _missing(path)
        return content.encode() if isinstance(content, str) else content


@dataclass(kw_only=True)
class FakeHost:
    namespace: str | None
    objects: list[Json]
    discovery: Discovery
    pod_logs: Mapping[str, str]
    revisions: Sequence[Revision]
    tools: Mapping[str, Tool]
    server: Callable[[HttpRequest], HttpResponse] | None
    time: datetime
    # A fixed sequence, so that tests repeat.
    chance: Random = field(default_factory=lambda: Random(0))

    def get(self, api_version: str, kind: str, name: str, scope: Scope) -> Json | None:
        found = self.select(api_version, kind, "", scope)
        return next((each for each in found if each["metadata"]["name"] == name), None)

    def select(self, api_version: str, kind: str, selector: str, scope: Scope) -> list[Json]:
        wanted = scope.namespace or self.namespace
        found = [
            encode(each)
            for each in self.objects
            if (each["apiVersion"], each["kind"]) == (api_version, kind)
            and (wanted == "*" or each["metadata"].get("namespace") in (None, wanted))
            and _selects(selector, each["metadata"].get("labels", {}))
        ]
        return sorted(found, key=_place)

    def discover(self, on: Cluster | None, partial: bool, /) -> Discovery:
        return self.discovery

    def compare(self, wanted: Object) -> Comparison:
        manifest = encode(wanted.manifest)
        namespace, name = _place(manifest)
        live = self.get(manifest["apiVersion"], manifest["kind"], name, Scope(namespace, None))
        if live is None:
            return Comparison(False, [])
        kept = tuple(f"{pointer}/" for pointer in wanted.keep_live)
        changed = _differences(manifest, live, "")
        return Comparison(True, [each for each in changed if not f"{each}/".startswith(kept)])

    def pod_log(self, pod: str, namespace: str | None, options: Json) -> str:
        if pod not in self.pod_logs:
            raise _missing(f"Pod {pod}")
        lines = self.pod_logs[pod].splitlines(keepends=True)
        return "".join(lines[-(options["tailLines"] or 1000) :])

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

    def run_tool(self, name: str, mounts: Mapping[str, Tree | bytes], arguments: Json) -> bytes:
        if name not in self.tools:
            raise _missing(f"the tool {name}")
        return self.tools[name](mounts, encode(arguments))

    def http(self, request: HttpRequest) -> HttpResponse:
        if self.server is None:
            raise HostError("unavailable", "the test has no HTTP server")
        return self.server(request)

    def log(self, level: Level, message: str, fields: dict[str, str]) -> None:
        print(level, message, *map("=".join, fields.items()), file=sys.stderr)

    def now(self) -> datetime:
        return self.time

    def random_bytes(self, count: int) -> bytes:
        return self.chance.randbytes(count)


def _missing(what: str) -> HostError:
    return HostError("not-found", f"{what} does not exist")


def _normal(path: str) -> str:
    return posixpath.normpath(f"/{path.lstrip('/')}")[1:]


def _place(manifest: Json) -> tuple[str, str]:
    return manifest["metadata"].get("namespace", ""), manifest["metadata"]["name"]


def _selects(selector: str, labels: dict[str, str]) -> bool:
    for term in filter(None, map(str.strip, re.split(r",(?![^(]*\))", selector))):
        if not (parts := TERM.fullmatch(term)):
            raise HostError("invalid", f"the selector's term {term!r} is malformed")
        absent, key, equality, value, membership, listed = parts.groups()
        values = map(str.strip, listed.split(",")) if membership else [value]
        holds = labels.get(key) in values if equality or membership else key in labels
        if holds == bool(absent or equality == "!=" or membership == "notin"):
            return False
    return True


def _differences(wanted: Any, live: Any, pointer: str) -> Iterator[str]:
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            inner = live.get(key) if isinstance(live, dict) else None
            step = key.replace("~", "~0").replace("/", "~1")
            yield from _differences(value, inner, f"{pointer}/{step}")
    elif wanted != live:
        yield pointer
