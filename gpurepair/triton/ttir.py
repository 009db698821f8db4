"""Reads the text of TTIR, Triton's first intermediate form, as its compiler prints it: an operation to a line."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod

from gpurepair.errors import UnsupportedError
from gpurepair.ir.nodes import NOWHERE, Position

_STRING = r'"(?:[^"\\]|\\.)*"'
_NAME = r"%[\w$.-]+"
_TYPE = re.compile(r"tensor<[^<>]*(?:<[^<>]*>[^<>]*)*>|![\w.]+<[^<>]*(?:<[^<>]*>[^<>]*)*>|\b[a-z]+\d\w*")
_HEAD = re.compile(rf'(?:((?:{_NAME}(?::\d+)?(?:, )?)+) = )?"?([\w.]+)"?(.*)')
_LOCATION = re.compile(rf"{_STRING}(?::\d+:\d+)?|#loc\d*|callsite|unknown|[()]")


@dataclass(eq=False)
class Value:
    shape: tuple[int, ...]
    """Empty for a scalar."""
    type: str
    """Of an element, as TTIR writes it."""
    block: Block
    op: Op | None = None
    """None for a block's parameter."""

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def is_pointer(self) -> bool:
        return self.type.startswith("!tt.ptr")


@dataclass(eq=False)
class Block:
    owner: Op | None
    """None for a block of the function itself."""
    label: str = ""
    params: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)

    @property
    def yielded(self) -> list[Value]:
        return self.ops[-1].operands if self.ops and self.ops[-1].name in ("scf.yield", "scf.condition") else []


@dataclass(eq=False)
class Op:
    name: str
    text: str
    """What follows the name, for its attributes."""
    operands: list[Value]
    results: list[Value] = field(default_factory=list)
    regions: list[Block] = field(default_factory=list)
    successors: list[tuple[str, list[Value]]] = field(default_factory=list)
    position: Position = NOWHERE

    def unmodelled(self, what: str = "") -> UnsupportedError:
        return UnsupportedError(f"{self.position}: {what or f'the operation {self.name}'} is not modelled")


def walk(blocks: list[Block]) -> Iterator[Op]:
    for op in (op for block in blocks for op in block.ops):
        yield op
        yield from walk(op.regions)


def read_ttir(text: str, library: str = "") -> list[Block]:
    """The blocks of the kernel. Positions leave out the files under `library`, which are Triton's own."""
    try:
        return _Reader(text, library).function()
    except (KeyError, IndexError, StopIteration, ValueError) as error:
        raise UnsupportedError(f"this version of Triton writes TTIR that cannot be read ({error!r})") from None


