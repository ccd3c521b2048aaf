"""From a type hint to a CRD's schema, and between JSON and values of that type."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass
from datetime import datetime
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    TypeAliasType,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from ._failure import Failure
from ._response import Json

ANYTHING = "x-kubernetes-preserve-unknown-fields"
SCALARS: dict[object, tuple[Json, str]] = {
    str: ({"type": "string"}, "a string"),
    bool: ({"type": "boolean"}, "true or false"),
    int: ({"type": "integer", "format": "int64"}, "an integer"),
    float: ({"type": "number"}, "a number"),
}


@dataclass(frozen=True, eq=False)
class Field:
    """Says more of a field, as in `size: Annotated[int, Field("How many.", minimum=0)]`."""

    description: str | None = None
    _: KW_ONLY
    name: str | None = None
    """Its name in JSON, where that is not the attribute's in camelCase."""
    minimum: float | None = None
    maximum: float | None = None
    schema: Json | None = None
    """Further keywords for the API server, such as `pattern` or `x-kubernetes-validations`."""


@dataclass(frozen=True)
class Place:
    """Where a value is in its document, and whether unknown fields are refused there."""

    path: str
    exact: bool

    def at(self, step: str) -> "Place":
        return Place(self.path + step, self.exact)

    def wrong(self, problem: str) -> Failure:
        return Failure(f"{self.path}: {problem}", permanent=True)

    def expect(self, holds: bool, wanted: str) -> None:
        # The value is left out, because it may be a secret.
        if not holds:
            raise self.wrong(f"expected {wanted}")


@dataclass(frozen=True)
class Shape:
    schema: Json
    read: Callable[[Any, Place], Any]
    optional: bool = False


def decode(hint: Any, value: object, root: str, *, exact: bool = False) -> Any:
    """Reads a user's value, or fails permanently with the path of the field that is wrong."""
    return shape_of(hint).read(value, Place(root, exact))


def prepare(*records: Any) -> None:
    """Looks at these dataclasses now, so that the snapshot has the answer and no call pays."""
    for record in records:
        for _, _, hint in _fields(record):
            prepare(*filter(dataclasses.is_dataclass, (hint, *get_args(hint))))


def dumps(value: object) -> str:
    return json.dumps(
        value, default=_plain, ensure_ascii=False, allow_nan=False, separators=(",", ":")
    )


def encode(value: object) -> Any:
    """The value as the host would see it."""
    return json.loads(dumps(value))


def members(value: Any) -> Json:
    """A dataclass's fields by their names in JSON, without those that are None."""
    pairs = ((key, getattr(value, field.name)) for key, field, _ in _fields(value.__class__))
    return {key: member for key, member in pairs if member is not None}


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return members(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, datetime):
        if value.tzinfo is None:
            raise ValueError("a datetime needs a time zone to be written as JSON")
        return value.isoformat().replace("+00:00", "Z")
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


@cache
def _fields(record: Any) -> list[tuple[str, dataclasses.Field[Any], Any]]:
    hints = get_type_hints(record, include_extras=True)
    found = []
    for field in dataclasses.fields(record):
        hint = hints[field.name]
        first, *rest = field.name.split("_")
        key = first + "".join(word[:1].upper() + word[1:] for word in rest)
        found.append((_given_name(hint) or key, field, hint))
    return found


def _given_name(hint: Any) -> str | None:
    if isinstance(hint, Field):
        return hint.name
    if get_origin(hint) not in (Annotated, Union, UnionType):
        return None
    return next(filter(None, map(_given_name, get_args(hint))), None)


@cache
def shape_of(hint: Any, enclosing: frozenset[Any] = frozenset()) -> Shape:
    if hint in enclosing:
        # A CRD's schema cannot refer to itself.
        return Shape({ANYTHING: True}, lambda value, place: shape_of(hint).read(value, place))
    if isinstance(hint, TypeAliasType):
        return shape_of(hint.__value__, enclosing | {hint})
    if dataclasses.is_dataclass(hint):
        return _record(hint, enclosing | {hint})
    if hint is Any:
        return Shape({ANYTHING: True}, lambda value, _: value)
    if hint in SCALARS:
        return _scalar(hint)
    if hint is datetime:
        return Shape({"type": "string", "format": "date-time"}, _read_time)
    if isinstance(hint, type) and issubclass(hint, Enum):
        return _choice([member.value for member in hint], hint)
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        shape = shape_of(arguments[0], enclosing)
        for note in arguments[1:]:
            shape = _annotated(shape, note) if isinstance(note, Field) else shape
        return shape
    if origin is Literal:
        return _choice(list(arguments), lambda value: value)
    if origin in (list, Sequence):
        return _array(shape_of(arguments[0] if arguments else Any, enclosing))
    if origin in (dict, Mapping) and arguments[:1] in ((), (str,)):
        return _mapping(shape_of(arguments[1] if arguments else Any, enclosing))
    if origin in (Union, UnionType):
        choices = set(arguments) - {NoneType}
        if choices == {int, str}:
            return Shape({"x-kubernetes-int-or-string": True}, _read_either, NoneType in arguments)
        if len(choices) == 1:
            return dataclasses.replace(shape_of(choices.pop(), enclosing), optional=True)
    raise TypeError(
        f"{hint} has no form in a CRD; use str, int, float, bool, datetime, Literal, an Enum, "
        "list, dict[str, ...], a dataclass, `int | str` or Any, each with or without `| None`"
    )


