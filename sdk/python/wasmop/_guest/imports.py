"""The host's imports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from componentize_py_types import Err, Ok
from wit_world.imports import clock, cluster, log, random, sources, tools
from wit_world.imports import wasmop_plugin_types as types

from .._failure import HostError, ToolError
from .._host import (
    Comparison,
    Discovery,
    Entry,
    HttpRequest,
    HttpResponse,
    Level,
    Scope,
    ServedKind,
    Tree,
)
from .._references import Cluster, Source
from .._response import Json, Object
from . import http
from .values import (
    case,
    from_json,
    lift_health,
    lower_object,
    optional_text,
    options_of,
    printable,
    text,
    to_json,
    word,
)

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MAX_RANDOM_BYTES = 1 << 20


def ask[**P, T](function: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    try:
        return function(*arguments, **keywords)
    except Err as error:
        raise HostError(word(error.value.kind), error.value.message) from None


@dataclass(frozen=True)
class HostTree(Tree):
    handle: str

    def entries(self, folder: str = "", *, recursive: bool = False) -> list[Entry]:
        found = ask(sources.entries, self.handle, text(folder), bool(recursive))
        return [Entry(entry.path, word(entry.kind)) for entry in found]

    def read(self, path: str) -> bytes:
        return ask(sources.read, self.handle, text(path))


class Imports:
    def get(self, api_version: str, kind: str, name: str, scope: Scope) -> Json | None:
        wanted = types.ObjectName(
            _kind(api_version, kind), optional_text(scope.namespace), text(name)
        )
        found = ask(cluster.get, wanted, _read_options(scope))
        return None if found is None else from_json(found)

    def select(self, api_version: str, kind: str, selector: str, scope: Scope) -> list[Json]:
        namespace, options = optional_text(scope.namespace), _read_options(scope)
        found = ask(cluster.list, _kind(api_version, kind), namespace, text(selector), options)
        return [from_json(each) for each in found]

    def discover(self, on: Cluster | None, partial: bool, /) -> Discovery:
        found = ask(cluster.discover, to_json({"cluster": on, "partial": partial}))
        kinds = [
            ServedKind(each.kind.api_version, each.kind.kind, each.plural, each.namespaced)
            for each in found.kinds
        ]
        return Discovery(found.version, kinds)

    def compare(self, wanted: Object) -> Comparison:
        found = ask(cluster.compare, lower_object(wanted))
        return Comparison(found.exists, found.changed, lift_health(found.health))

    def pod_log(self, pod: str, namespace: str | None, options: Json) -> str:
        return ask(cluster.pod_log, optional_text(namespace), text(pod), to_json(options))

    def resolve(self, source: Source, revision: str) -> str:
        return ask(sources.resolve, _source(source), text(revision))

    def open(self, source: Source, resolved: str) -> Tree:
        return HostTree(ask(sources.open, _source(source), text(resolved)))

    def packed(self) -> Tree:
        return HostTree("packed")

    def run_tool(self, name: str, mounts: Mapping[str, Tree | bytes], arguments: Json) -> bytes:
        lowered = [tools.Mount(text(path), _content(each)) for path, each in mounts.items()]
        answer = ask(tools.run, text(name), lowered, to_json(arguments))
        if isinstance(answer, Ok):
            return answer.value
        if isinstance(answer.value, types.ToolError_Failed):
            raise ToolError(answer.value.value)
        needs = answer.value.value
        raise ToolError(f"the tool needs {', '.join(needs)}", needs=needs)

    def http(self, request: HttpRequest) -> HttpResponse:
        return http.send(request)

    def log(self, level: Level, message: str, fields: dict[str, str]) -> None:
        pairs = [(printable(key), printable(value)) for key, value in fields.items()]
        log.write(case(log.Level, level), printable(message), pairs)

    def now(self) -> datetime:
        return EPOCH + timedelta(milliseconds=clock.now_millis())

    def random_bytes(self, count: int) -> bytes:
        if not isinstance(count, int) or not 0 <= count <= MAX_RANDOM_BYTES:
            raise ValueError(f"the count of random bytes must be from 0 to {MAX_RANDOM_BYTES}")
        return random.bytes(count)


def _kind(api_version: str, kind: str) -> types.Kind:
    return types.Kind(text(api_version), text(kind))


def _read_options(scope: Scope) -> str:
    options = {"cluster": scope.cluster, "managedFields": scope.managed_fields}
    return to_json(options | {"optional": True} if scope.optional else options)


def _source(source: Source) -> sources.Source:
    kind = case(sources.SourceKind, source.kind)
    return sources.Source(kind, text(source.url), options_of(source, "kind", "url"))


def _content(content: Tree | bytes) -> tools.Content:
    if isinstance(content, HostTree):
        return tools.Content_Tree(content.handle)
    if isinstance(content, bytes):
        return tools.Content_File(content)
    raise TypeError(f"a mount is bytes or an opened tree, not {type(content).__name__}")
