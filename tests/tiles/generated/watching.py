"""Runs a file's generated kernels in Triton's interpreter, at several sizes, and prints those that fault or race.

It must be a process of its own, with TRITON_INTERPRET=1.
"""

import json
import runpy
import sys
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from triton.runtime import interpreter

SHAPES = [(4, 4), (1, 3), (3, 7), (5, 8), (9, 3), (2, 9), (5, 13), (8, 16), (3, 19)]


class DefectError(Exception):
    pass


class Access(NamedTuple):
    kind: str
    program: tuple
    interval: int
    line: int
    element: tuple
    value: int | None


def is_race(earlier, later):
    """As docs/triton.md defines one."""
    kinds = {earlier.kind, later.kind}
    if kinds in ({"load"}, {"atomic"}) or (
        "atomic" not in kinds and earlier.value == later.value and later.kind == "store"
    ):
        return False
    if earlier.program != later.program:
        return True
    is_in_place = later.kind == "store" or later.line < earlier.line
    return earlier.interval == later.interval and (
        "atomic" in kinds or earlier.element != later.element or not is_in_place
    )


class Watch:
    def __init__(self, path):
        self.path, self.interval, self.buffers, self.cells = path, 0, [], defaultdict(list)
        builder, executor = interpreter.InterpreterBuilder, interpreter.GridExecutor
        self._before(builder, "create_masked_load", lambda b, p, mask, *_: self.see("load", b, p, mask, None))
        self._before(builder, "create_masked_store", lambda b, p, v, mask, *_: self.see("store", b, p, mask, v))
        self._before(builder, "create_atomic_rmw", lambda b, op, p, v, mask, *_: self.see("atomic", b, p, mask, v))
        self._before(builder, "create_barrier", lambda b: setattr(self, "interval", self.interval + 1))
        self._before(executor, "_init_args_hst", lambda _, args, __: self.begin(args))

    @staticmethod
    def _before(owner, name, action):
        real = getattr(owner, name)
        setattr(owner, name, lambda *args, **keywords: (action(*args), real(*args, **keywords))[1])

    def begin(self, args):
        self.buffers = [(each.data_ptr(), each.nbytes) for each in args if isinstance(each, torch.Tensor)]
        self.cells = defaultdict(list)

    def see(self, kind, builder, pointers, mask, values):
        frame = sys._getframe()
        while frame.f_code.co_filename != self.path:
            frame = frame.f_back
        shape, addresses = tuple(size for size in pointers.data.shape if size > 1), pointers.data.ravel()
        for index in np.flatnonzero(np.broadcast_to(mask.data, pointers.data.shape)):
            address = int(addresses[index])
            if not any(0 <= address - start < size for start, size in self.buffers):
                raise DefectError("bounds")
            held = int(
                interpreter._interpreter.load(addresses[[index]], np.ones(1, bool), np.zeros(1, "i4"), np.dtype("i4"))[
                    0
                ]
            )
            value = held if values is None else int(values.data.ravel()[index])
            if kind == "store" and value == held and not self.cells[address]:
                continue  # it changes nothing
            access = Access(kind, builder.grid_idx, self.interval, frame.f_lineno, (shape, index), value)
            if any(is_race(earlier, access) for earlier in self.cells[address]):
                raise DefectError("race")
            self.cells[address].append(access)


def defect_of(call):
    for n, m in SHAPES:
        x = torch.arange(10**6, 10**6 + 17 * n * m, 17, dtype=torch.int32).view(n, m)
        try:
            with suppress(AssertionError):  # the wrapper does not take this shape
                call(x, torch.randint(0, 40, (m,), dtype=torch.int32))
        except Exception as error:
            while error.__cause__:
                error = error.__cause__
            if not isinstance(error, DefectError):
                raise
            return f"{error} at {n}x{m}"
    return None


if __name__ == "__main__":
    Watch(sys.argv[1])
    calls = {name[5:]: each for name, each in runpy.run_path(sys.argv[1]).items() if name.startswith("call_")}
    json.dump({name: defect_of(call) for name, call in calls.items()}, sys.stdout)
