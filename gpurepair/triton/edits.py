"""The edits to a kernel's Python source that may mend a defect. Each is only a guess until it has been proved."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import NamedTuple

from gpurepair.engine.inputs import translate
from gpurepair.ir.nodes import Position, Scope
from gpurepair.results import Change, Defect
from gpurepair.triton.caught import Pointer, substitute
from gpurepair.triton.describing import is_within_a_program
from gpurepair.triton.launching import Instance
from gpurepair.triton.ttir import Op

_BOM = b"\xef\xbb\xbf"
_WIDENED = {"tt.get_program_id": "program_id", "tt.make_range": "arange", "tt.load": "load"}


class Insertion(NamedTuple):
    offset: int
    text: bytes
    change: Change


class PythonText:
    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content, self.tree = path, content, ast.parse(content)
        self._starts = [len(_BOM) * content.startswith(_BOM), *(m.end() for m in re.finditer(rb"\r\n?|\n", content))]
        self._parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def start(self, node: ast.expr | ast.stmt) -> int:
        return self._starts[node.lineno - 1] + node.col_offset

    def end(self, node: ast.expr | ast.keyword) -> int:
        return self._starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)

    def text(self, node: ast.expr) -> bytes:
        return self.content[self.start(node) : self.end(node)]

    def call(self, position: Position, name: str = "") -> ast.Call | None:
        """The one that is nearest to the position on its line, of those whose function's name matches."""
        calls = (each for each in ast.walk(self.tree) if isinstance(each, ast.Call))
        named = [c for c in calls if re.fullmatch(rf"(.*\.)?({name or '.*'})", ast.unparse(c.func))]
        around = (each for each in named if each.lineno <= position.line <= (each.end_lineno or 0))
        return min(
            around, key=lambda c: (position.line - c.lineno, abs(c.col_offset + 1 - position.column)), default=None
        )

    def around(self, node: ast.AST) -> list[ast.stmt]:
        """Its function, and then each statement that holds it, from the outside in."""
        found: list[ast.stmt] = []
        while node in self._parents and not (found and isinstance(found[0], ast.FunctionDef)):
            node = self._parents[node]
            found[:0] = [node] if isinstance(node, ast.stmt) else []
        return found

    @property
    def language(self) -> bytes | None:
        """What the file calls `triton.language`."""
        names = {}
        for node in (each for each in self.tree.body if isinstance(each, ast.Import | ast.ImportFrom)):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names.update({prefix + alias.name: alias.asname or alias.name for alias in node.names})
        name = names.get("triton.language") or (f"{names['triton']}.language" if "triton" in names else None)
        return name.encode() if name else None

    def line_before(self, statement: ast.stmt, code: bytes) -> tuple[int, int, bytes] | None:
        """The line, the offset and the text of a new statement. It goes above the old one's comments."""
        line = statement.lineno
        indent = self.content[self._starts[line - 1] : self.start(statement)]
        if indent.strip() or self.content.startswith(b"elif", self.start(statement)):
            return None
        while self.content.startswith(indent + b"#", self._starts[line - 2]):
            line -= 1
        offset = self._starts[line - 1]
        return line, offset, indent + code + (b"\r\n" if self.content[:offset].endswith(b"\r\n") else b"\n")

    def change(self, line: int, what: str, barrier: Scope | None = None, note: str | None = None) -> Change:
        """Its summary still lacks the place, which is that in the input."""
        return Change("insert" if barrier else "restructure", barrier, Position(self.path, line), what, note)


Files = Callable[[str], PythonText | None]
"""Gives None for a file that is not the user's to edit."""


def proposals(instance: Instance, defect: Defect, files: Files) -> Iterator[Sequence[Insertion]]:
    """The least intrusive comes first."""
    if is_within_a_program(defect):
        yield from _barriers(defect, files)
    elif defect.kind == "overflow":
        yield from _widenings(instance, defect, files)
    elif defect.kind == "bounds":
        yield from _masks(instance, defect, files)


def _callers(position: Position) -> list[Position]:
    """From the kernel inwards."""
    return [*(_callers(position.caller) if position.caller else ()), position]


