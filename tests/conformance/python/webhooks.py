"""Admission and a second version, which the description has only if the config asks."""

import json
from contextlib import suppress
from dataclasses import dataclass

from wasmop import (
    Context,
    Conversion,
    Description,
    Failure,
    HostError,
    Json,
    Review,
    Verdict,
    Version,
    Webhook,
)

from hello import Config
from probes import Probed, Spec


@dataclass
class OldSpec:
    replicas: int
    text: str | None


def to_own(old: OldSpec) -> Spec:
    absent = dict.fromkeys(["image", "node_port", "probe", "padding", "url", "big"])
    return Spec(size=old.replicas, text=old.text, **absent)


def mutate(review: Review[Probed], context: Context) -> None:
    review.object.spec.text = review.object.spec.text or "Grüße"


def validate(review: Review[Probed], context: Context) -> Verdict:
    if "broken" in review.object.annotations:
        raise Failure("the validator is broken")
    old = review.old and review.old.spec.size
    seen = json.dumps(
        [review.operation, review.user.username, review.dry_run, old], separators=(",", ":")
    )
    refusal = "spec.size is over 10" if review.object.spec.size > 10 else None
    return Verdict(refusal=refusal, warnings=[seen])


def guard(review: Review[Json], context: Context) -> Verdict:
    return Verdict(refusal=review.object["metadata"].get("annotations", {}).get("keep"))


def label(review: Review[Json], context: Context) -> None:
    if labels := context.get("v1", "ConfigMap", "labels"):
        review.object["metadata"]["labels"] = labels["data"]


def amend(description: Description, config: Config) -> None:
    with suppress(HostError):
        description.options["tools"] = [description.packed.read("tool").decode()]
        description.warnings.append("a tool is packed")
    if not config.webhooks:
        del description.options["admission"], description.options["converts"]
        del description.permissions["admit"], description.permissions["patch"]
        del description.crds[0]["spec"]["versions"][1:]


OTHERS = [
    Webhook(validate=guard, operations=["DELETE"]),
    Webhook(kind=("v1", "ServiceAccount"), mutate=label),
]
V1ALPHA1 = Version(
    "v1alpha1",
    spec=Conversion(OldSpec, to_own, lambda own: OldSpec(own.size, own.text)),
    deprecated="use v1",
)
