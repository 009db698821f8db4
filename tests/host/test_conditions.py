import math
import operator
import random
import struct

import pytest

from gpurepair.deadline import Deadline
from gpurepair.engine.inputs import evaluate
from gpurepair.errors import AnnotationError, UsageError
from gpurepair.ir.launch import Formula
from gpurepair.ir.nodes import F32, I8, I32, Address, Kernel, Parameter, Program, Var
from gpurepair.launches import find_launches
from gpurepair.launches.conditions import read_condition
from gpurepair.options import LaunchOptions, Options, Source

SCALE = Kernel(
    "scale",
    (
        Parameter("data", Address("data"), index=0),
        Parameter("count", Var("count", I32), index=1),
        Parameter("alpha", Var("alpha", F32), index=2),
        Parameter("shape.tag", Var("tag", I8), signed=False, index=3),
        Parameter("shape.rows", Var("rows", I32), index=3),
    ),
    (),
    (),
)
FILL = Kernel("fill", (Parameter("size", Var("size", I32)),), (), ())


def holds(text, **values):
    (conditions,) = read_condition(text, [SCALE], ["TILE=16"])
    known = {name.replace("_", "."): value for name, value in values.items()}
    return all(evaluate(each.expression, known) for each in conditions)


def bits(value):
    return struct.unpack("<I", struct.pack("<f", value))[0]


def launch_of(**given):
    options = Options(launch=LaunchOptions(block=(32, 1, 1), **given))
    ((launch,),) = find_launches(Source("k.cu", b"", "cuda"), Program((SCALE,)), options, Deadline())
    return launch


def test_conditions_have_the_meaning_of_c():
    assert holds("count / 2 == -3 && count % 2 == -1", count=-7)
    assert holds("shape.rows == blockDim.x * TILE + 010 + 0x10u", shape_rows=56, blockDim_x=2)
    assert holds("get_global_size(1) == 12 && ~count == -1", blockDim_y=3, gridDim_y=4, count=0)
    assert [holds("is_pow2(count)", count=n) for n in (0, 1, 6, 8)] == [False, True, False, True]


@pytest.mark.parametrize("op", ["lt <", "le <=", "gt >", "ge >=", "eq ==", "ne !="])
def test_floats_compare_as_floats(op):
    name, symbol = op.split()
    for constant in (-1.5, 0.0, 2.0):
        for value in (-math.inf, -2.0, -1.5, -0.0, 0.0, 1e-30, 2.0, math.inf, math.nan):
            assert holds(f"alpha {symbol} {constant}f", alpha=bits(value)) == getattr(operator, name)(value, constant)


def test_a_condition_applies_to_the_kernels_that_have_its_names():
    assert [bool(condition) for condition in read_condition("size > 0", [SCALE, FILL])] == [False, True]
    with pytest.raises(UsageError, match="no one kernel"):
        read_condition("size > count", [SCALE, FILL])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cuont > 0", "did you mean 'count'"),
        ("blockDim == 32", "did you mean 'blockDim.x'"),
        ("threadIdx.x < 3", "differs between threads"),
        ("count = 3", "did you mean '=='"),
        ("data[0] > 0", "cannot pick one element of 'data'"),
        ("alpha * 2 > 1", "can only be compared"),
        ("count / 0", "division by zero"),
        ("count >", "not a C expression"),
        ("1; int x = 2", "not a C expression"),
        pytest.param("(" * 4000 + "1" + ")" * 4000, "not a C expression", id="deep"),
        pytest.param("1" + "+1" * 500, "nested more than", id="long"),
    ],
)
def test_a_bad_condition_is_explained(text, message):
    with pytest.raises(UsageError, match=message):
        read_condition(text, [SCALE])


def test_fuzzed_conditions_are_read_or_refused():
    words = "count alpha data shape . rows -> [ ] ( ) ( ) , ? : ! ~ - + * / % << && == < = ++ & sizeof int struct min"
    words += " 0 1 08 1.5f 1e999 0x1p99999 0x 'a' 'ab' \"s\" L'x' é \\ # { } ... typedef _Alignof 9" + "9" * 50
    tokens, generator, read = [*words.split(), "\n", "\0"], random.Random(1), 0
    for _ in range(3000):
        text = " ".join(generator.choices(tokens, k=generator.randint(0, 5)))
        try:
            read += len(read_condition(text, [SCALE]))
        except UsageError as error:
            assert str(error).startswith("--requires=")
    assert read > 30


def test_arguments_by_name():
    launch = launch_of(arguments={"count": "0xffffffff", "alpha": "0.5f", "data": "null"})
    assert {condition.expression for condition in launch.conditions} == {
        Formula("==", pair) for pair in [("count", -1), ("alpha", bits(0.5)), ("data", 0)]
    }


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("shape.tag", "256", "0 to 255"), ("count", "1.5", "an integer"), ("Count", "1", "mean 'count'")],
)
def test_a_bad_argument_is_explained(name, value, message):
    with pytest.raises(UsageError, match=message):
        launch_of(arguments={name: value})


def test_arguments_by_position():
    launch = launch_of(positional_arguments={"scale": ("0x10", "*", "0x0000000500000007")}, array_bytes={"scale": (8,)})
    assert [condition.text for condition in launch.conditions] == ["count == 16", "shape.tag == 7", "shape.rows == 5"]
    assert launch.array_bytes == {"data": 8}
    with pytest.raises(AnnotationError, match="takes 3 scalars"):
        launch_of(positional_arguments={"scale": ("0x10",)})


def test_a_macro_has_its_last_definition():
    with pytest.raises(UsageError, match="'N'"):
        read_condition("size == N", [FILL], ["N=1", "N=(1 << 4)"])
