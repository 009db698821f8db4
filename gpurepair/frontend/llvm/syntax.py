"""Reads types, values and instructions from one line of IR, in the form in which LLVM prints it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from gpurepair.frontend.llvm.types import FLOATS, VOID, Layout, LlvmType
from gpurepair.ir.nodes import Ordering

_Item = TypeVar("_Item")

NAME = r'(?:[-\w.$]+|"[^"]*")'
_TOKEN = re.compile(r'[%@!$c]?"[^"]*"|[%@!#]?[-\w.$+]+|\S')
_INTEGER_TYPE = re.compile(r"i\d+").fullmatch
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")

_FLOAT_NAMES = {*FLOATS, "fp128", "x86_fp80", "ppc_fp128"}
_TYPE_WORDS = {"void", "ptr", "label", "metadata", "token", "target", *_FLOAT_NAMES}
CASTS = {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
CASTS |= {"ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
BINARY = {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "and", "or", "xor", "shl", "lshr", "ashr"}
BINARY |= {"fadd", "fsub", "fmul", "fdiv", "frem"}
_EXPRESSIONS = CASTS | BINARY | {"getelementptr", "extractelement", "insertelement", "shufflevector"}
_VALUE_WORDS = _EXPRESSIONS | {"true", "false", "null", "none", "undef", "poison", "zeroinitializer", "splat", "asm"}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}


def unescape(quoted: str) -> bytes:
    """The bytes of a string literal, with whatever stands before its opening quote dropped."""
    inner = quoted[quoted.index('"') + 1 : -1].encode()
    return _ESCAPE.sub(lambda match: b"\\" if match[1] == b"\\" else bytes.fromhex(match[1].decode()), inner)


def plain_name(token: str) -> str:
    """A name without its sigil and quotes."""
    return unescape(token).decode(errors="replace") if token.endswith('"') else token[1:]


class Value(NamedTuple):
    """`text` is a name with its sigil or a literal; or `{` for `items`, or `(` for `expression`."""

    type: LlvmType
    text: str
    items: tuple[Value, ...] = ()
    expression: Instruction | None = None
    align: int = 1
    byval: LlvmType | None = None
    zero_extended: bool = False


@dataclass(slots=True)
class Instruction:
    opcode: str
    result: str = ""
    type: LlvmType = VOID
    """Of the result, where the line spells it; a GEP's or alloca's element type."""
    operands: tuple[Value, ...] = ()
    words: tuple[str, ...] = ()
    """What stands before the first type: flags, a predicate, an atomic operation."""
    callee: Value | None = None
    assembly: tuple[str, str] | None = None
    """The text and constraints of inline assembly."""
    labels: tuple[str, ...] = ()
    indices: tuple[int, ...] = ()
    align: int = 1
    scope: str = ""
    ordering: Ordering = Ordering.RELAXED
    """Of an atomic operation. For a compare-and-swap, that of its success."""


class TypeTable:
    """A module's types by name, each made on first use."""

    def __init__(self, layout: Layout, definitions: dict[str, str]) -> None:
        self.layout = layout
        self._definitions = definitions
        self.known: dict[str, LlvmType] = {"void": VOID}

    def named(self, word: str) -> LlvmType:
        if word not in self.known:
            self.known[word] = self._make(word)
        return self.known[word]

    def _make(self, word: str) -> LlvmType:
        if word[0] == "%":
            return replace(Line(self._definitions[word], self).type(), text=word)
        if word.startswith("ptr"):
            return self.layout.pointer(int(word[3:] or 0))
        if _INTEGER_TYPE(word):
            return self.layout.integer(int(word[1:]))
        return self.layout.floating(word) if word in _FLOAT_NAMES else LlvmType("opaque", word)


