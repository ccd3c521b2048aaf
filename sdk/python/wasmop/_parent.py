"""An object of the plugin's own kind."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ._failure import Failure
from ._response import Json
from ._shapes import decode

# Said outright, because checkers differ in what they infer for a frozen dataclass.
Spec_co = TypeVar("Spec_co", covariant=True)
Status_co = TypeVar("Status_co", covariant=True)


@dataclass(frozen=True, kw_only=True)
class Parent(Generic[Spec_co, Status_co]):  # noqa: UP046
    """The object being reconciled."""

    name: str
    namespace: str
    """Empty if it is cluster-scoped."""
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: Spec_co
    """A spec that does not fit this type is a permanent failure that names the field."""
    status: Status_co | None
    """None if there is no status yet, or it does not fit this type."""
    json: Json
    """The whole object."""


def parse_parent(spec_type: Any, status_type: Any, parent: Json) -> Parent[Any, Any]:
    try:
        spec = decode(spec_type, parent.get("spec") or {}, "spec")
    except Failure as failure:
        failure.reason = failure.reason or "InvalidSpec"
        raise
    try:
        status = decode(status_type, parent.get("status"), "status")
    except Failure:
        status = None
    metadata = parent.get("metadata", {})
    return Parent(
        name=metadata.get("name", ""),
        namespace=metadata.get("namespace", ""),
        labels=metadata.get("labels") or {},
        annotations=metadata.get("annotations") or {},
        spec=spec,
        status=status,
        json=parent,
    )
