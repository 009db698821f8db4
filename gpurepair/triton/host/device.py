"""A GPU that is not there. Its tensors are PyTorch's `meta` tensors, which have a shape and no data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from math import prod
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from torch._library.custom_ops import OPDEFS
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils._pytree import tree_leaves, tree_map_only

from gpurepair.triton.host import frames
from gpurepair.triton.host.sizes import Size, Truth, plain
from gpurepair.triton.host.tensors import Tensors

CAPABILITY = (8, 9)
"""The last at which Triton turns tensor descriptors into plain loads and stores."""
PROCESSORS, SHARED_BYTES, REGISTERS = 128, 101_376, 65_536

_LARGEST_WITH_VALUES = 1 << 14
_READS = (
    "item", "tolist", "numpy", "cpu", "__bool__", "__int__", "__float__", "__index__", "__array__", "__format__",
)  # fmt: skip
_COMPARISONS = ("allclose", "equal")
_GPU = torch.device("cuda", 0)


def _is_gpu(value: object) -> bool:
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


def _plain(value: Any) -> Any:
    """PyTorch's own tests of a size are no guards of the wrapper's."""
    if isinstance(value, Size):
        return bool(value) if isinstance(value, Truth) else plain(value)
    return type(value)(map(_plain, value)) if type(value) in (tuple, list, torch.Size) else value


def _moved(name: str, args: Sequence[Any], keywords: dict[str, Any], device: str) -> tuple[list[Any], dict[str, Any]]:
    """The arguments, with another device in place of the GPU."""
    given = keywords.get("device")
    keywords = {**keywords, "device": device} if _is_gpu(given) or type(given) is int else keywords
    args = [device if name == "to" and (_is_gpu(each) or type(each) is int) else _plain(each) for each in args]
    return args, {key: _plain(value) for key, value in keywords.items() if key != "pin_memory"}


def _custom_op(function: Any) -> Any:
    """Its definition, if it was made by `torch.library.custom_op` or `triton_op`."""
    if isinstance(function, torch._ops.OpOverloadPacket):
        return OPDEFS.get(function._qualified_op_name)
    return OPDEFS.get(function.name()) if isinstance(function, torch._ops.OpOverload) else None


class NoGpu(TorchFunctionMode):  # type: ignore[misc]
    """Small tensors of integers keep their values on the side, since wrappers read lengths from them."""

    def __init__(self, tensors: Tensors) -> None:
        super().__init__()
        self._tensors, self._values = tensors, tensors.values

    def __torch_function__(self, function: Any, types: Any, args: Any = (), keywords: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        name = getattr(function.__self__, "__name__", "") if name == "__get__" else name
        args, keywords = list(args), dict(keywords or {})
        if args and isinstance(tensor := args[0], torch.Tensor) and tensor.is_meta:
            if (answer := self._answer(name, tensor, [*args[1:], *keywords.values()])) is not None:
                return answer
            if name in _READS or (name == "to" and "cpu" in map(str, (*args[1:], *keywords.values()))):
                return self._on_cpu(name, function, args, keywords)
        if name in _COMPARISONS and any(isinstance(each, torch.Tensor) and each.is_meta for each in args):
            return True  # so that a test goes on to its next launch
        if (op := _custom_op(function)) and (body := op._backend_fns.get("cuda", op._backend_fns.get(None))):
            # For tensors with no data PyTorch calls the operator's stand-in, which launches nothing.
            with mock.patch.object(op, "_abstract_fn", lambda *_, **__: self.within(body, *args, **keywords)):
                return function(*args, **keywords)
        if name == "cuda":
            name, function, args, keywords = "to", torch.Tensor.to, [args[0], "cuda"], {}
        result = self._run(name, function, args, keywords)
        self._tensors.follow(name, function, args, keywords, result)
        return result

    def within(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        """PyTorch leaves a mode for as long as an operation lasts, even a custom one or a whole backward pass."""
        with nullcontext() if self in _get_current_function_mode_stack() else self:
            return function(*args, **keywords)

    def _answer(self, name: str, tensor: Any, rest: list[Any]) -> object:
        """For a question about the tensor itself."""
        if name in ("device", "is_cuda", "is_meta", "get_device"):
            return {"device": _GPU, "is_cuda": True, "is_meta": False, "get_device": 0}[name]
        if name == "is_contiguous" and not rest:
            return self._tensors.is_contiguous(tensor)
        if name not in ("shape", "size", "stride", "numel", "nelement", "storage_offset", "__len__"):
            return None
        if frames.is_autograd_asking():
            return None
        layout = self._tensors.layout(tensor)
        if name == "__len__":
            return int(layout.shape[0]) if layout.shape else None  # `len` keeps only the number
        if name in ("numel", "nelement", "storage_offset"):
            return layout.offset if name == "storage_offset" else prod(layout.shape)
        numbers = layout.strides if name == "stride" else torch.Size(layout.shape)
        return numbers[rest[0]] if rest and rest[0] is not None else numbers

    def _run(self, name: str, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
        on_meta, meta_keywords = _moved(name, args, keywords, "meta")
        operands = [each for each in tree_leaves((args, keywords)) if isinstance(each, torch.Tensor) and each.is_meta]
        try:
            result = function(*on_meta, **meta_keywords)
        except (NotImplementedError, RuntimeError) as error:
            if not operands or name in ("backward", "grad"):
                raise
            try:  # its shape depends on data, or it mixes devices
                values = self._on_cpu(name, function, args, keywords)
            except Exception:
                raise error from None
            return self._with_values(tree_map_only(torch.Tensor, lambda each: each.to("meta"), values), values)
        made = [each for each in tree_leaves(args[0] if name == "__setitem__" else result) if torch.is_tensor(each)]
        is_small = all(e.is_meta and not e.is_floating_point() and e.numel() <= _LARGEST_WITH_VALUES for e in made)
        if made and is_small and "empty" not in name and all(each in self._values for each in operands):
            with suppress(Exception):
                return self._with_values(result, self._on_cpu(name, function, args, keywords))
        for each in made if name == "__setitem__" or (name.endswith("_") and not name.endswith("__")) else ():
            self._tensors.forget_values(each)  # it now holds data that is not known
        return result

    def _on_cpu(self, name: str, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
        def values_of(tensor: Any) -> Any:
            if not tensor.is_meta or tensor in self._values:
                return self._values.get(tensor, tensor)
            return torch.zeros((), dtype=tensor.dtype).expand(tensor.shape)

        args, keywords = tree_map_only(torch.Tensor, values_of, _moved(name, args, keywords, "cpu"))
        return function(*args, **keywords)

    def _with_values(self, result: Any, values: Any) -> Any:
        for tensor, known in zip(tree_leaves(result), tree_leaves(values), strict=True):
            if isinstance(tensor, torch.Tensor) and not tensor.is_floating_point():
                self._values[tensor] = known
        return result


class _Idle(nullcontext[None]):
    """A device's guard, a stream or an event."""

    cuda_stream = 0

    def __init__(self, *args: object, **keywords: object) -> None:
        super().__init__()

    def _nothing(self, *args: object) -> None:
        pass

    synchronize = record = wait = wait_stream = wait_event = _nothing

    def elapsed_time(self, other: object) -> float:
        return 1.0


