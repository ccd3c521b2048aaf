"""Further versions of a plugin's own kind."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ._crd import Column, Crd, Scale, root_schema, served_version
from ._failure import Failure
from ._response import Json
from ._shapes import decode, encode, shape_of

EMPTY = {"array": [], "string": "", "boolean": False}
HOSTS_FIELDS = ("conditions", "observedGeneration")


@dataclass(frozen=True)
class Conversion[Other, Own]:
    """A spec or a status as another version has it, and the ways to and from the plugin's own.

    A required field that is missing arrives empty or zero, because a server-side apply converts
    parts of objects. The functions should not raise: what cannot be converted cannot be read.
    """

    shape: type[Other]
    to_own: Callable[[Other], Own]
    from_own: Callable[[Own], Other]

    def __post_init__(self) -> None:
        shape: Any = self.shape
        shape_of(shape)


@dataclass(frozen=True)
class Version:
    """Another version of the plugin's kind, such as `v1alpha1`. Only conversions see it."""

    name: str
    _: KW_ONLY
    spec: Conversion[Any, Any] | None = None
    """None if it is the plugin's own."""
    status: Conversion[Any, Any] | None = None
    """`conditions` and `observedGeneration` are carried over."""
    columns: Sequence[Column] = ()
    scale: Scale | None = None
    stored: bool = False
    """Objects are stored in this version, in place of the plugin's own."""
    deprecated: str | None = None
    """A warning for whoever uses it."""


def _parts(version: Version | None) -> dict[str, Conversion[Any, Any]]:
    parts = {"spec": version.spec, "status": version.status} if version else {}
    return {key: part for key, part in parts.items() if part}


def add_version(
    served: list[Json], version: Version, own: Mapping[str, Any], host_writes: bool
) -> None:
    """Adds it to a CRD's `versions`. `own` has the plugin's types of spec and status."""
    if any(each["name"] == version.name for each in served):
        raise Failure(
            f"the version {version.name} is declared twice: the Reconciler's `for` must name the "
            "version that the plugin reconciles, not one that it converts",
            permanent=True,
        )
    shapes: Json = dict(own) | {key: part.shape for key, part in _parts(version).items()}
    spec, status = (shape_of(shapes[key]).schema for key in ("spec", "status"))
    crd = Crd(columns=version.columns, scale=version.scale)
    entry = served_version(crd, version.name, root_schema(spec, status, host_writes), host_writes)
    entry["storage"] = version.stored
    if version.deprecated:
        entry |= {"deprecated": True, "deprecationWarning": version.deprecated}
    if version.stored:
        for other in served:
            other["storage"] = False
    served.append(encode(entry))


def convert(
    versions: Sequence[Version], own: Mapping[str, Any], given: Json, api_version: str
) -> Json:
    """A Reconciler may map the plugin to any version, so its own is whichever is not listed."""
    if given["apiVersion"] == api_version:
        return given
    named = {version.name: version for version in versions}
    source, target = (
        named.get(each.rpartition("/")[2]) for each in (given["apiVersion"], api_version)
    )
    up = [(key, part.shape, part.to_own) for key, part in _parts(source).items()]
    down = [(key, own[key], part.from_own) for key, part in _parts(target).items()]
    result = given | {"apiVersion": api_version}
    for key, shape, function in up + down:
        if (value := result.get(key)) is None:
            continue
        converted = encode(function(decode(shape, _completed(value, shape_of(shape).schema), key)))
        if not isinstance(converted, dict):
            raise TypeError(f"a conversion must return the converted {key}")
        kept = {name: each for name, each in given[key].items() if name in HOSTS_FIELDS}
        result[key] = kept | converted if key == "status" else converted
    return result


def _completed(value: Any, schema: Json) -> Any:
    """`value` with the least that `schema` allows in each required field that it lacks."""
    if isinstance(value, dict):
        properties, others = schema.get("properties", {}), schema.get("additionalProperties", {})
        fields = {key: _completed(each, properties.get(key, others)) for key, each in value.items()}
        missing = (key for key in schema.get("required", []) if value.get(key) is None)
        return fields | {key: _least(properties[key]) for key in missing}
    if isinstance(value, list):
        return [_completed(item, schema.get("items", {})) for item in value]
    return value


def _least(schema: Json) -> Any:
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("format") == "date-time":
        return "1970-01-01T00:00:00Z"
    if schema.get("type") == "object":
        return _completed({}, schema)
    return EMPTY.get(schema.get("type", ""), schema.get("minimum", 0))
