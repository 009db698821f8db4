"""TTIR's element-wise operations, on one element."""

from __future__ import annotations

import re

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.scalars import float_bits
from gpurepair.ir import nodes as il
from gpurepair.ir.operations import FUNCTION_PREFIX, MATH_PREFIX
from gpurepair.triton.code import Code
from gpurepair.triton.ttir import Op

_FLOATS = {"f16": il.F16, "bf16": il.BF16, "f32": il.F32, "f64": il.F64}
_SAME_MEANING = {
    "addi": "add", "subi": "sub", "muli": "mul", "divsi": "sdiv", "divui": "udiv", "remsi": "srem", "remui": "urem",
    "andi": "and", "ori": "or", "xori": "xor", "shli": "shl", "shrsi": "ashr", "shrui": "lshr", "minsi": "smin",
    "maxsi": "smax", "minui": "umin", "maxui": "umax", "mulhiui": "umulhi", "absi": "abs", "select": "select",
    "extsi": "sext", "extui": "zext", "trunci": "trunc", "ptr_to_int": "bitcast", "int_to_ptr": "bitcast",
    "addf": "fadd", "subf": "fsub", "mulf": "fmul", "divf": "fdiv", "precise_divf": "fdiv", "remf": "frem",
    "negf": "fneg", "extf": "fpconvert", "truncf": "fpconvert",
    **{name: name for name in ("sitofp", "uitofp", "fptosi", "fptoui", "bitcast")},
    **{name: MATH_PREFIX + name for name in "exp exp2 log log2 sqrt rsqrt sin cos erf floor ceil fma".split()},  # noqa: SIM905
    "absf": f"{MATH_PREFIX}fabs", "precise_sqrt": f"{MATH_PREFIX}sqrt", "maxnumf": f"{MATH_PREFIX}fmax",
    "minnumf": f"{MATH_PREFIX}fmin", "maximumf": f"{MATH_PREFIX}maximum", "minimumf": f"{MATH_PREFIX}minimum",
}  # fmt: skip
_OTHERS = ("tt.addptr", "tt.fp_to_fp", "tt.clampf", "tt.extern_elementwise")


def type_of(text: str) -> il.Type:
    """A float of eight bits is kept as its bits."""
    if text.startswith("!tt.ptr"):
        return il.PTR
    if re.fullmatch(r"i(1|8|16|32|64)", text):
        return il.Type("i", int(text[1:]))
    if text not in _FLOATS and not text.startswith("f8"):
        raise UnsupportedError(f"the type {text} is not modelled")
    return _FLOATS.get(text, il.I8)


def pointee_of(pointer: str) -> il.Type:
    """As it lies in memory, where a truth value takes a byte."""
    type_ = type_of(re.sub(r"^!tt\.ptr<|(, \d+)?>$", "", pointer))
    return il.I8 if type_ == il.BOOL else type_


def is_elementwise(op: Op) -> bool:
    dialect, _, name = op.name.partition(".")
    is_known = dialect in ("arith", "math") or op.name in _OTHERS or (dialect == "tt" and name in _SAME_MEANING)
    return is_known and len(op.results) == 1 and "pure = false" not in op.text


def compute(op: Op, args: list[il.Operand], code: Code) -> il.Operand:
    name, result = op.name.partition(".")[2], type_of(op.results[0].type)
    if name == "constant":
        return _constant(op, result)
    if name == "addptr":
        index = args[1] if args[1].type == il.I64 else code.assign("sext", il.I64, args[1])
        size = il.Const(pointee_of(op.results[0].type).size, il.I64)
        return code.assign("offset", il.PTR, args[0], code.assign("mul", il.I64, index, size))
    if name == "bitcast" and args[0].type == result:
        return args[0]
    is_tiny = name not in ("select", "bitcast") and any(each.type[:2] == "f8" for each in op.operands + op.results)
    if name in ("cmpi", "cmpf") and not is_tiny:
        return _compare(op.text.partition(",")[0].strip(), name == "cmpf", args[0], args[1], code)
    if name in _SAME_MEANING and not is_tiny:
        return code.assign(_SAME_MEANING[name], result, *args)
    # Its attributes and types tell two such functions apart.
    details = re.sub(r"%[\w$.#-]+|tensor<(\d+x)*| loc\(.*", "", op.text)
    symbol = re.search(r'symbol = "(\w+)"', op.text)
    return code.assign(f"{FUNCTION_PREFIX}{details.encode().hex()}.{symbol[1] if symbol else name}", result, *args)


def _constant(op: Op, type_: il.Type) -> il.Const:
    literal = op.text.partition(" loc(")[0].rpartition("} ")[2].partition(" : ")[0].strip()
    literal = literal.removeprefix("dense<").removesuffix(">")
    literal = {"true": "1", "false": "0"}.get(literal, literal)
    if re.fullmatch(r"0x[0-9A-F]+" if op.results[0].type[0] != "i" else r"-?\d+", literal):
        return il.Const(int(literal, 0) % (1 << type_.bits), type_)
    if not re.fullmatch(r"[-+.\deE]+", literal) or not (type_.is_float or float(literal) == 0):
        raise op.unmodelled(f"the constant {literal[:20]}")
    return il.Const(float_bits(float(literal), type_) if type_.is_float else 0, type_)


def _compare(predicate: str, of_floats: bool, left: il.Operand, right: il.Operand, code: Code) -> il.Operand:
    def negated(value: il.Operand) -> il.Operand:
        return code.assign("xor", il.BOOL, value, il.Const(1, il.BOOL))

    if predicate[1:] in ("gt", "ge"):
        predicate, left, right = predicate.replace("g", "l"), right, left
    if not of_floats:
        return code.assign(predicate, il.BOOL, left, right)
    if predicate in ("oeq", "olt", "ole", "uno"):
        return code.assign(f"f{predicate}", il.BOOL, left, right)
    if predicate == "one":
        sides = (code.assign("folt", il.BOOL, *pair) for pair in ((left, right), (right, left)))
        return code.assign("or", il.BOOL, *sides)
    opposite = {"une": "oeq", "ueq": "one", "ult": "oge", "ule": "ogt", "ord": "uno"}[predicate]
    return negated(_compare(opposite, True, left, right, code))
