"""A call against the made-up world."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from wasmop import (
    Context,
    Entry,
    Health,
    HostError,
    HttpRequest,
    Json,
    Object,
    Parent,
    Plugin,
    Response,
    Source,
    Tree,
)
from wasmop._traceback import explain
from wasmop.testing import Call, Revision

PARENT = {"metadata": {"name": "a", "namespace": "own"}}
SOURCE = Source("git", "https://example.com/a.git")
REVISION = Revision(SOURCE.url, "main", "c0ffee", {"a/b/c.txt": "deep", "a/d": b"\xff", "e": ""})


def calling(
    reconcile: Callable[[Parent[Any, Any], Context], Any], status: Any = dict
) -> Plugin[Any, Any]:
    return Plugin("a.io/v1", "A", reconcile, spec=dict, status=status)


def context_of(**world: Any) -> Context:
    seen = []

    def reconcile(_: object, context: Context) -> Response[Any]:
        seen.append(context)
        return Response()

    Call(calling(reconcile), PARENT, **world).reconcile()
    return seen[0]


def config_map(name: str, namespace: str = "own", **labels: str) -> Json:
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def test_reads_look_in_the_parents_namespace_and_see_the_children() -> None:
    child, elsewhere = config_map("child"), config_map("far", "other")
    context = context_of(children=[child], readable=[elsewhere])
    assert context.child("v1", "ConfigMap", "child") == child
    assert context.child("v1", "Secret", "child") is None
    assert context.get("v1", "ConfigMap", "far") is None
    assert context.get("v1", "ConfigMap", "far", namespace="other") == elsewhere
    assert context.list("v1", "ConfigMap", namespace="*") == [elsewhere, child]


def test_a_comparison_points_at_what_would_change_apart_from_what_is_kept_live() -> None:
    context = context_of(readable=[config_map("a") | {"data": {"same": "1"}}])
    wanted = config_map("a") | {"data": {"same": "1", "a/b": "2", "kept": "3"}}
    assert context.compare(Object(wanted, keep_live=["/data/kept"])).changed == ["/data/a~1b"]
    assert not context.compare(config_map("b")).exists


def test_a_source_is_resolved_listed_read_and_shown_to_a_tool() -> None:
    def cat(mounts: Mapping[str, Tree | bytes], arguments: Json) -> bytes:
        tree = mounts["/in"]
        assert isinstance(tree, Tree)
        return tree.read(arguments["path"])

    context = context_of(sources=[REVISION], tools={"cat": cat})
    tree = context.open(SOURCE, context.resolve(SOURCE, "main"))
    assert tree.entries() == [Entry("a", "directory"), Entry("e", "file")]
    assert [each.path for each in tree.entries("./a/", recursive=True)] == ["b", "b/c.txt", "d"]
    assert tree.read("e") == b""
    assert context.run_tool("cat", {"/in": tree}, {"path": "a/b/c.txt"}) == b"deep"


@pytest.mark.parametrize(
    ("ask", "kind"),
    [
        (lambda context: context.resolve(SOURCE, "other"), "not-found"),
        (lambda context: context.open(SOURCE, "c0ffee").read("z"), "not-found"),
        (lambda context: context.open(SOURCE, "c0ffee").entries("z"), "not-found"),
        (lambda context: context.run_tool("helm", {}, {}), "not-found"),
        (lambda context: context.pod_log("a"), "not-found"),
        (lambda context: context.http(HttpRequest("GET", "https://example.com")), "unavailable"),
    ],
)
def test_what_the_world_lacks_is_a_transient_error(
    ask: Callable[[Context], object], kind: str
) -> None:
    with pytest.raises(HostError) as raised:
        ask(context_of(sources=[REVISION]))
    assert (raised.value.kind, raised.value.permanent) == (kind, False)


def test_random_text_repeats_from_test_to_test_but_not_within_one() -> None:
    context = context_of()
    first = context.random_text(24)
    assert first.isalnum() and len(first) == 24
    assert first == context_of().random_text(24) != context.random_text(24)


def test_a_status_that_does_not_fit_is_none() -> None:
    @dataclass
    class Status:
        count: int

    plugin = calling(lambda parent, _: Response(status=parent.status), Status)
    assert Call(plugin, {"status": {"count": 1}}).reconcile().status == Status(1)
    assert Call(plugin, {"status": {"conditions": []}}).reconcile().status is None


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda: None, "reconcile must return a Response, not NoneType"),
        (lambda: Response(config_map("a")), "takes a list of objects"),  # type: ignore[arg-type]
        (lambda: Response([{"data": {1}}]), "type set cannot be written as JSON"),
        (lambda: Response(status={"a": float("nan")}), "not JSON compliant"),
    ],
)
def test_a_result_that_the_host_could_not_take_raises(
    result: Callable[[], object], message: str
) -> None:
    with pytest.raises((TypeError, ValueError), match=message):
        Call(calling(lambda *_: result()), PARENT).reconcile()


def test_an_exception_in_a_library_is_put_at_the_authors_line() -> None:
    with pytest.raises(HostError) as raised:
        context_of().pod_log("a")
    line = raised.traceback[0].lineno + 1
    explained = explain(raised.value, f"{Path(__file__).parent}/")
    assert explained == f"test_calls.py:{line}: HostError: Pod a does not exist"


def test_waiting_gives_its_reason_and_prunes_nothing() -> None:
    response = Call(calling(lambda *_: Response.waiting("no key yet")), PARENT).reconcile()
    assert response.health == Health("progressing", "no key yet")
    assert (response.objects, response.prune) == ([], False)