class _Reader:
    def __init__(self, text: str, library: str) -> None:
        self._aliases = dict(re.findall(r"(?m)^(#loc\d*) = loc\((.*)\)$", text))
        self._lines = (line.strip() for line in text.splitlines() if line.strip())
        self._library = library
        self._names: ChainMap[str, Value] = ChainMap()

    def function(self) -> list[Block]:
        header = next(line for line in self._lines if line.startswith("tt.func public"))
        blocks = [Block(None)]
        self._declare(blocks[0], header)
        while not (line := next(self._lines)).startswith("}"):
            if line.startswith("^"):
                blocks.append(Block(None, re.split(r"[(:]", line)[0]))
                self._declare(blocks[-1], line)
            else:
                self._operation(line, blocks[-1])
        return blocks

    def _declare(self, block: Block, line: str) -> None:
        for name, type_ in re.findall(rf"({_NAME}): ({_TYPE.pattern})", re.sub(_STRING, '""', line)):
            block.params.append(self._define(name, type_, block))

    def _define(self, name: str, type_: str, block: Block, op: Op | None = None) -> Value:
        tile = re.fullmatch(r"tensor<((?:\d+x)*)(.*)>", type_)
        shape = tuple(map(int, tile[1].split("x")[:-1])) if tile else ()
        self._names[name] = self._names[f"{name}#0"] = Value(shape, tile[2] if tile else type_, block, op)
        return self._names[name]

    def _uses(self, text: str) -> list[Value]:
        return [self._names[name] for name in re.findall(rf"{_NAME}(?:#\d+)?", text)]

    def _operation(self, line: str, block: Block) -> None:
        if (head := _HEAD.fullmatch(line)) is None:
            raise ValueError(line)
        code = re.sub(_STRING, '""', head[3]).partition(" loc(")[0]
        bound = re.findall(rf"({_NAME}) = ", code)
        op = Op(head[2], head[3], self._uses(re.sub(rf"{_NAME} = ", "", code)))
        op.successors = [(label, self._uses(args)) for label, args in re.findall(r"(\^\w+)(\([^:]*)?", code)]
        while line.endswith("{"):
            line, bound = self._region(op, bound), []
        if line.startswith("})"):
            code = line.partition(" loc(")[0]
        op.position = self._position(line)
        names = [
            f"{name}#{index}" if index else name
            for name, count in re.findall(rf"({_NAME})(?::(\d+))?", head[1] or "")
            for index in range(int(count or 1))
        ]
        types = _result_types(op, code, len(names)) if names else []
        op.results = [self._define(name, type_, block, op) for name, type_ in zip(names, types, strict=True)]
        block.ops.append(op)

    def _region(self, op: Op, bound: list[str]) -> str:
        """Returns the line that closes it. `bound` are the parameters that the operation's own line names."""
        op.regions.append(block := Block(op))
        self._names = self._names.new_child()
        firsts = [op.operands[0], *op.operands[3:]] if op.name == "scf.for" else op.operands
        for name, first in zip(bound, firsts, strict=False):
            self._names[name] = Value(first.shape, first.type, block)
            block.params.append(self._names[name])
        while not (line := next(self._lines)).startswith("}"):
            if line.startswith("^"):
                if block.ops:
                    raise ValueError(f"a jump inside {op.name}")
                self._declare(block, line)
            else:
                self._operation(line, block)
        self._names = self._names.parents
        return line

    def _position(self, line: str) -> Position:
        found = re.search(r' loc\((#loc\d*|".*"(?::\d+:\d+)?|unknown)\)$', line)
        position = None
        for file, row, column in reversed(list(self._places(found[1] if found else ""))):
            if not (self._library and file.startswith(self._library)):
                position = Position(file, row, column, caller=position)
        return position or NOWHERE

    def _places(self, location: str) -> Iterator[tuple[str, int, int]]:
        """A callee's place comes before its caller's. Of the places of merged operations, the first stands for all."""
        for token in _LOCATION.findall(location.partition(", ")[0] if location.startswith("fused") else location):
            if token in self._aliases:
                yield from self._places(self._aliases[token])
            elif place := re.fullmatch(r'"(.*)":(\d+):(\d+)', token):
                yield unescape(place[1]), int(place[2]), int(place[3])


def unescape(text: str) -> str:
    def byte(match: re.Match[bytes]) -> bytes:
        return bytes.fromhex(match[1].decode()) if len(match[1]) == 2 else match[1]

    return re.sub(rb"\\([0-9A-F]{2}|.)", byte, text.encode()).decode(errors="surrogateescape")


def _result_types(op: Op, code: str, count: int) -> list[str]:
    """Most operations end with their results' types. The others give those of their operands."""
    if op.name in ("scf.for", "scf.if"):
        return _TYPE.findall(code.partition("->")[2])[:count]
    if op.name == "arith.constant" and ":" not in code:
        return ["i1"]
    types: list[str] = _TYPE.findall(re.split(r"->| to ", code.rpartition(" : ")[2])[-1])
    if op.name in ("arith.cmpi", "arith.cmpf"):
        return [re.sub(r"^(tensor<(?:\d+x)*|)\w+", r"\1i1", types[0])]
    if op.name == "tt.load":
        return [re.sub(r"!tt\.ptr<(.*?)(?:, \d+)?>", r"\1", types[0], count=1)]
    if op.name == "tt.addptr":
        return types[:1]
    return types[-count:] if len(types) >= count else (types or ["unknown"])[-1:] * count
