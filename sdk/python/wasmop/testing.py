"""Runs a plugin natively, against a made-up world."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from ._admission import Operation, Review, Step, User, Verdict
from ._context import Action, Child, Context, Outcome
from ._fake import FakeHost, FakeTree, Revision, Tool
from ._fake_cluster import Stored, cluster_name
from ._host import Discovery, HttpRequest, HttpResponse
from ._plugin import (
    Description,
    Plugin,
    call_admission,
    call_convert,
    call_finalize,
    call_reconcile,
)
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
    memo: str | None = None
    discovery: Discovery = field(default_factory=lambda: Discovery(""))
    pod_logs: Mapping[str, str] = field(default_factory=dict)
    sources: Sequence[Revision] = ()
    tools: Mapping[str, Tool] = field(default_factory=dict)
    """Functions of the mounts and the arguments, by name."""
    http: Callable[[HttpRequest], HttpResponse] | None = None
    """Stands in for every server."""
    now: datetime = datetime(1970, 1, 1, tzinfo=UTC)
    packed: Mapping[str, str | bytes] = field(default_factory=dict)
    """The packed files, by path."""
    old: Json | None = None
    """Makes the request of `mutate` or `validate` an update. Otherwise it is a creation."""
    deleting: bool = False
    """Makes the request a deletion."""
    user: User = field(default_factory=User)
    dry_run: bool = False

    def describe(self) -> Description:
        """What the plugin says of itself, with this `config` and these packed files."""
        return self.plugin.describe(None, self.config, FakeTree(self.packed))

    def reconcile(self) -> Response[Status]:
        """Calls `reconcile`."""
        return _written(call_reconcile(self.plugin, encode(self.parent), self._context()))

    def finalize(self) -> Finalization[Status]:
        """Calls `finalize`."""
        step = call_finalize(self.plugin, encode(self.parent), self._context())
        return replace(step, response=_written(step.response))

    def mutate(self) -> Verdict:
        """Calls the mutating functions, with the parent as the request's object."""
        return self._admit("mutate")

    def validate(self) -> Verdict:
        """Calls the validating functions, with the parent as the request's object."""
        return self._admit("validate")

    def convert(self, api_version: str) -> Json:
        """Converts the parent to this `apiVersion`."""
        return call_convert(self.plugin, encode(self.parent), api_version, self._context())

    def _admit(self, step: Step) -> Verdict:
        operation: Operation = "DELETE" if self.deleting else "UPDATE" if self.old else "CREATE"
        review = Review(
            operation=operation,
            object=encode(self.parent),
            old=None if self.deleting else encode(self.old),
            user=self.user,
            dry_run=self.dry_run,
        )
        # The cluster does not have the request's object yet.
        stored = self.parent if self.deleting else self.old
        return call_admission(self.plugin, step, review, self._context([stored] if stored else []))

    def _context(self, stored: Sequence[Json] | None = None) -> Context:
        stored = [self.parent] if stored is None else stored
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
                *(Stored(encode(each), cluster_name(None)) for each in stored),
            ],
            discovery=self.discovery,
            pod_logs=self.pod_logs,
            revisions=self.sources,
            packed_files=self.packed,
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
            self.memo,
        )


def _written[Status](response: Response[Status]) -> Response[Status]:
    """Raises for what JSON cannot hold, and leaves the manifests as the host would see them."""
    encode([response.status, response.parent_patch])
    objects = map(as_object, response.objects)
    response.objects = [replace(each, manifest=encode(each.manifest)) for each in objects]
    return response
