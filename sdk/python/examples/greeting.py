"""A kind with a default, a check and a second version."""

from dataclasses import dataclass

from wasmop import Context, Conversion, Json, Parent, Plugin, Response, Review, Verdict, Version


@dataclass
class Spec:
    first: str
    last: str | None = None
    language: str | None = None


@dataclass
class OldSpec:
    name: str


def reconcile(greeting: Parent[Spec, Json], context: Context) -> Response[Json]:
    return Response(status={"message": f"Hello, {from_own(greeting.spec).name}"})


def set_defaults(review: Review[Parent[Spec, Json]], context: Context) -> None:
    review.object.spec.language = review.object.spec.language or "en"


def validate(review: Review[Parent[Spec, Json]], context: Context) -> Verdict | None:
    return None if review.object.spec.first else Verdict(refusal="spec.first is empty")


def to_own(old: OldSpec) -> Spec:
    first, _, last = old.name.partition(" ")
    return Spec(first, last or None)


def from_own(spec: Spec) -> OldSpec:
    return OldSpec(" ".join(filter(None, [spec.first, spec.last])))


plugin = Plugin(
    "example.com/v1",
    "Greeting",
    reconcile,
    spec=Spec,
    status=dict,
    mutate=set_defaults,
    validate=validate,
    versions=[Version("v1alpha1", spec=Conversion(OldSpec, to_own, from_own))],
)
