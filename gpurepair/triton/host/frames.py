"""The user's functions that are running. One that was handed a tensor is a *wrapper*, and others may call it too."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from types import FrameType

import torch

from gpurepair.ir.nodes import NOWHERE, Position

_LIBRARIES = ("torch", "triton", "gpurepair", "_pytest", "pluggy", "contextlib", "unittest")


def users() -> Iterator[FrameType]:
    """The innermost comes first."""
    frame = inspect.currentframe()
    while frame is not None:
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES:
            yield frame
        frame = frame.f_back


def is_autograd_asking() -> bool:
    """Whether the nearest caller that is not of this package is autograd, which checks a gradient's shape."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__name__")).startswith("torch.autograd")


def arguments_of(frame: FrameType) -> dict[str, object]:
    """A tuple, a list or a dictionary counts by its items."""
    names, rest, keywords, values = inspect.getargvalues(frame)
    found: dict[str, object] = {}
    for name in (each for each in (*names, rest, keywords) if each and each in values):
        value = values[name]
        if isinstance(value, tuple | list | dict):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            found.update({f"{name}[{key!r}]": item for key, item in items})
        else:
            found[name] = value
    return found


def wrappers() -> Iterator[FrameType]:
    return (each for each in users() if any(isinstance(value, torch.Tensor) for value in arguments_of(each).values()))


def outermost_wrapper() -> FrameType | None:
    return [None, *wrappers()][-1]


def position() -> Position:
    return next((Position(frame.f_code.co_filename, frame.f_lineno) for frame in users()), NOWHERE)
