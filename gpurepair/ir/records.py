"""Walks through nested records of any kind, so that a field which is added to one later is not forgotten."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

_T = TypeVar("_T")
_PLAIN = frozenset((str, int, bool, bytes, type(None)))


def rebuilt(value: _T, change: Callable[[Any], Any]) -> _T:
    """A copy in which each part that `change` gives a replacement for is replaced. It gives None for the others."""

    def copy(item: Any) -> Any:
        if (changed := change(item)) is not None:
            return changed
        if isinstance(item, tuple):
            return type(item)(*map(copy, item)) if hasattr(item, "_fields") else tuple(map(copy, item))
        if isinstance(item, dict):
            return {copy(key): copy(each) for key, each in item.items()}
        if is_dataclass(item) and not isinstance(item, type):
            return replace(item, **{field.name: copy(getattr(item, field.name)) for field in fields(item)})
        return item

    result: _T = copy(value)
    return result


def flattened(value: object, stand_ins: Mapping[type, Callable[[Any], Hashable]] | None = None) -> Hashable:
    """Nested tuples that hold every field, also those that `==` ignores, and that print the same in every process.

    A part whose type is in `stand_ins` is given by that function.
    """
    known = stand_ins or {}

    def flat(item: Any) -> Any:
        if (kind := type(item)) in _PLAIN:
            return item
        if kind in known:
            return known[kind](item)
        if isinstance(item, (str, int)):
            return item
        if isinstance(item, (tuple, list)):
            return (kind.__name__, *map(flat, item))
        if names := getattr(kind, "__dataclass_fields__", None):
            return (kind.__name__, *[flat(getattr(item, name)) for name in names])
        if isinstance(item, Mapping):
            return ("mapping", *map(flat, item.items()))
        return ("set", *sorted(map(flat, item), key=repr)) if isinstance(item, (set, frozenset)) else repr(item)

    whole: Hashable = flat(value)
    return whole
