"""Runs a plugin natively, against a made-up world."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from ._context import Action, Child, Context, Outcome
from ._fake import FakeHost, Revision, Tool
from ._fake_cluster import Stored, cluster_name
from ._host import Discovery, HttpRequest, HttpResponse
from ._plugin import Plugin, call_finalize, call_reconcile
from ._response import Finalization, Json, Response, as_object
from ._shapes import encode

__all__ = ["Call", "Revision"]


@dataclass
class Call[Status]:
    """One call of a plugin. Reads are answered as the host answers them, but with no grants.

    What the plugin raises, `Failure` or not, reaches the test.
    """

    plugin: Plugin[Any, Status]
    parent: Json
    """With an `apiVersion` and a `kind`, it can also be read."""
    _: KW_ONLY
    config: Json = field(default_factory=dict)
    children: Sequence[Json | Child] = ()
    """They can also be read, each on its own cluster."""
    readable: Sequence[Json] = ()
    """They are on every cluster."""
    last_pass: Sequence[Outcome] | None = None
    action: Action | None = None
    unobserved: str | None = None
    orphaning: bool = False
    previewing: bool = False
    discovery: Discovery = field(default_factory=lambda: Discovery(""))
    pod_logs: Mapping[str, str] = field(default_factory=dict)
    sources: Sequence[Revision] = ()
    tools: Mapping[str, Tool] = field(default_factory=dict)
    """Functions of the mounts and the arguments, by name."""
    http: Callable[[HttpRequest], HttpResponse] | None = None
    """Stands in for every server."""
    now: datetime = datetime(1970, 1, 1, tzinfo=UTC)

    def reconcile(self) -> Response[Status]:
        """Calls `reconcile`."""
        return _written(call_reconcile(self.plugin, encode(self.parent), self._context()))

    def finalize(self) -> Finalization[Status]:
        """Calls `finalize`."""
        step = call_finalize(self.plugin, encode(self.parent), self._context())
        return replace(step, response=_written(step.response))

    def _context(self) -> Context:
        given = [each if isinstance(each, Child) else Child(each) for each in self.children]
        children = [replace(child, object=encode(child.object)) for child in given]
        own = "name" if self.parent.get("kind") == "Namespace" else "namespace"
        host = FakeHost(
            namespace=self.parent.get("metadata", {}).get(own),
            objects=[
                *(
                    Stored(encode(each.object), cluster_name(each.cluster), each.health)
                    for each in children
                ),
                *(Stored(encode(each)) for each in self.readable),
                Stored(encode(self.parent), cluster_name(None)),
            ],
            discovery=self.discovery,
            pod_logs=self.pod_logs,
            revisions=self.sources,
            tools=self.tools,
            server=self.http,
            time=self.now,
        )
        config = encode(self.config)
        return Context(
            host,
            config,
            children,
            self.last_pass,
            self.action,
            self.unobserved,
            self.orphaning,
            self.previewing,
        )


def _written[Status](response: Response[Status]) -> Response[Status]:
    """Raises for what JSON cannot hold, and leaves the manifests as the host would see them."""
    encode([response.status, response.parent_patch])
    objects = map(as_object, response.objects)
    response.objects = [replace(each, manifest=encode(each.manifest)) for each in objects]
    return response
