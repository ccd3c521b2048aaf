"""Values as the bindings want them. The bindings trap on a wrong type, so these raise first."""

import json
from enum import Enum
from typing import Any

from wit_world.exports import reconciler
from wit_world.imports import wasmop_plugin_types as types

from .._references import Cluster, Source
from .._response import Event, Health, Json, Object, as_object
from .._shapes import decode, dumps, members, prepare

prepare(Object, Source)


def text(value: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a str, not {type(value).__name__}")
    if not value.isascii():
        # Raises for a lone surrogate.
        value.encode()
    return value


def optional_text(value: str | None) -> str | None:
    return None if value is None else text(value)


def printable(message: object) -> str:
    return str(message).encode(errors="backslashreplace").decode()


def to_json(value: object) -> str:
    return text(dumps(value))


def optional_json(value: object) -> str | None:
    return None if value is None else to_json(value)


def from_json(value: str) -> Json:
    parsed: Json = json.loads(value or "{}") or {}
    return parsed


def word(case: Enum) -> Any:
    """The name that an enum's case has in the WIT."""
    return case.name.lower().replace("_", "-")


def case[E: Enum](cases: type[E], name: str) -> E:
    for each in cases:
        if word(each) == name:
            return each
    raise ValueError(f"{name!r} is not one of {', '.join(map(word, cases))}")


def options_of(record: object, *others: str) -> str:
    """A dataclass as an `options` field, without the fields that travel by themselves."""
    # False is each option's default, and a host refuses the key of one that is newer than it.
    pairs = members(record).items()
    return to_json({key: value for key, value in pairs if key not in others and value is not False})


def lower_object(given: Json | Object) -> types.Object:
    wanted = as_object(given)
    options = options_of(wanted, "manifest", "mode")
    return types.Object(to_json(wanted.manifest), case(types.Mode, wanted.mode), options)


def lower_events(events: list[Event]) -> list[reconciler.Event]:
    return [
        reconciler.Event(bool(event.warning), text(event.reason), printable(event.message))
        for event in events
    ]


def lower_health(health: Health | None) -> types.Health | None:
    if health is None:
        return None
    return types.Health(case(types.HealthState, health.state), printable(health.message))


def lift_health(health: types.Health | None) -> Health | None:
    return None if health is None else Health(word(health.state), health.message)


def lift_cluster(options: Json) -> Cluster | None:
    return decode(Cluster, options["cluster"], "cluster") if options.get("cluster") else None