class Line:
    """A cursor over one line. It trusts its input, which LLVM has verified."""

    def __init__(self, text: str, types: TypeTable) -> None:
        tokens: list[str] = _TOKEN.findall(text)
        self.location = ""
        while len(tokens) > 3 and tokens[-2][0] == "!" and tokens[-3] == ",":
            if tokens[-2] == "!dbg":
                self.location = tokens[-1]
            del tokens[-3:]
        tokens.append("\n")
        self.tokens, self.at, self._types = tokens, 0, types

    def peek(self) -> str:
        return self.tokens[self.at]

    def next(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def after(self, word: str, distance: int = 1) -> str:
        """The token that follows a later `word`, or an empty string."""
        rest = self.tokens[self.at :]
        return rest[rest.index(word) + distance] if word in rest else ""

    def _skip_group(self) -> None:
        closer = _CLOSERS[self.next()]
        while not self.accept(closer):
            if self.peek() in _CLOSERS:
                self._skip_group()
            else:
                self.at += 1

    def words(self) -> tuple[str, ...]:
        """Skips to the next type."""
        start = self.at
        while not ((token := self.tokens[self.at]) in _TYPE_WORDS or token[0] in "%[{<\n" or _INTEGER_TYPE(token)):
            if token == "(":
                self._skip_group()
            else:
                self.at += 1
        return tuple(self.tokens[start : self.at])

    def type(self) -> LlvmType:
        token, layout = self.next(), self._types.layout
        if token == "ptr" and self.tokens[self.at] == "addrspace":
            token += self.tokens[self.at + 2]
            self.at += 4
        if known := self._types.known.get(token):
            return known
        if token == "{":
            return layout.struct(self._until("}", self.type), packed=False)
        if token == "<" and self.accept("{"):
            fields = self._until("}", self.type)
            self.at += 1
            return layout.struct(fields, packed=True)
        if token in ("[", "<"):
            self.at += 2 * (self.peek() == "vscale")
            count = int(self.next())
            self.at += 1
            element = self.type()
            self.at += 1
            return layout.array(count, element) if token == "[" else layout.vector(count, element)
        if token == "target":
            self._skip_group()
            token = "ptr"
        return self._types.named(token)

    def _until(self, closer: str, read: Callable[[], _Item]) -> list[_Item]:
        items = []
        while not self.accept(closer):
            if not (self.accept(",") or self.accept("...")):
                items.append(read())
        return items

    def value(self, type: LlvmType) -> Value:
        token = self.next()
        if token[0] in "%@":
            return Value(type, token)
        if token in _CLOSERS:
            packed = token == "<" and type.kind == "struct" and self.accept("{")
            items = self._until("}" if packed else _CLOSERS[token], self.typed_value)
            self.at += packed
            return Value(type, "{", tuple(items))
        if token == "splat":
            return Value(type, "{", tuple(self.arguments()) * type.count)
        if token in _EXPRESSIONS:
            return Value(type, "(", expression=self._expression(token))
        if self.peek() == "(":
            self._skip_group()
        return Value(type, token)

    def _expression(self, opcode: str) -> Instruction:
        while not self.accept("("):
            if self.next() == "inrange":
                self._skip_group()
        expression = self._rest(Instruction(opcode))
        self.at += 1
        return expression

    def typed_value(self) -> Value:
        return self.value(self.type())

    def argument(self) -> Value:
        """A value with attributes, in a call or a function's header."""
        type = self.type()
        if type.text == "metadata":
            while self.peek() not in (",", ")"):
                self._skip_group() if self.peek() in _CLOSERS else self.next()
            return Value(VOID, "none")
        align, byval, zero_extended = 1, None, False
        while ((word := self.tokens[self.at])[0].isalpha() and word not in _VALUE_WORDS) or word[0] in '"=':
            if word.startswith('c"'):
                break
            self.at += 1
            zero_extended |= word == "zeroext"
            if word == "align":
                align = int(self.next())
            elif word in ("byval", "byref"):
                (byval,) = self._until(_CLOSERS[self.next()], self.type)
            elif self.peek() == "(":
                self._skip_group()
        value = Value(type, "") if word in (",", ")") else self.value(type)
        return Value(*value[:4], align, byval, zero_extended)

    def arguments(self) -> list[Value]:
        self.at += 1
        return self._until(")", self.argument)

    def instruction(self) -> Instruction:
        result = ""
        if self.tokens[1] == "=":
            result, self.at = self.tokens[0], 2
        self.at += self.peek() in ("tail", "musttail", "notail")
        return self._rest(Instruction(self.next(), result))

    def _rest(self, instruction: Instruction) -> Instruction:
        opcode = instruction.opcode
        if opcode in _MEMORY:
            instruction.align = int(self.after("align") or 1)
            instruction.scope = self.after("syncscope", 2).strip('"')
            named = next((token for token in self.tokens if token in _ACQUIRE_RELEASE), None)
            instruction.ordering = _ACQUIRE_RELEASE[named] if named else Ordering.RELAXED
        if read := _READERS.get(opcode):
            instruction.words = self.words()
            read(self, instruction)
        return instruction

    def _operands(self, instruction: Instruction) -> None:
        """Typed values and labels, then any bare indices."""
        operands = []
        while (token := self.peek()) not in ("\n", ")", "align", "addrspace"):
            if token in (",", "]") or (token == "[" and instruction.opcode == "switch"):
                self.at += 1
            elif self.accept("label"):
                instruction.labels += (self.next(),)
            elif token.isdigit():
                instruction.indices += (int(self.next()),)
            elif token in _ORDERINGS or self.accept("void"):
                break
            else:
                operands.append(self.typed_value())
        instruction.operands = tuple(operands)

    def _type_then_operands(self, instruction: Instruction) -> None:
        instruction.type = self.type()
        self._operands(instruction)

    def _binary(self, instruction: Instruction) -> None:
        left = self.typed_value()
        self.at += 1
        in_expression = not instruction.result
        instruction.type = left.type
        instruction.operands = (left, self.typed_value() if in_expression else self.value(left.type))

    def _cast(self, instruction: Instruction) -> None:
        instruction.operands = (self.typed_value(),)
        self.at += 1
        instruction.type = self.type()

    def _phi(self, instruction: Instruction) -> None:
        instruction.type = self.type()
        while self.accept("["):
            instruction.operands += (self.value(instruction.type),)
            instruction.labels += (self.tokens[self.at + 1],)
            self.at += 3
            self.accept(",")

    def _call(self, instruction: Instruction) -> None:
        instruction.type = self.type()
        if self.peek() == "(":
            self._skip_group()
        if self.accept("asm"):
            while self.peek()[0] != '"':
                self.at += 1
            text, constraints = self.tokens[self.at], self.tokens[self.at + 2]
            instruction.assembly = (unescape(text).decode(errors="replace"), constraints[1:-1])
            self.at += 3
        else:
            instruction.callee = self.value(self._types.named("ptr"))
        instruction.operands = tuple(self.arguments())


_MEMORY = {"load", "store", "atomicrmw", "cmpxchg", "fence", "alloca"}
_ACQUIRE_RELEASE = {name: Ordering(name) for name in ("acquire", "release", "acq_rel")} | {"seq_cst": Ordering.BOTH}
_ORDERINGS = {"syncscope", "unordered", "monotonic", *_ACQUIRE_RELEASE}
_PLAIN = "store atomicrmw cmpxchg select fneg freeze br switch ret extractvalue insertvalue"
_READERS: dict[str, Callable[[Line, Instruction], None]] = {
    **dict.fromkeys([*_PLAIN.split(), "extractelement", "insertelement", "shufflevector"], Line._operands),
    **dict.fromkeys(("load", "getelementptr", "alloca"), Line._type_then_operands),
    **dict.fromkeys(BINARY | {"icmp", "fcmp"}, Line._binary),
    **dict.fromkeys(CASTS, Line._cast),
    **dict.fromkeys(("call", "invoke", "callbr"), Line._call),
    "phi": Line._phi,
}
