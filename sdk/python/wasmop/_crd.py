"""The CustomResourceDefinition of a plugin's own kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ._response import Json
from ._shapes import members

TEXT = {"type": "string"}
GENERATION = {"type": "integer", "format": "int64"}
CONDITIONS = {
    "type": "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["type"],
    "items": {
        "type": "object",
        "required": ["type", "status"],
        "properties": {
            **dict.fromkeys(["type", "status", "reason", "message"], TEXT),
            "lastTransitionTime": {"type": "string", "format": "date-time"},
            "observedGeneration": GENERATION,
        },
    },
}


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`, such as `Column("Size", "integer", ".spec.size")`."""

    name: str
    type: Literal["string", "integer", "number", "boolean", "date"]
    json_path: str


@dataclass(frozen=True)
class Scale:
    """Makes `kubectl scale` and autoscalers work. Each is a path such as `.spec.size`."""

    spec_replicas_path: str
    status_replicas_path: str
    label_selector_path: str | None = None


@dataclass(frozen=True, kw_only=True)
class Crd:
    """What a CRD says besides its schema."""

    plural: str | None = None
    """For when the English rules for a regular noun give the wrong one."""
    short_names: Sequence[str] = ()
    cluster_scoped: bool = False
    columns: Sequence[Column] = ()
    scale: Scale | None = None


def served_version(crd: Crd, name: str, schema: Json, host_writes: bool) -> Json:
    columns = list(crd.columns)
    if host_writes:
        columns.append(Column("Status", "string", '.status.conditions[?(@.type=="Ready")].reason'))
    columns.append(Column("Age", "date", ".metadata.creationTimestamp"))
    return {
        "name": name,
        "served": True,
        "storage": True,
        "subresources": {"status": {}} | ({"scale": members(crd.scale)} if crd.scale else {}),
        "additionalPrinterColumns": [members(column) for column in columns],
        "schema": {"openAPIV3Schema": schema},
    }


def manifest(crd: Crd, api_version: str, kind: str, schema: Json, host_writes: bool) -> Json:
    group, _, version = api_version.rpartition("/")
    plural = crd.plural or plural_of(kind)
    names = {"kind": kind, "plural": plural, "singular": kind.lower()}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {**names, "shortNames": list(crd.short_names)},
            "scope": "Cluster" if crd.cluster_scoped else "Namespaced",
            "versions": [served_version(crd, version, schema, host_writes)],
        },
    }


def root_schema(spec: Json, status: Json, host_writes: bool) -> Json:
    # A failure writes a status that has only the host's fields.
    status = {key: value for key, value in status.items() if key != "required"}
    if host_writes:
        hosts = {"observedGeneration": GENERATION, "conditions": CONDITIONS}
        status["properties"] = status.get("properties", {}) | hosts
    required = ["spec"] if "required" in spec else []
    if not required:
        # The defaults of its fields apply only if there is a spec.
        spec = spec | {"default": {}}
    return {"type": "object", "required": required, "properties": {"spec": spec, "status": status}}


def plural_of(kind: str) -> str:
    singular = kind.lower()
    if singular.endswith("y") and not singular[:-1].endswith(tuple("aeiou")):
        return singular[:-1] + "ies"
    return singular + ("es" if singular.endswith(("s", "x", "z", "ch", "sh")) else "s")
