"""Defaulting and validating objects before they are stored."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

from ._context import Context
from ._edits import carry_over
from ._failure import Failure
from ._parent import Parent
from ._response import Json
from ._shapes import encode

type Operation = Literal["CREATE", "UPDATE", "DELETE"]
type Step = Literal["mutate", "validate"]
type Parse = Callable[[Json], Parent[Any, Any]]

OPERATIONS = ("CREATE", "UPDATE", "DELETE")


@dataclass(frozen=True)
class User:
    """Who made a request."""

    username: str = ""
    groups: Sequence[str] = ()
    _: KW_ONLY
    uid: str = ""
    extra: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(kw_only=True)
class Review[T]:
    """A request that the API server has not carried out yet."""

    operation: Operation
    object: T
    """As it would be stored, or the one being deleted. One that does not fit is refused."""
    old: T | None
    """In an update, as it is stored now. None if that does not fit, so that it can be mended."""
    user: User
    dry_run: bool
    """Nothing will be stored, whatever the verdict."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """The answer to a review. An exception is no answer: it says that the plugin is broken."""

    refusal: str | None = None
    """Denies the request. Name the field and the remedy."""
    warnings: Sequence[str] = ()
    """Shown to the user either way."""
    object: Json | None = None
    """The whole object, if a mutating function changed it. The SDK fills it in."""


type Admit[T] = Callable[[Review[T], Context], Verdict | None]


@dataclass(frozen=True, kw_only=True)
class Webhook:
    """Functions that see requests, with the objects as dicts. One that returns None allows."""

    kind: tuple[str, str] | None = None
    """An `apiVersion` and a `kind`, under the grant `admit`. The plugin's own by default."""
    operations: Sequence[Operation] = ("CREATE", "UPDATE")
    mutate: Admit[Json] | None = None
    """May change `review.object`."""
    validate: Admit[Json] | None = None
    """Sees the object after every default has been filled in."""

    def __post_init__(self) -> None:
        if not self.operations or not set(self.operations) <= set(OPERATIONS):
            raise ValueError(f"a webhook's operations are some of {', '.join(OPERATIONS)}")


@dataclass(frozen=True, kw_only=True)
class TypedWebhook(Webhook):
    """The plugin's own `mutate` and `validate`, which get a `Parent`."""

    mutate: Admit[Any] | None = None
    validate: Admit[Any] | None = None


def declaration(webhooks: Sequence[Webhook], own: tuple[str, str]) -> Json:
    """The key `admission` of a description."""
    declared: Json = {
        "mutate": any(each.mutate for each in webhooks),
        "validate": any(each.validate for each in webhooks),
        "operations": [
            one for one in OPERATIONS if any(one in each.operations for each in webhooks)
        ],
    }
    if any(each.kind for each in webhooks):
        kinds = dict.fromkeys(each.kind or own for each in webhooks)
        declared["kinds"] = [{"apiVersion": version, "kind": kind} for version, kind in kinds]
    return declared


def answer(
    webhooks: Sequence[Webhook],
    own: tuple[str, str],
    parse: Parse,
    step: Step,
    review: Review[Json],
    context: Context,
) -> Verdict:
    """Runs the webhooks that match, in order, until one refuses."""
    kind = review.object.get("apiVersion"), review.object.get("kind")
    # A Reconciler may map the plugin to any kind, so its own is whichever no webhook names.
    is_own = kind == own or all(each.kind != kind for each in webhooks)
    current = review.object
    warnings: list[str] = []
    for webhook in webhooks:
        function = webhook.mutate if step == "mutate" else webhook.validate
        matches = webhook.kind == kind if webhook.kind else is_own
        if not (function and matches and review.operation in webhook.operations):
            continue
        given: Review[Any] = replace(review, object=encode(current), old=encode(review.old))
        if isinstance(webhook, TypedWebhook):
            try:
                given = _typed(given, parse)
            except Failure as misfit:
                return Verdict(refusal=misfit.message, warnings=warnings)
        before = _editable(given.object)
        verdict = function(given, context)
        if not isinstance(verdict, Verdict | None):
            raise TypeError(f"{step} must return a Verdict or None, not {type(verdict).__name__}")
        if verdict:
            if isinstance(verdict.warnings, str):
                raise TypeError("a Verdict takes a list of warnings; put the text in [ ]")
            warnings += verdict.warnings
            if verdict.refusal is not None:
                return Verdict(refusal=verdict.refusal, warnings=warnings)
        if step == "mutate" and review.operation != "DELETE":
            whole = encode(given.object.json) if isinstance(webhook, TypedWebhook) else current
            current = carry_over(whole, before, _editable(given.object))
    return Verdict(warnings=warnings, object=None if current == review.object else current)


def _typed(review: Review[Json], parse: Parse) -> Review[Any]:
    typed: Review[Any] = replace(review, old=None)
    # `json` is a copy, so that an edit of the spec is not also one of it.
    typed.object = replace(parse(review.object), json=encode(review.object))
    if review.old is not None:
        with suppress(Failure):
            typed.old = parse(review.old)
    return typed


def _editable(given: Parent[Any, Any] | Json) -> Any:
    if not isinstance(given, Parent):
        return encode(given)
    metadata = {"labels": given.labels, "annotations": given.annotations}
    return encode({"metadata": metadata, "spec": given.spec})
