"""Building and reading Kubernetes objects."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

type Json = dict[str, Any]


def unique(prefix: str) -> str:
    """A DNS label that no other test uses."""
    return f"{prefix}-{secrets.token_hex(4)}"


def load(path: Path) -> list[Json]:
    """The documents of a YAML file."""
    return [document for document in yaml.safe_load_all(path.read_text()) if document]


def manifest(
    api_version: str, kind: str, name: str, namespace: str | None = None, **fields: Any
) -> Json:
    """An object. `metadata` among the fields is added to its name and namespace."""
    metadata = {"name": name, **fields.pop("metadata", {})}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def rule(group: str, *resources: str, **fields: Any) -> Json:
    """A rule of a Reconciler's permissions or, with `verbs`, of a Role."""
    return {"apiGroups": [group], "resources": list(resources), **fields}


def reconciler(
    name: str,
    api_version: str,
    kind: str,
    source: str | Path,
    namespaces: Sequence[str] = (),
    **spec: Any,
) -> Json:
    """A Reconciler that maps a kind to the plugin at `source`."""
    served: Json = {"apiVersion": api_version, "kind": kind}
    if namespaces:
        served["namespaces"] = list(namespaces)
    spec = {"for": served, "plugin": {"source": str(source)}, **spec}
    return manifest("wasmop.dev/v1alpha1", "Reconciler", name, spec=spec)


def dig(value: Any, *path: str | int) -> Any:
    """The value at `path`, or None where the path ends early."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def condition(subject: Json | None, type: str = "Ready") -> Json:
    """The status condition of that type, or an empty dict."""
    conditions: list[Json] = dig(subject, "status", "conditions") or []
    return next((each for each in conditions if each["type"] == type), {})