def _scalar(kind: type) -> Shape:
    schema, wanted = SCALARS[kind]

    def read(value: Any, place: Place) -> Any:
        place.expect(type(value) is kind or (kind is float and type(value) is int), wanted)
        return kind(value)

    return Shape(schema, read)


def _read_either(value: Any, place: Place) -> Any:
    place.expect(type(value) in (int, str), "an integer or a string")
    return value


def _read_time(value: Any, place: Place) -> datetime:
    try:
        return datetime.fromisoformat(value)
    except (TypeError, ValueError):
        raise place.wrong("expected a time such as 2030-01-31T12:00:00Z") from None


def _choice(values: list[Any], convert: Callable[[Any], Any]) -> Shape:
    if len(set(map(type, values))) != 1 or type(values[0]) not in SCALARS:
        raise TypeError(f"the choices {values} must be all strings or all integers")
    base = _scalar(type(values[0]))

    def read(value: Any, place: Place) -> Any:
        place.expect(base.read(value, place) in values, f"one of {', '.join(map(str, values))}")
        return convert(value)

    return Shape(base.schema | {"enum": values}, read)


def _annotated(shape: Shape, field: Field) -> Shape:
    def read(value: Any, place: Place) -> Any:
        result = shape.read(value, place)
        if type(value) in (int, float):
            low, high = field.minimum, field.maximum
            place.expect(low is None or value >= low, f"at least {low}")
            place.expect(high is None or value <= high, f"at most {high}")
        return result

    said = {"description": field.description, "minimum": field.minimum, "maximum": field.maximum}
    keywords = {key: value for key, value in said.items() if value is not None}
    return Shape(shape.schema | keywords | (field.schema or {}), read, shape.optional)


def _member(shape: Shape, value: Any, place: Place) -> Any:
    return None if value is None and shape.optional else shape.read(value, place)


def _array(item: Shape) -> Shape:
    def read(value: Any, place: Place) -> Any:
        place.expect(isinstance(value, list), "a list")
        return [_member(item, each, place.at(f"[{index}]")) for index, each in enumerate(value)]

    return Shape({"type": "array", "items": item.schema}, read)


def _mapping(item: Shape) -> Shape:
    def read(value: Any, place: Place) -> Any:
        place.expect(isinstance(value, dict), "an object")
        return {key: _member(item, each, place.at(f".{key}")) for key, each in value.items()}

    values = (
        item.schema if item.schema == {ANYTHING: True} else {"additionalProperties": item.schema}
    )
    return Shape({"type": "object"} | values, read)


def _record(record: Any, enclosing: frozenset[Any]) -> Shape:
    parts: dict[str, tuple[str, Shape, bool]] = {}
    properties, required = {}, []
    for key, field, hint in _fields(record):
        shape = shape_of(hint, enclosing)
        default = field.default if field.default_factory is MISSING else field.default_factory()
        parts[key] = field.name, shape, default is not MISSING
        properties[key] = dict(shape.schema)
        if default is not MISSING and default is not None:
            properties[key]["default"] = encode(default)
        elif default is MISSING and not shape.optional:
            required.append(key)

    def read(value: Any, place: Place) -> Any:
        place.expect(isinstance(value, dict), "an object")
        if place.exact and (unknown := sorted(value.keys() - parts.keys())):
            raise place.at(f".{unknown[0]}").wrong(f"unknown field; use {', '.join(parts)}")
        arguments = {}
        for key, (attribute, shape, has_default) in parts.items():
            if value.get(key) is not None:
                arguments[attribute] = shape.read(value[key], place.at(f".{key}"))
            elif key in required:
                raise place.at(f".{key}").wrong("is required")
            elif not has_default:
                arguments[attribute] = None
        return record(**arguments)

    schema = {"type": "object", "properties": properties}
    return Shape({**schema, "required": required} if required else {**schema}, read)
