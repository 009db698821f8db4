"""Catches each launch of a Triton kernel in this process, in place of running it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import triton
import triton.testing
from triton.runtime import Autotuner, JITFunction, driver

from gpurepair.errors import CompileError, UnsupportedError
from gpurepair.ir.nodes import Position
from gpurepair.triton.caught import Caught
from gpurepair.triton.host import device, frames, sizes
from gpurepair.triton.host.compiler import ATOMICS_WAIT, LIBRARY, TARGET, Compiler, leaves
from gpurepair.triton.host.tensors import Tensors
from gpurepair.triton.host.variants import Generalisation

_PROPERTIES = {
    "multiprocessor_count": device.PROCESSORS, "max_shared_mem": device.SHARED_BYTES,
    "max_num_regs": device.REGISTERS, "warpSize": 32,
}  # fmt: skip
_DRIVER = SimpleNamespace(
    get_current_target=lambda: TARGET,
    get_current_device=lambda: 0,
    get_current_stream=lambda *_: 0,
    get_active_torch_device=lambda: torch.device("cuda", 0),
    get_device_interface=lambda: torch.cuda,
    utils=SimpleNamespace(get_device_properties=lambda _: _PROPERTIES),
)


class _Compiled:
    """What a launch or a warm-up returns. It may be launched itself."""

    n_regs, n_spills = 32, 0
    metadata = SimpleNamespace(shared=1, num_warps=4)

    def __init__(self, launch: Callable[..., object]) -> None:
        self._launch = launch
        self.asm = dict.fromkeys(("ttir", "ttgir", "llir", "ptx"), "")

    def _init_handles(self) -> None:
        pass

    def __getitem__(self, grid: object) -> Callable[..., object]:
        return partial(self._launch, grid)


def position_of(kernel: Any) -> Position:
    decorators = next(index for index, line in enumerate(kernel.raw_src) if line.lstrip().startswith("def "))
    return Position(kernel.fn.__code__.co_filename, kernel.starting_line_number + decorators)


class _Catcher:
    def __init__(self, on_launch: Callable[[Caught], object], only: str | None) -> None:
        self._on_launch, self._only = on_launch, only
        self._trace, self._compiler = sizes.Trace(), Compiler()
        self._with_neighbours = True
        self.tensors = Tensors(self._trace)

    def launch(self, kernel: Any, *args: Any, grid: Any, warmup: bool = False, **keywords: Any) -> _Compiled:
        options = {name: value for name, value in keywords.items() if name not in kernel.arg_names}
        bound = kernel.signature.bind(*args, **{name: keywords[name] for name in keywords.keys() - options.keys()})
        bound.apply_defaults()
        # Of a kernel that is passed over, it still matters which tensors with known values it overwrites.
        is_wanted = self._only in (None, kernel.__name__)
        has_values = any(torch.is_tensor(each) and self.tensors.has_values(each) for _, each in leaves(bound.arguments))
        if not warmup and (is_wanted or has_values):
            extents = grid(dict(bound.arguments)) if callable(grid) else grid
            extents = [each if isinstance(each, int) else operator.index(each) for each in extents]
            with torch._C.DisableTorchFunction():
                caught = self._caught(kernel, bound.arguments | options, extents)
                if is_wanted:
                    self._on_launch(caught)

        def again(grid: Any, *args: Any, **_: Any) -> object:
            names = [each.name for each in kernel.params if len(args) == len(kernel.params) or not each.is_constexpr]
            return self.launch(kernel, grid=grid, **bound.arguments | options | dict(zip(names, args, strict=False)))

        return _Compiled(again)

    def _caught(self, kernel: Any, arguments: dict[str, Any], grid: list[int]) -> Caught:
        caught = partial(
            Caught, kernel.__name__, position_of(kernel), frames.position(), library=LIBRARY, atomics_wait=ATOMICS_WAIT
        )
        if not all(map(sizes.plain, grid)):
            return caught()
        if kernel.is_gluon():
            return caught(error=UnsupportedError(f"{position_of(kernel)}: a Gluon kernel is not modelled"))
        try:
            generalisation = Generalisation(kernel, arguments, grid, self._trace, self.tensors)
            return generalisation.complete(caught(), self._compiler, self._with_neighbours)
        except CompileError as error:
            return caught(error=CompileError(f"{frames.position()}: {error}"))
        except Exception as error:  # It must not pass for a failure of the script's.
            return caught(error=UnsupportedError(f"{frames.position()}: the launch could not be read: {error!r}"))

    def tune(self, tuner: Any, *args: Any, **keywords: Any) -> object:
        """Any configuration may be the fastest on some GPU."""
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        configs, result = tuner.configs, None
        if tuner.early_config_prune and configs[1:]:
            configs = list(tuner.early_config_prune(configs, tuner.nargs, **keywords))
        before = dict(self._trace.guards)
        for tuner.best_config in configs:
            self._trace.guards = dict(before)
            given = keywords | tuner.best_config.all_kwargs()
            if tuner.best_config.pre_hook:
                tuner.best_config.pre_hook(tuner.nargs | given)
            # An odd size fits no configuration's tiles, so one is enough to try it with.
            with mock.patch.object(self, "_with_neighbours", tuner.best_config is configs[0]):
                result = tuner.fn.run(*args, **given)
        return result


def _time(function: Callable[[], object], *_: object, quantiles: list[float] | None = None, **__: object) -> object:
    function()
    return [1.0] * len(quantiles) if quantiles and quantiles[1:] else 1.0


@contextmanager
def catching(on_launch: Callable[[Caught], object], only: str | None = None) -> Iterator[None]:
    """Meanwhile PyTorch has a GPU whose tensors hold no data. With `only`, kernels of other names are passed over."""
    catcher = _Catcher(on_launch, only)
    patches = [
        (JITFunction, "run", lambda *args, **keywords: catcher.launch(*args, **keywords)),
        (Autotuner, "run", lambda *args, **keywords: catcher.tune(*args, **keywords)),
        (triton.next_power_of_2, "fn", sizes.next_power_of_2),
        (triton.testing, "do_bench", _time),
        (triton.testing, "assert_close", lambda *_, **__: None),
        (driver, "_active", _DRIVER),
    ]
    with ExitStack() as stack:
        for owner, name, value in patches:
            stack.enter_context(mock.patch.object(owner, name, value))
        stack.enter_context(device.no_gpu(catcher.tensors))
        yield