def _barriers(defect: Defect, files: Files) -> Iterator[list[Insertion]]:
    """Before the later access, outside as many loops as may be; then before the earlier, for the next iteration."""
    chains = [_callers(position) for position in defect.locations]
    pair = next((each for each in zip(*chains, strict=False) if each[0][:3] != each[1][:3]), None)
    pair = pair or (chains[0][-1], chains[0][-1])
    if (file := files(pair[0].file)) is None or file.language is None:
        return
    calls = [file.call(position) for position in sorted(pair, key=lambda each: each[1:3], reverse=True)]
    later, earlier = (file.around(call)[1:] if call else [] for call in calls)
    for statement in [each for each in later + earlier if (each in later) != (each in earlier)] or later[-1:]:
        if place := file.line_before(statement, file.language + b".debug_barrier()"):
            yield [Insertion(place[1], place[2], file.change(place[0], "Add a barrier", Scope.BLOCK))]


def _widenings(instance: Instance, defect: Defect, files: Files) -> Iterator[list[Insertion]]:
    dependence = instance.dependence
    at_fault = [op for op in dependence.ops if op.position == defect.locations[0]]
    offsets = [op.operands[op.name == "tt.addptr"] for op in at_fault if op.operands]
    terms = dependence.index_terms(offsets)
    products = [op for op in dependence.ops if op.name == "arith.muli" and op.results[0] in terms]
    factors = dependence.index_terms(op.results[0] for op in products)

    def widened(op: Op) -> Insertion | None:
        file = files(op.position.file)
        call = file.call(op.position, _WIDENED[op.name]) if file else None
        if not (file and file.language and call):
            return None
        change = file.change(call.lineno, "Widen the index to 64 bits")
        return Insertion(file.end(call), b".to(" + file.language + b".int64)", change)

    sources = [op for op in dependence.ops if op.name in _WIDENED and op.results[0] in terms]
    sources.sort(key=lambda op: (op.results[0] not in factors, list(_WIDENED).index(op.name)))
    edits = list(dict.fromkeys(filter(None, (widened(op) for op in sources if op.results[0].type == "i32"))))
    yield from ([each] for each in edits)
    yield from [edits] if edits[1:] else ()


def _summands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _summands(node.left) + _summands(node.right)
    return [node]


def _masks(instance: Instance, defect: Defect, files: Files) -> Iterator[list[Insertion]]:
    """A bound is plain if it is the tensor's length, or a size of it that the kernel tests this very index with."""
    position, pointer = defect.locations[0], instance.pointers.get(defect.array or "")
    file = files(position.file)
    call = file.call(position, r"load|store|atomic_(?!cas)\w+") if file and not position.caller else None
    if not (file and call and call.args and pointer):
        return
    is_load = ast.unparse(call.func).endswith("load")
    if len(call.args) > (1 if is_load else 2) or any(each.arg in ("mask", "other", None) for each in call.keywords):
        return
    nodes = list(ast.walk(file.around(call)[0]))
    assigned = {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    tests = {ast.unparse(each) for each in nodes if isinstance(each, ast.Compare)}
    base, *indices = _summands(call.args[0])
    lengths, sizes = _parameters_for(instance, pointer)
    for index, bound in ((index, bound) for index in indices for bound in sorted((lengths | sizes) - assigned)):
        is_whole = len(indices) == 1 and ast.unparse(base) == defect.array not in assigned and bound in lengths
        is_named = isinstance(index, ast.Name | ast.Subscript)
        if is_named and (is_whole or f"{ast.unparse(index)} < {bound}" in tests):
            last = max([*map(file.end, call.args), *map(file.end, call.keywords)])
            end = file.end(call) - 1
            is_plain_end = not file.content[last:end].strip(b", \t\r\n")
            text = b", mask=" + file.text(index) + f" < {bound}".encode() + b", other=0" * is_load
            note = (
                "Elements past the end now read as 0; a maximum or a product needs another value." if is_load else None
            )
            yield [Insertion(last if is_plain_end else end, text, file.change(call.lineno, "Add a mask", note=note))]


def _parameters_for(instance: Instance, pointer: Pointer) -> tuple[set[str], set[str]]:
    """Those that are passed the tensor's number of elements, and those that are passed one of its sizes."""
    call = instance.call
    values = {name: value for tie in call.ties for name, value in tie.values}
    for guard in call.caught.guards:
        if not isinstance(guard, int | str) and guard.op == "==" and isinstance(guard.args[0], str):
            values.setdefault(guard.args[0], guard.args[1])
    shape = [translate(substitute(size, values), call.terms) for size in pointer.shape]
    scalars = (
        (name, each) for name, each in instance.variant.arguments.items() if not isinstance(each, Pointer | None)
    )
    terms = {name: translate(substitute(each, values), call.terms) for name, each in scalars if name.isidentifier()}
    length = prod(shape[1:], start=shape[0]) if shape else None
    return {name for name, term in terms.items() if term is length}, {n for n, term in terms.items() if term in shape}
