"""Which functions are modelled, and not followed."""

from __future__ import annotations

import re
from functools import lru_cache, partial

from gpurepair.launches.host import runtime, tensors
from gpurepair.launches.host.code import CUT, Entity
from gpurepair.launches.host.effects import input_call, library_call
from gpurepair.launches.host.machine import Model
from gpurepair.launches.host.names import READS_INPUT, effect_of, qualified

_MODELS = [(re.compile(pattern), model) for pattern, model in (runtime.MODELS | tensors.MODELS).items()]
_CLASS_TEMPLATES = ("thrust::mr::allocator", "c10::intrusive_ptr", "c10::ArrayRef")
"""Those that have a method with a model."""


@lru_cache(maxsize=1 << 14)
def _by_name(name: str) -> Model | None:
    found = next((model for pattern, model in _MODELS if pattern.fullmatch(name)), None)
    call = input_call if READS_INPUT.fullmatch(name) else library_call
    return found or ((effect := effect_of(name)) and partial(call, effect=effect)) or None


def model_of(entity: Entity) -> Model | None:
    """A function that has a body is followed if it leads to the user's code, or is a C++ overload of one of C's."""
    name = qualified(entity.symbol)
    if name in _CLASS_TEMPLATES:
        name += f"::{entity.label}" if entity.is_defined else "::equals" * ("6equalsE" in entity.symbol)
    model = _by_name(name)
    if model and entity.is_defined and not re.fullmatch(tensors.BINDINGS, name):
        is_plain = "::" not in name or entity.is_stub
        return None if is_plain or entity.leads_to_user else model
    return model


def is_known(entity: Entity) -> bool:
    """Whether its effect is known without its code."""
    return qualified(entity.symbol) == CUT or model_of(entity) is not None
