import pytest
from soundness.algebra import CHECKS, run_check

from gpurepair.solvers.bitvectors import BitVectorScript
from gpurepair.symbolic.logic import eq
from gpurepair.symbolic.terms import Symbol, apply, variable


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_shortcut(check):
    cases = CHECKS[check]
    assert run_check(check, range(cases)) >= cases // 8, "too few cases were of any interest"


def test_a_function_of_its_own_result_has_a_bit_vector_encoding():
    function = Symbol("f", 0, 7)
    inner = apply(function, [variable("x", 0, 7)])
    script = BitVectorScript()
    script.require(eq(apply(function, [inner + 1]), 3))
    script.require(eq(inner, 2))
    assert len(script.unknowns) == 3
