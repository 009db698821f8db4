"""Where a launch's arrays lie, and what they hold at its start."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gpurepair.errors import UsageError
from gpurepair.ir import nodes
from gpurepair.ir.nodes import I8, I32, PTR, Address, Array, Const, Kernel, Operand, Space, Type, Var
from gpurepair.ir.operands import targets_of
from gpurepair.results import Witness
from gpurepair.simulator import dataflow
from gpurepair.simulator.dataflow import ANYWHERE, NULL
from gpurepair.simulator.fills import RANDOM, ZERO, Pattern, key_of
from gpurepair.simulator.plan import Plan
from gpurepair.simulator.storage import Storage
from gpurepair.simulator.values import Vector, constant, float_bits
from gpurepair.simulator.wave import Wave

Contents = Vector | Pattern

# Each array starts in the middle of a window of addresses. Those of shared arrays all lie below 2^32.
_SHARED_WINDOW, _WINDOW = 22, 48
PEER_SHIFT = 27
"""An address in the shared memory of a cluster's block has one more than its rank from this bit up."""
_HEAP = Array(ANYWHERE, Space.GLOBAL, "memory behind a loaded pointer")


def array_names(kernel: Kernel) -> dict[str, str]:
    """The arrays' names in the IL, by every name that they go by: their own, their parameter's, the source's."""
    names = {array.label: array.name for array in reversed(kernel.arrays)}
    names |= {p.name: p.value.array for p in kernel.parameters if isinstance(p.value, Address)}
    return names | {array.name: array.name for array in kernel.arrays}


class Layout:
    def __init__(self, plan: Plan, launch: Witness, contents: Mapping[str, Contents], room: int) -> None:
        self._plan, self._launch, self._room = plan, launch, room
        kernel = plan.kernel
        self._names = array_names(kernel)
        self.arrays = {array.name: array for array in (*kernel.arrays, _HEAP)}
        self.actual = {name: name for name in (*self.arrays, NULL)}
        """By array, the one that stands for it: the first of its aliases, or `NULL`."""
        for group in launch.aliases:
            self.actual.update({self._name(name): self.actual[self._name(group[0])] for name in group})
        self.actual.update({self._name(name): NULL for name in launch.null_pointers})
        self._contents = {self.actual[self._name(name)]: value for name, value in contents.items()}
        self._sizes = {self.actual[self._name(name)]: size for name, size in launch.array_bytes.items()}
        self.bases = {NULL: 0, ANYWHERE: 0}
        shared = [array.name for array in kernel.arrays if array.space == Space.SHARED]
        others = [array.name for array in kernel.arrays if array.space != Space.SHARED]
        self.bases.update({name: index << _SHARED_WINDOW for index, name in enumerate(shared, 1)})
        self.bases.update({name: index << _WINDOW for index, name in enumerate(others, 1)})
        self.leads = {self.actual[self._name(name)]: lead for name, lead in launch.array_leads.items()}
        self.bases.update({name: self.bases[name] + lead % 256 for name, lead in self.leads.items() if name != NULL})
        self.windows = [NULL, *shared, *others, ANYWHERE]
        self._shared, self._others = len(shared), len(others)

    def _name(self, name: str) -> str:
        if name not in self._names:
            raise UsageError(f"kernel '{self._plan.kernel.name}' has no array '{name}'")
        return self._names[name]

    def fixed_values(self) -> dict[Operand, Vector]:
        """The addresses and the scalar arguments. One that is not given is zero."""
        kernel = self._plan.kernel
        values: dict[Operand, Vector] = {
            Address(array.name): constant(self.bases[self.actual[array.name]], PTR) for array in kernel.arrays
        }
        for parameter in kernel.parameters:
            if isinstance(variable := parameter.value, Var):
                number = self._launch.arguments.get(parameter.name, 0)
                if variable.type.is_float:
                    values[variable] = float_bits(np.array([number], np.float64), variable.type)
                elif number % 1 == 0:
                    values[variable] = constant(int(number), variable.type)
                else:
                    raise UsageError(f"'{parameter.name}' takes an integer, and not {number}")
        return values

    def origins(self, pointer: Operand) -> set[str]:
        if isinstance(pointer, Const):
            return {ANYWHERE if pointer.bits else NULL}
        return {self.actual[name] for name in self._plan.origins[pointer]} or {ANYWHERE}

    def window_of(self, addresses: Vector) -> Vector:
        """Indices into `windows`."""
        near = (addresses + (1 << _SHARED_WINDOW - 1)) >> _SHARED_WINDOW
        far = (addresses + (1 << _WINDOW - 1)) >> _WINDOW
        beyond = np.where((far >= 1) & (far <= self._others), self._shared + far, len(self.windows) - 1)
        return np.where(near <= self._shared, near, beyond)

    @cached_property
    def writable(self) -> set[str]:
        """The arrays that the kernel may write."""
        pointers = map(dataflow.pointer_written, dataflow.statements(self._plan.kernel))
        names = {name for pointer in pointers if pointer is not None for name in self.origins(pointer)}
        return set(self.arrays) if ANYWHERE in names else names

    def element(self, name: str) -> Type:
        """The type to fill an array with. For a struct it is what the kernel loads; integers, if that varies."""
        element = self.arrays[name].element
        if element is None:
            loads = (s for s in dataflow.statements(self._plan.kernel) if isinstance(s, nodes.Load | nodes.Atomic))
            types = {t.type for load in loads if name in self.origins(load.pointer) for t in targets_of(load)}
            element = types.pop() if len(types) == 1 else I32
        return element if element.size in (1, 2, 4, 8) else I8

    def allocate(self, name: str, wave: Wave) -> Storage:
        array, launch = self.arrays[name], self._launch
        given = self._contents.get(name)
        is_zeroed = launch.fill == "zero" or any(self.actual[self._name(each)] == name for each in launch.zeroed)
        pattern = given if isinstance(given, Pattern) else ZERO if is_zeroed else RANDOM
        size = self._sizes.get(name, array.size)
        contents = None
        if isinstance(given, np.ndarray):
            contents = np.ascontiguousarray(given).reshape(-1).view(np.uint8)
            size = array.size or len(contents)
        elif array.initial is not None and given is None:
            contents = np.frombuffer(array.initial, np.uint8)
        presets = {
            offset + index: byte
            for other, cells in launch.cells.items()
            if self.actual[self._name(other)] == name and not array.immutable
            for offset, content in cells.items()
            for index, byte in enumerate(content)
        }
        span = instance_span(array, wave)
        numbers = np.zeros(wave.size // span, np.int64)
        if array.space in (Space.SHARED, Space.PRIVATE):
            numbers = (wave.first + np.arange(0, wave.size, span) % wave.copy_size) // span
        keys = key_of(array.label, launch.seed) + numbers.view(np.uint64)
        return Storage(array, size, self.element(name), pattern, keys, contents, presets, self._room)


def instance_span(array: Array, wave: Wave) -> int:
    """How many lanes in a row share one instance of the array."""
    return {Space.PRIVATE: 1, Space.SHARED: wave.stride}.get(array.space, wave.copy_size)