@contextmanager
def no_gpu(tensors: Tensors) -> Iterator[None]:
    mode, node = NoGpu(tensors), torch.autograd.function.BackwardCFunction
    properties = SimpleNamespace(
        name="NVIDIA GPU", major=CAPABILITY[0], minor=CAPABILITY[1], multi_processor_count=PROCESSORS, warp_size=32,
        total_memory=80 << 30, max_threads_per_multi_processor=1536, regs_per_multiprocessor=REGISTERS,
        shared_memory_per_block_optin=SHARED_BYTES, shared_memory_per_multiprocessor=SHARED_BYTES,
    )  # fmt: skip
    answers = {
        "is_available": True, "is_bf16_supported": True, "is_current_stream_capturing": False, "device_count": 1,
        "current_device": 0, "get_device_name": properties.name, "get_device_capability": CAPABILITY,
        "get_device_properties": properties, "current_stream": _Idle(), "memory_allocated": 0,
        "max_memory_allocated": 0,
        **dict.fromkeys(("set_device", "synchronize", "empty_cache", "init", "reset_peak_memory_stats")),
    }  # fmt: skip

    def in_mode(backward: Any) -> Any:
        return lambda *args: mode.within(backward, *args)

    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch.object(torch.cuda, name, lambda *_, answer=answer, **__: answer))
        for name in ("device", "device_of", "_DeviceGuard", "stream", "Stream", "Event"):
            stack.enter_context(mock.patch.object(torch.cuda, name, type(name, (_Idle,), {})))
        for name in [each for each in vars(node) if each.startswith("apply")]:
            stack.enter_context(mock.patch.object(node, name, in_mode(getattr(node, name))))
        stack.enter_context(mock.patch.object(torch.testing, "assert_close", lambda *_, **__: None))
        stack.enter_context(mode)
        yield
