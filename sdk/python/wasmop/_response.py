"""What a plugin returns."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Any, Literal, Self

from ._references import Cluster

type Json = dict[str, Any]
"""A JSON object, such as a manifest."""


@dataclass(frozen=True)
class Health:
    """How an object is doing, and why."""

    state: Literal["healthy", "suspended", "progressing", "missing", "degraded", "unknown"]
    message: str = ""


@dataclass(frozen=True)
class Event:
    """A Kubernetes Event on the parent, unless the previous call returned the same."""

    reason: str
    """UpperCamelCase."""
    message: str
    _: KW_ONLY
    warning: bool = False


@dataclass
class Object:
    """An object that the parent should have, and how the host is to treat it."""

    manifest: Json
    """With no namespace it goes to the parent's. To keep, delete or release, it need only name."""
    _: KW_ONLY
    mode: Literal["apply", "create", "keep", "delete", "release"] = "apply"
    cluster: Cluster | None = None
    wave: int = 0
    """Changes wait until all lower waves are applied and healthy. Deletion goes in reverse."""
    adopt: bool = False
    """Take over an object of this name that is nobody's child."""
    replaces: Sequence[str] = ()
    """With `adopt`: the field managers of the tool that is replaced, whose fields become ours."""
    recreate: bool = False
    """Delete it and make it again when an immutable field changes."""
    hold: bool = False
    """Hold it with a finalizer until one call has seen it being deleted."""
    when_dropped: Literal["delete", "leave"] | None = None
    """By default what holds data, such as a claim or a Secret in `create` mode, is left."""
    when_parent_deleted: Literal["delete", "leave"] | None = None
    keep_live: Sequence[str] = ()
    """JSON pointers to fields whose live values stay, once the object exists."""
    remove: Sequence[str] = ()
    """JSON pointers to fields to take off the live object, whoever set them."""
    fingerprint: str | None = None
    """Compared in place of the content, for manifests that differ on every call."""
    propagation: Literal["background", "foreground", "orphan"] | None = None
    """What becomes of its own dependents when the host deletes it."""
    apply_as: Literal["serverSide", "clientSide", "replace"] | None = None
    """Which kubectl command's result an update gives. A server-side apply's by default."""
    patch: bool = False
    """Set only these fields of an object that someone else owns. It is never created or deleted."""
    subresource: Literal["status", "scale"] | None = None
    """With `patch`: what the fields are set through."""
    optional: bool = False
    """Its refusal is reported, and holds up no wave and no pruning."""
    ready_when: str | None = None
    """It is healthy when this CEL expression is true of the live object, `self`."""
    ignore_controller: bool = False
    """With `delete` and `adopt`: delete it even if it has a controller, as most Pods do."""


@dataclass(init=False)
class Response[Status]:
    """What the parent should have. A child that is not in it is pruned."""

    objects: list[Object]
    """Applied in this order within a wave."""
    status: Status | None
    """None leaves the status as it is."""
    health: Health | None
    """A verdict on the parent, in place of the health of its children."""
    events: list[Event]
    requeue_after: timedelta | None
    """When to call again even if nothing changes."""
    parent_patch: Json | None
    """A JSON merge patch of the parent's spec, labels, annotations or finalizers."""
    prune: bool
    """False keeps the children that are not listed."""
    refuse_action: str | None
    """Why the pending action was not taken."""
    memo: str | None
    """Text for the next call, which the host keeps in memory and shows to nobody else."""
    sequential: bool
    """An object is written only if all those before it were."""
    proposal: Json | None
    """What the plugin would do if it were asked, as the interface spells it. Viewers show it."""

    def __init__(
        self,
        objects: Iterable[Json | Object] = (),
        *,
        status: Status | None = None,
        health: Health | None = None,
        events: Iterable[Event] = (),
        requeue_after: timedelta | None = None,
        parent_patch: Json | None = None,
        prune: bool = True,
        refuse_action: str | None = None,
        memo: str | None = None,
        sequential: bool = False,
        proposal: Json | None = None,
    ) -> None:
        """A bare manifest among `objects` is applied with no options."""
        if isinstance(objects, dict):
            raise TypeError("a Response takes a list of objects; put the manifest in [ ]")
        self.objects = [as_object(each) for each in objects]
        self.status = status
        self.health = health
        self.events = list(events)
        self.requeue_after = requeue_after
        self.parent_patch = parent_patch
        self.prune = prune
        self.refuse_action = refuse_action
        self.memo = memo
        self.sequential = sequential
        self.proposal = proposal

    @classmethod
    def waiting(cls, why: str, *, requeue_after: timedelta | None = None) -> Self:
        """Says why the parent must wait, and keeps every child as it is."""
        return cls(health=Health("progressing", why), requeue_after=requeue_after, prune=False)


@dataclass(kw_only=True)
class Finalization[Status]:
    """A step in a parent's deletion. Children that are not listed stay until it is done."""

    done: bool
    """Whether the parent may go once the response is carried out."""
    response: Response[Status] = field(default_factory=Response)


def as_object(wanted: Json | Object) -> Object:
    return wanted if isinstance(wanted, Object) else Object(wanted)
