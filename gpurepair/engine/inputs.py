"""The unknowns of a launch: its sizes, a thread's place in it, and the kernel's arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from math import prod

from gpurepair.errors import UsageError
from gpurepair.ir.launch import Expression, Launch, Origin, names_in
from gpurepair.ir.nodes import PTR, Address, Array, Kernel, Space, Var
from gpurepair.ir.operations import AXES
from gpurepair.symbolic import logic
from gpurepair.symbolic.bits import bitwise, power_of_two
from gpurepair.symbolic.division import div, machine_range, mod, quot, rem, wrap
from gpurepair.symbolic.logic import FALSE, all_of, as_number, eq, le, lt, ne
from gpurepair.symbolic.narrowing import definitions, multiples_in, narrower_variables, with_constants_applied
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ZERO, Op, Symbol, Term, const, parts, subterms, variable

_CUDA_BLOCK, _CUDA_GRID = (1024, 1024, 64), (2**31 - 1, 65535, 65535)
_OPENCL_BLOCK, _OPENCL_GRID = (8192,) * 3, (2**31 - 1,) * 3
_ADDRESS_SPACE = (1 << 63) - 1  # the upper half is the operating system's
_LOWEST_VARIABLE = 1 << 40  # no offset takes a variable's address down to null
_SHARED_WINDOW = 1 << 24
_INDICES = {f"{name}.{axis}" for name in ("threadIdx", "blockIdx") for axis in AXES}

_BINARY: dict[str, Callable[[Term, Term], Term]] = {
    "+": Term.__add__, "-": Term.__sub__, "*": Term.__mul__, "/": quot, "%": rem,
    "<<": lambda a, b: a * power_of_two(b, 63),
    ">>": lambda a, b: logic.map_table(power_of_two(b, 63), lambda power: div(a, power.value)),
    "&": lambda a, b: _bitwise(Op.AND, a, b), "|": lambda a, b: _bitwise(Op.OR, a, b),
    "^": lambda a, b: _bitwise(Op.XOR, a, b),
    "<": lt, "<=": le, ">": lambda a, b: lt(b, a), ">=": logic.ge, "==": eq, "!=": ne,
    "div": lambda a, b: div(a, b.value), "mod": lambda a, b: mod(a, b.value),
    "min": logic.minimum, "max": logic.maximum,
}  # fmt: skip


def _bitwise(op: Op, left: Term, right: Term) -> Term:
    bits = max(abs(end).bit_length() for term in (left, right) for end in (term.lo, term.hi)) + 1
    return wrap(bitwise(op, left, right, bits), bits, signed=True)


def _truth(term: Term) -> Term:
    return term if term.is_truth_value else ne(term, 0)


def translate(expression: Expression, names: Mapping[str, Term]) -> Term:
    if isinstance(expression, int):
        return const(expression)
    if isinstance(expression, str):
        if expression not in names:
            raise UsageError(f"a condition names '{expression}', which is neither an argument nor a launch size")
        return names[expression]
    args = [translate(arg, names) for arg in expression.args]
    if expression.op in ("&&", "||"):
        return (all_of if expression.op == "&&" else logic.any_of)(map(_truth, args))
    if expression.op == "!":
        return logic.negate(_truth(args[0]))
    if expression.op == "?:":
        return logic.ite(_truth(args[0]), as_number(args[1]), as_number(args[2]))
    return _BINARY[expression.op](*map(as_number, args))


def holds(expression: Expression, names: Mapping[str, Term]) -> Term:
    return _truth(translate(expression, names))


def evaluate(expression: Expression, values: Mapping[str, int]) -> int | None:
    """None if the values do not decide it."""
    names = {
        name: const(values[name]) if name in values else variable(name, -1 << 64, 1 << 64)
        for name in names_in(expression)
    }
    result = as_number(translate(expression, names))
    return int(result.value) if result.is_const else None


class Inputs:
    """`narrowed` holds what conditions have shown of some unknowns, by name: a smaller range, or a value."""

    def __init__(self, kernel: Kernel, launch: Launch, narrowed: Mapping[str, Term] | None = None) -> None:
        self.kernel, self.launch, self._narrowed = kernel, launch, dict(narrowed or {})
        self.names: dict[str, Term] = {}
        """What each name in a condition means. A parameter hides a launch size of its name, as it does in C."""
        self._declared: dict[str, tuple[Term, int, int]] = {}
        block_limits, grid_limits = (
            (_CUDA_BLOCK, _CUDA_GRID) if kernel.language == "cuda" else (_OPENCL_BLOCK, _OPENCL_GRID)
        )
        most_threads = kernel.max_threads or block_limits[0]
        block = [
            size or required for size, required in zip(launch.block, kernel.required_block or (None,) * 3, strict=True)
        ]
        spare = max(most_threads // prod(size or 1 for size in block), 1)
        self.block_dim = self._sizes("blockDim", block, [min(limit, spare) for limit in block_limits])
        self.grid_dim = self._sizes("gridDim", launch.grid, grid_limits)
        self.thread = self._indices("threadIdx", self.block_dim)
        self.block = self._indices("blockIdx", self.grid_dim)
        self.in_range = all_of(map(lt, self.thread + self.block, self.block_dim + self.grid_dim))
        self.arrays: dict[str, Array] = {array.name: array for array in kernel.arrays}
        distinct = (each.arrays[0] for each in launch.contents if each.kind == "distinct" and len(each.arrays) == 1)
        self.pointees = {
            name: Array(f"*{name}", Space.GLOBAL, f"{self.arrays[name].label}[...]")
            for name in distinct
            if name in self.arrays and self.arrays[name].element == PTR
        }
        """For each table of pointers to distinct buffers, one array that holds those buffers far apart."""
        self.arrays |= {array.name: array for array in self.pointees.values()}
        self.addresses: dict[str, Term] = {}
        self.bases: dict[Term, Array] = {}
        self.owner: dict[str, str] = {}
        """For each array, the one that stands for it and for all that overlap it."""
        self.distances: set[Symbol] = set()
        """The unknowns for how far apart the arrays are that may overlap."""
        self._place_arrays()
        self.scalars: dict[Var, Term] = {}
        for parameter in kernel.parameters:
            if isinstance(value := parameter.value, Var):
                signed = parameter.signed and value.type.kind == "i" and value.type.bits > 1
                self.scalars[value] = self._unknown(parameter.name, *machine_range(value.type.bits, signed))
        for name, (lo, hi) in launch.host_variables.items():
            self._unknown(name, lo, hi)
        legal = [logic.within(*declared) for declared in self._declared.values()]
        legal += (eq(mod(size, blocks), 0) for size, blocks in zip(self.grid_dim, kernel.cluster, strict=True))
        if None in block:
            legal.append(le(self.threads_per_block, most_threads))
        self.conditions = all_of((*legal, *(holds(c.expression, self.names) for c in launch.conditions)))

    def _unknown(self, name: str, lo: int, hi: int) -> Term:
        """Variables of one name and range are one term, so each unknown gets a name of its own."""
        own = name
        while own in self._declared or own in _INDICES:
            own = f"argument {own}"
        term = self.names[name] = self._narrowed.get(own) or variable(own, lo, hi)
        self._declared[own] = (term, lo, hi)
        return term

    def _sizes(self, name: str, sizes: Iterable[int | None], limits: Iterable[int]) -> tuple[Term, ...]:
        return tuple(
            self._unknown(f"{name}.{axis}", size or 1, size or limit)
            for axis, size, limit in zip(AXES, sizes, limits, strict=True)
        )

    @staticmethod
    def _indices(name: str, sizes: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple(variable(f"{name}.{axis}", 0, size.hi - 1) for axis, size in zip(AXES, sizes, strict=True))

    def _place_arrays(self) -> None:
        passed = {p.name: p.value.array for p in self.kernel.parameters if isinstance(p.value, Address)}
        for array in self.arrays.values():
            if array.space is Space.SHARED:
                lo, hi = _SHARED_WINDOW, 2 * _SHARED_WINDOW
            else:
                lo, hi = 0 if array.name in passed.values() else _LOWEST_VARIABLE, _ADDRESS_SPACE
            self.addresses[array.name] = base = variable(f"&{array.name}", lo, hi)
            self.bases[base], self.owner[array.name] = array, array.name
        groups = [(group, True) for group in self.launch.aliases] + [(group, False) for group in self.launch.overlaps]
        for group, same in groups:
            first, *others = (passed.get(name, name) for name in group)
            for other in others:
                if (old := self.owner[other]) != self.owner[first]:
                    gap = ZERO if same else variable(f"&{other}-&{first}", -_ADDRESS_SPACE, _ADDRESS_SPACE)
                    self.distances |= gap.symbols
                    shift = self.addresses[first] + gap - self.addresses[other]
                    for name in [name for name, owner in self.owner.items() if owner == old]:
                        self.addresses[name], self.owner[name] = self.addresses[name] + shift, self.owner[first]
        shared = {name: name for group, _ in groups for name in group}
        self.names.update({name: self.addresses[array] for name, array in (shared | passed).items()})

    @property
    def tested(self) -> Term:
        """That the arguments are those that the program's `main` passes."""
        return all_of(holds(test.expression, self.names) for test in self.launch.test_values)

    def names_in(self, term: Term) -> list[str]:
        """The arguments, sizes and host variables whose values bear on the term."""
        return [name for name, value in self.names.items() if not value.symbols.isdisjoint(term.symbols)]

    def symbols_from(self, least: Origin) -> frozenset[Symbol]:
        """The unknowns whose origin is at least that well known."""
        known = (value.symbols for name, value in self.names.items() if self.launch.origin_of([name]) >= least)
        return frozenset[Symbol]().union(*known)

    @property
    def threads_per_block(self) -> Term:
        return self.block_dim[0] * self.block_dim[1] * self.block_dim[2]

    @property
    def linear_thread(self) -> Term:
        return self.thread[0] + self.block_dim[0] * (self.thread[1] + self.block_dim[1] * self.thread[2])

    def warp(self, size: int | None = None) -> Term:
        return div(self.linear_thread, size or self.kernel.warp_size)

    @property
    def lane(self) -> Term:
        return mod(self.linear_thread, self.kernel.warp_size)

    @property
    def identity(self) -> tuple[Term, ...]:
        """The variables that tell one thread from all others."""
        return tuple(index for index in self.thread + self.block if not index.is_const)

    @property
    def unknowns(self) -> list[Term]:
        """The arguments, sizes and host variables that are still free."""
        declared = [term for term, _, _ in self._declared.values()]
        return [term for term in subterms(*reversed(declared)) if term.op is Op.VAR]

    def replacing(self, changes: Mapping[Term, Term]) -> Inputs:
        replace = Substitution(changes)
        return Inputs(self.kernel, self.launch, {name: replace(term) for name, (term, _, _) in self._declared.items()})

    def tightened(self, requirement: Term = logic.TRUE) -> Inputs:
        """The same launches, with the ranges and values that the conditions and `requirement` imply built in."""
        inputs = self
        for _ in range(2 * len(self._declared)):
            free = inputs.unknowns
            condition = all_of((inputs.conditions, requirement))
            if condition is FALSE or not (changes := _narrowing(condition, free, inputs.block_dim + inputs.grid_dim)):
                break
            inputs, requirement = inputs.replacing(changes), Substitution(changes)(requirement)
        return inputs


def _narrowing(condition: Term, free: list[Term], sizes: tuple[Term, ...]) -> dict[Term, Term]:
    """Smaller ranges for the variables if there are any, or else one variable's value in terms of the others."""
    condition = all_of((condition, with_constants_applied(condition)))
    if narrower := narrower_variables(condition, free):
        return narrower
    for unknown, value in definitions(condition):
        if unknown in free and unknown not in sizes and _is_plain(value, free) and (value.lo >= 0 or unknown.lo < 0):
            return {unknown: value}
    return dict(islice((pair for pair in multiples_in(condition) if pair[0] in free), 1))


def _is_plain(value: Term, free: Iterable[Term]) -> bool:
    """Whether it is a polynomial in the free unknowns, and so worth more than the equation that gives it."""
    allowed = {term.value for term in free}
    return value.symbols <= allowed and all(
        atom.op is Op.VAR
        for monomial in parts(value)[0]
        for atom in (monomial.args if monomial.op is Op.PRODUCT else (monomial,))
    )
