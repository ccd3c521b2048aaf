"""Carries what a function did to a typed object over to the JSON that it was read from."""

from collections.abc import Callable
from typing import Any


def carry_over(original: Any, before: Any, after: Any) -> Any:
    """`original` with the changes from `before` to `after`, which are what a type kept of it."""
    values = original, before, after
    if all(isinstance(value, dict) for value in values):
        result = dict(original)
        for key in before | after:
            if before.get(key) == after.get(key):
                continue
            if after.get(key) is None:
                result.pop(key, None)
            else:
                result[key] = carry_over(original.get(key), before.get(key), after[key])
        return result
    if all(isinstance(value, list) for value in values) and len(original) == len(before):
        return [
            item if index is None else carry_over(original[index], before[index], item)
            for item, index in zip(after, _origins(before, after), strict=True)
        ]
    return after


def _origins(before: list[Any], after: list[Any]) -> list[int | None]:
    """For each item of `after`, the item that it was. One of another name is a new item."""
    tests: list[Callable[[Any, Any], bool]] = [
        lambda old, new: old == new,
        lambda old, new: _name(old) is not None and _name(old) == _name(new),
        lambda old, new: _name(old) is None and _overlap(old, new),
        lambda old, _: _name(old) is None and len(before) == len(after),
    ]
    origins: list[int | None] = [None] * len(after)
    free = list(range(len(before)))
    for is_same in tests:
        for place, new in enumerate(after):
            if origins[place] is not None:
                continue
            found = next((index for index in free if is_same(before[index], new)), None)
            if found is not None:
                origins[place] = found
                free.remove(found)
    return origins


def _name(item: Any) -> Any:
    return item.get("name") if isinstance(item, dict) else None


def _overlap(old: Any, new: Any) -> bool:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return False
    return any(value is not None and new.get(key) == value for key, value in old.items())
