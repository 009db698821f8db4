"""From one launch to all that the same code makes for other sizes, with a variant for each value of the constants."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import torch

from gpurepair.deadline import Deadline
from gpurepair.engine.inputs import evaluate, holds
from gpurepair.errors import CompileError, UnsupportedError
from gpurepair.ir.launch import Expression, Formula, names_in
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import all_of
from gpurepair.symbolic.terms import variable
from gpurepair.triton.caught import LARGEST_SIZE, Caught, Input, Neighbour, Pointer, Variant, formula, substitute
from gpurepair.triton.dependence import Dependence
from gpurepair.triton.host import frames
from gpurepair.triton.host.compiler import Compiler, Path, leaves, with_leaves
from gpurepair.triton.host.sizes import Size, Trace, Truth, expression_of, plain
from gpurepair.triton.host.tensors import Tensors
from gpurepair.triton.ttir import read_ttir

_MOST_VARIANTS = 32
_MOST_NEIGHBOURS = 3
_LARGEST_EXPONENT = 20  # Triton refuses a larger tile
_WIDE = 1 << 31  # from here on, Triton passes an integer in 64 bits


class _Choice(NamedTuple):
    """Of the values of some symbols, as a rule the exponents, and of whether each comparison holds."""

    values: dict[Expression, int]
    guards: tuple[Expression, ...]


def _label(path: Path) -> str:
    return str(path[0]) + "".join(f"[{index}]" for index in path[1:])


def _tensor_of(value: Any) -> Any:
    """`triton.reinterpret` wraps one."""
    base = value if isinstance(value, torch.Tensor) else getattr(value, "base", None)
    return base if isinstance(base, torch.Tensor) else None


class Generalisation:
    def __init__(self, kernel: Any, arguments: dict[str, Any], grid: list[int], trace: Trace, tensors: Tensors) -> None:
        """`arguments` has the launch's options too."""
        self._kernel, self._arguments, self._trace, self._tensors = kernel, arguments, trace, tensors
        self._leaves, self._grid = dict(leaves(arguments)), [expression_of(size) for size in grid]
        variable_names = {param.name for param in kernel.params if not param.is_constexpr}
        self._pointers = {
            path: tensors.pointer(tensor, tensor.element_size())
            for path, value in self._leaves.items()
            if (tensor := _tensor_of(value)) is not None
        }
        sizes = {path: value for path, value in self._leaves.items() if isinstance(value, Size)}
        self._scalars = {path: value for path, value in sizes.items() if path[0] in variable_names}
        self._constants = {path: value for path, value in sizes.items() if path not in self._scalars}
        self._literals = [v for path, v in self._leaves.items() if path[0] in variable_names and type(v) is int]
        self._solver = Solver(Deadline())
        self._guards, self._symbols = self._related_guards()
        self._inputs = [each for each in tensors.inputs.values() if not self._symbols.isdisjoint(each.example)]
        self._terms = {name: variable(name, *limits) for each in self._inputs for name, limits in each.ranges.items()}

    def _related_guards(self) -> tuple[list[Expression], set[str]]:
        """Another wrapper's tests say nothing of this one, though a forward pass's do of its backward pass."""
        wrapper, is_backward = frames.outermost_wrapper(), torch._C._current_graph_task_id() != -1
        known = {g: names_in(g) for g, call in self._trace.guards.items() if is_backward or call in (None, wrapper)}
        used = [*self._grid, *(each.expression for each in (self._scalars | self._constants).values())]
        used += [part for each in self._pointers.values() for part in (each.storage_bytes, each.offset_bytes)]
        symbols: set[str] = set().union(*map(names_in, used))
        # A size that had to be fixed is in no formula any more, and the report must still name it.
        given = [value for frame in frames.wrappers() for value in frames.arguments_of(frame).values()]
        for tensor in (each for each in given if isinstance(each, torch.Tensor) and each.layout == torch.strided):
            sizes = found.example.items() if (found := self._tensors.input_of(tensor)) else ()
            symbols.update(
                name
                for name, size in sizes
                if known.get(guard := formula("==", name, size)) and not self._trace.guards[guard]
            )
        links = [*known.values(), *({name, *names_in(each.of)} for name, each in self._trace.exponents.items())]
        links += [set(each.example) for each in self._tensors.inputs.values()]
        while more := [names for names in links if not (symbols.isdisjoint(names) or names <= symbols)]:
            symbols.update(*more)
        return [guard for guard, names in known.items() if names & symbols], symbols

    def complete(self, caught: Caught, compiler: Compiler, with_neighbours: bool) -> Caught:
        """A choice that does not compile is a launch that fails, and so is left out, unless it is the example's."""
        exponents = {name: each for name, each in self._trace.exponents.items() if name in self._symbols}
        fixed = [
            formula("==", each.expression, plain(each))
            for each in self._constants.values()
            if not isinstance(each, Truth) and not names_in(each.expression) <= exponents.keys()
        ]
        given = [value for frame in frames.wrappers() for value in frames.arguments_of(frame).values()]
        literals = frozenset(each for each in (*self._literals, *given) if type(each) is int)
        neighbours = list(self._neighbours(fixed, literals, compiler)) if given and with_neighbours else []
        self._guards += fixed
        example, *others = self._choices()
        variants = [self._variant(example, compiler)]
        for choice in others:
            with suppress(CompileError):
                variants.append(self._variant(choice, compiler))
        self._forget_what_is_written(variants[0])
        names = self._input_names()
        renamed = {
            old: new
            for each in self._inputs
            for old, new in zip(each.example, each._replace(name=names[each]).example, strict=True)
        }
        return replace(
            caught,
            variants=tuple(_substituted(each, renamed) for each in variants),
            neighbours=tuple(each._replace(symbol=renamed[each.symbol]) for each in neighbours),
            inputs=tuple(each._replace(name=name) for each, name in names.items()),
            guards=tuple(substitute(each, renamed) for each in self._guards if names_in(each) <= renamed.keys()),
            literals=literals,
            has_wrapper=bool(given),
        )

    def _neighbours(self, fixed: list[Expression], literals: frozenset[int], compiler: Compiler) -> Iterator[Neighbour]:
        """Examples have round sizes, which hide a missing mask. A size that was also given as a number must stay."""
        named = frozenset[str]().union(*map(names_in, fixed))
        axes = [(size, each.size(axis)) for each in self._inputs for axis, size in enumerate(each.shape)]
        symbols = {size: name for size, name in reversed(axes) if name in named and size > 2 and size not in literals}
        for size in sorted(symbols, reverse=True)[:_MOST_NEIGHBOURS]:
            # The second is for a wrapper that asks for a multiple of something.
            if choice := self._choice_with(size, size - 1) or self._choice_with(size, size * 3 // 4):
                with suppress(CompileError):
                    variant = self._variant(choice, compiler)
                    arguments = {
                        name: each._replace(contents=None) if isinstance(each, Pointer) else each
                        for name, each in variant.arguments.items()
                    }
                    yield Neighbour(symbols[size], replace(variant, arguments=arguments))

    def _choice_with(self, old: int, new: int) -> _Choice | None:
        """A value for every symbol. None if the wrapper would refuse those, or take another path."""
        values = {name: value for each in self._inputs for name, value in each.shrunk(old, new).example.items()}
        for name, exponent in self._trace.exponents.items():
            if name in self._symbols:
                values[name] = (evaluate(exponent.of, values) or 0).bit_length()
        if not all(evaluate(each, values) for each in self._guards):
            return None
        tests = (each.expression for each in self._constants.values() if isinstance(each, Truth))
        return _Choice({each: evaluate(each, values) or 0 for each in (*values, *tests)}, ())

    def _forget_what_is_written(self, variant: Variant) -> None:
        """No kernel runs, so the values that were kept of such a tensor would be those from before."""
        tensors = {_label(path): _tensor_of(self._leaves[path]) for path in self._pointers}
        if any(not each.is_floating_point() for each in tensors.values()):
            with suppress(UnsupportedError):
                dependence, names = Dependence(read_ttir(variant.ttir), ()), list(variant.arguments)
                for op in (op for op in dependence.accesses if op.name != "tt.load"):
                    for name in (names[number] for number in dependence.arguments_of(op.operands[0]) or ()):
                        self._tensors.forget_values(tensors[name])

    def _is_possible(self, guards: Iterable[Expression], values: dict[Expression, int]) -> bool:
        known: dict[str, Expression] = {name: value for name, value in values.items() if isinstance(name, str)}
        tests = (substitute(each, known) for each in (*self._guards, *guards))
        decided = (holds(each, self._terms) for each in tests if names_in(each) <= self._terms.keys())
        return not self._solver.solve_modestly(all_of(decided)).impossible

    def _choices(self) -> list[_Choice]:
        """The example's comes first. What would make too many keeps the example's value."""
        in_constants = frozenset[str]().union(*(names_in(each.expression) for each in self._constants.values()))
        questions: dict[Expression, list[int]] = {}
        for name, exponent in self._trace.exponents.items():
            if name in self._symbols:
                questions[name] = [exponent.example, *range((_LARGEST_EXPONENT + 1) * (name in in_constants))]
        for test in (each for each in self._constants.values() if isinstance(each, Truth)):
            questions[test.expression] = [plain(test), 1 - plain(test)]
        for each in (each for each in self._scalars.values() if not isinstance(each, Truth)):
            is_limited = not self._is_possible([formula(">=", each.expression, LARGEST_SIZE)], {})
            if is_limited and plain(each) < _WIDE:
                questions[formula(">=", each.expression, _WIDE)] = [0, 1]
        choices = [_Choice({}, ())]
        for question, answers in questions.items():
            more = list(islice(self._refined(choices, question, answers), _MOST_VARIANTS + 1))
            choices = more if len(more) <= _MOST_VARIANTS else list(self._refined(choices, question, answers[:1]))
        return choices

    def _refined(self, choices: list[_Choice], question: Expression, answers: list[int]) -> Iterator[_Choice]:
        for choice, answer in ((choice, answer) for choice in choices for answer in dict.fromkeys(answers)):
            if isinstance(question, str):
                guard = self._trace.exponents[question].guard(answer)
            else:
                guard = question if answer else Formula("!", (question,))
            refined = _Choice({**choice.values, question: answer}, (*choice.guards, guard))
            if (choice is choices[0] and answer == answers[0]) or self._is_possible(refined.guards, refined.values):
                yield refined

    def _variant(self, choice: _Choice, compiler: Compiler) -> Variant:
        chosen = {name: value for name, value in choice.values.items() if isinstance(name, str)}
        values: dict[Path, Any] = {}
        for path, each in self._constants.items():
            if isinstance(each, Truth):
                values[path] = bool(choice.values[each.expression])
            else:
                value = evaluate(each.expression, chosen)
                values[path] = plain(each) if value is None else value
        for path, each in self._scalars.items():
            is_wide = choice.values.get(formula(">=", each.expression, _WIDE))
            values[path] = bool(plain(each)) if isinstance(each, Truth) else _WIDE if is_wide else plain(each)
        # Triton would make a constant of an argument that is 1. Some kernels compile only so.
        ones = [path for path in self._scalars if type(values[path]) is int and values[path] == 1]
        guards = [*choice.guards, *(each for each in self._guards if not names_in(each).isdisjoint(chosen))]
        try:
            compiled = compiler.compile(self._kernel, with_leaves(self._arguments, values | dict.fromkeys(ones, 2)))
        except CompileError:
            if not ones:
                raise
            compiled = compiler.compile(self._kernel, with_leaves(self._arguments, values))
            guards += [formula("==", self._scalars[path].expression, 1) for path in ones]
        ttir, parameters, warps = compiled
        arguments: dict[str, Expression | Pointer | None] = {}
        for path in parameters:
            value = self._leaves.get(path)
            arguments[_label(path)] = expression_of(value) if isinstance(value, int) else self._pointers.get(path)
        declared = [param.name for param in self._kernel.params]
        constants = {
            _label(path): re.sub(r" at 0x\w+", "", str(value))
            for path, value in (self._leaves | values).items()
            if path not in parameters and path[0] in declared
        }
        x, y, z = (*self._grid, 1, 1)[:3]
        return _substituted(Variant(ttir, arguments, (x, y, z), tuple(guards), constants, warps), dict(chosen))

    def _input_names(self) -> dict[Input, str]:
        """A wrapper's name for a tensor, or else the kernel's."""
        named = [item for frame in reversed(list(frames.wrappers())) for item in frames.arguments_of(frame).items()]
        named = [each for each in named if "[" not in each[0]] + named
        named += [item for frame in islice(frames.users(), 1) for item in frame.f_locals.items()]
        named += [(_label(path), _tensor_of(value)) for path, value in self._leaves.items()]
        names: dict[Input, str] = {}
        for name, value in named:
            tensor: Any = value if isinstance(value, torch.Tensor) and value.layout == torch.strided else None
            if tensor is not None and (found := self._tensors.input_of(tensor)) and found not in names:
                is_whole = (tuple(tensor.shape), tensor.stride()) == (found.shape, found.strides)
                names[found] = name if is_whole else self._tensors.first_names.get(found, f"{name}._base")
        names |= {each: self._tensors.first_names.get(each, "tensor") for each in self._inputs if each not in names}
        unique: dict[Input, str] = {}
        for each, name in names.items():
            unique[each] = name if name not in unique.values() else f"{name}_{len(unique)}"
        return {each: name for each, name in unique.items() if each in self._inputs}


def _substituted(variant: Variant, values: dict[str, Any]) -> Variant:
    numbers: dict[int, int] = {}

    def of(argument: Expression | Pointer | None) -> Expression | Pointer | None:
        if not isinstance(argument, Pointer):
            return None if argument is None else substitute(argument, values)
        return argument._replace(
            storage=numbers.setdefault(argument.storage, len(numbers)),
            storage_bytes=substitute(argument.storage_bytes, values),
            offset_bytes=substitute(argument.offset_bytes, values),
            shape=tuple(substitute(size, values) for size in argument.shape),
        )

    x, y, z = (substitute(size, values) for size in variant.grid)
    arguments = {name: of(each) for name, each in variant.arguments.items()}
    guards = tuple(substitute(each, values) for each in variant.guards)
    return replace(variant, arguments=arguments, grid=(x, y, z), guards=guards)
