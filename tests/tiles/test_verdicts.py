"""From TTIR to a verdict, with neither Triton nor PyTorch."""

from dataclasses import replace

import pytest
from tiles.ttir_text import CONTIGUOUS, INPUT, OUTPUT, N, check, ttir

from gpurepair import Result, Source, UnsupportedError
from gpurepair.ir.launch import Formula
from gpurepair.options import LaunchOptions, Options
from gpurepair.triton.describing import AS_CALLED, AS_FILLED
from gpurepair.triton.lowering import IN_PLACE
from gpurepair.triton.ttir import read_ttir, walk

COPY = """
%v = tt.load %xi, %live : POINTERS
tt.store %yi, %v, %live : POINTERS
"""
MIRROR = """
%top = arith.constant dense<127> : INTS
%j = arith.xori %i, %top : INTS
%ok = arith.cmpi slt, %j, %ns : INTS
%yj = tt.addptr %ys, %j : POINTERS, INTS
tt.store %yi, %i, %live : POINTERS
BARRIER
%v = tt.load %yj, %ok : POINTERS
"""
SUM = """
%v = tt.load %xi, %live, %range : POINTERS
%s = "tt.reduce"(%v) <{axis = 0 : i32}> ({
^bb0(%a: i32, %b: i32):
%c = arith.addi %a, %b : i32
tt.reduce.return %c : i32
}) : (INTS) -> i32
"""


def kinds(result):
    return {each.kind for each in result.defects if each.confirmed}


def test_a_masked_copy_is_proved_for_every_size():
    result = check(COPY)
    assert result.verdict == "verified"
    assert "as launched at k.py:99, for every size with x.stride(0) == 1" in result.assumptions


def test_a_missing_mask_is_a_defect_even_if_the_example_is_a_whole_number_of_tiles():
    result = check(COPY.replace("%v, %live", "%v"))
    assert (result.verdict, kinds(result)) == ("defective", {"bounds"})
    assert result.defects[0].locations[0].line == 2 and result.defects[0].witness.arguments["n"] % 128


def test_a_stride_taken_for_one_is_a_condition_that_can_be_stated():
    result = check(COPY, guards=())
    assert (result.verdict, result.conditions, kinds(result)) == ("conditional", ("x.is_contiguous()",), {"bounds"})
    stated = check(COPY, Options(launch=LaunchOptions(requires=result.conditions)), guards=())
    assert stated.verdict == "verified" and "x.is_contiguous()" in stated.assumptions


def test_a_launch_with_no_wrapper_is_checked_as_it_is():
    result = check(COPY.replace(", %live", ""), guards=(), has_wrapper=False)
    assert result.verdict == "verified" and "as launched at k.py:99, for x of shape (1024,)" in result.assumptions


@pytest.mark.parametrize("barrier", ["ttg.barrier all", "gpu.barrier"])
def test_a_barrier_orders_a_store_and_a_load_of_another_element(barrier):
    assert check(MIRROR.replace("BARRIER", barrier)).verdict == "verified"


def test_a_race_is_told_in_elements_and_programs():
    result = check(MIRROR.replace("BARRIER\n", ""), example=128)
    first, second = (each.thread.element for each in result.defects[0].occurrences)
    assert first[0] ^ second[0] == 127
    text = str(Result(Source("k.py", b"", "python"), Options(), (result,)))
    assert f"Write by element [{first[0]}] of program 0, at k.py:5:5" in text
    assert "grid = 1" in text and "blockDim" not in text and "gpurepair run" not in text


def test_a_tile_may_be_updated_in_place_but_not_read_back():
    result = check("%v = tt.load %yi, %live : POINTERS\ntt.store %yi, %i, %live : POINTERS")
    assert result.verdict == "verified" and IN_PLACE in result.assumptions
    assert kinds(check("tt.store %yi, %i, %live : POINTERS\n%v = tt.load %yi, %live : POINTERS")) == {"race"}


def test_every_warp_loads_a_scalar_so_it_may_not_be_updated_in_place_if_they_use_it():
    body = """
%v = tt.load %x : !tt.ptr<i32>
%w = arith.addi %v, %c1 : i32
tt.store %x, %w : !tt.ptr<i32>
"""
    used = body + "%vs = tt.splat %v : i32 -> INTS\ntt.store %yi, %vs, %live : POINTERS"
    assert check(body, grid=1).verdict == check(used, grid=1, warps=1).verdict == "verified"
    assert kinds(check(used, grid=1)) == {"race"}


def test_arguments_that_overlap_race_across_programs():
    shifted = INPUT._replace(offset_bytes=4 * 128)
    result = check(COPY, y=shifted)
    assert result.verdict == "defective" and "race" in kinds(result)
    assert check(COPY, y=INPUT).verdict == "verified"


def test_programs_that_store_their_own_sums_to_one_cell_race():
    assert kinds(check(SUM + "tt.store %y, %s : !tt.ptr<i32>")) == {"race"}
    add = "%old = tt.atomic_rmw add, acq_rel, gpu, %y, %s : (!tt.ptr<i32>, i32) -> i32"
    assert check(SUM + add).verdict == "verified"


@pytest.mark.parametrize(
    ("ordering", "atomics_wait", "verdict"),
    [("acq_rel", True, "verified"), ("acquire", True, "defective"), ("acq_rel", False, "defective")],
)
def test_an_atomic_that_releases_waits_for_its_programs_stores(ordering, atomics_wait, verdict):
    body = f"""
tt.store %yi, %i, %live : POINTERS
%old = tt.atomic_rmw add, {ordering}, gpu, %yi, %i, %live : (POINTERS, INTS, tensor<128xi1>) -> INTS
"""
    assert check(body, atomics_wait=atomics_wait).verdict == verdict


def test_programs_may_store_the_same_sum():
    same = SUM.replace("%v = tt.load %xi, %live, %range : POINTERS", "%v = arith.addi %range, %ns : INTS")
    result = check(same + "tt.store %y, %s : !tt.ptr<i32>")
    assert result.verdict == "verified" and "tolerated" in result.warnings[0]


def test_a_race_that_the_example_is_too_small_for_is_a_defect():
    result = check("tt.store %y, %pid : !tt.ptr<i32>", example=100)
    assert (result.verdict, kinds(result)) == ("defective", {"race"})


def test_an_offset_overflows_only_below_a_limit_that_the_wrapper_sets():
    body = """
%four = arith.constant dense<4> : INTS
%j = arith.muli %i, %four : INTS
%yj = tt.addptr %ys, %j : POINTERS, INTS
tt.store %yj, %i, %live : POINTERS
"""
    wide = OUTPUT._replace(storage_bytes=Formula("*", (16, N)))
    assert check(body, y=wide).verdict == "verified"
    assert check(body, y=wide, guards=[CONTIGUOUS, Formula("<=", (N, 2**29))]).verdict == "verified"
    assert "overflow" in kinds(check(body, y=wide, guards=[CONTIGUOUS, Formula("<=", (N, 2**30))]))
    assert "overflow" in kinds(check(body, y=wide, example=2**30))


@pytest.mark.parametrize(("step", "verdict"), [(128, "verified"), (129, "defective")])
def test_a_loop_carries_its_pointers(step, verdict):
    body = f"""
%step = arith.constant dense<{step}> : INTS
%p = scf.for %k = %c0 to %n step %c128 iter_args(%q = %yi) -> (POINTERS)  : i32 {{
%left = arith.subi %n, %k : i32
%lefts = tt.splat %left : i32 -> INTS
%ok = arith.cmpi slt, %range, %lefts : INTS
tt.store %q, %range, %ok : POINTERS
%next = tt.addptr %q, %step : POINTERS, INTS
scf.yield %next : POINTERS
}}
"""
    assert check(body, grid=1).verdict == verdict


@pytest.mark.parametrize(("mask", "verdict"), [("%mt", "verified"), ("%mr", "defective")])
def test_a_transposed_tile_needs_a_transposed_mask(mask, verdict):
    body = f"""
%p = tt.reshape %yi : POINTERS -> tensor<8x16x!tt.ptr<i32>>
%pt = tt.trans %p {{order = array<i32: 1, 0>}} : tensor<8x16x!tt.ptr<i32>> -> tensor<16x8x!tt.ptr<i32>>
%m = tt.reshape %live : tensor<128xi1> -> tensor<8x16xi1>
%mt = tt.trans %m {{order = array<i32: 1, 0>}} : tensor<8x16xi1> -> tensor<16x8xi1>
%mr = tt.reshape %live : tensor<128xi1> -> tensor<16x8xi1>
%zero = arith.constant dense<0> : tensor<16x8xi32>
tt.store %pt, %zero, {mask} : tensor<16x8x!tt.ptr<i32>>
"""
    assert check(body, example=100).verdict == verdict


def test_a_scatter_needs_distinct_indices_and_the_example_may_show_that_it_lacks_them():
    body = """
%j = tt.load %xi, %live : POINTERS
%yj = tt.addptr %ys, %j : POINTERS, INTS
tt.store %yj, %i, %live : POINTERS
"""
    result = check(body, example=4)
    assert result.verdict == "conditional" and "distinct(x)" in result.conditions
    assert not {AS_CALLED, AS_FILLED} & set(result.conditions)
    twice = INPUT._replace(contents=b"".join(each.to_bytes(4, "little") for each in (0, 2, 2, 3)))
    result = check(body, example=4, x=twice)
    assert (result.verdict, result.defects[0].element) == ("defective", "y[2]")


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("tt.call @helper(%x) : (!tt.ptr<i32>) -> ()", "k.py:1:5: the operation tt.call is not modelled"),
        (
            '%v = tt.elementwise_inline_asm "st.u32 [$1], 0;" {pure = false} %i : INTS -> INTS',
            "inline assembly that may touch memory",
        ),
        (
            "scf.while : () -> () {\n%v = tt.atomic_cas acq_rel, gpu, %y, %c0, %c1 : (!tt.ptr<i32>, i32, i32) -> i32\n"
            "%held = arith.cmpi eq, %v, %c1 : i32\nscf.condition(%held)\n} do {\nscf.yield\n}",
            "a loop that waits for another program",
        ),
    ],
)
def test_what_is_not_modelled_is_unknown_and_named(body, named):
    result = check(body)
    assert (result.verdict, result.exit_code) == ("unknown", 4) and named in result.reason


def test_a_launch_that_could_not_be_compiled_is_unknown():
    assert check(COPY, error=UnsupportedError("k.py:99: no")).reason == "k.py:99: no"


def test_a_partial_check_is_no_proof():
    options = Options()
    assert check(COPY, replace(options, check=replace(options.check, races=False))).verdict == "unrefuted"


def test_positions_follow_calls_and_leave_out_tritons_own_files():
    aliases = """\
#loc1 = loc("/lib/triton/standard.py":7:1)
#loc2 = loc("a b/\\C3\\A9.py":3:4)
#loc3 = loc("k.py":20:9)
#loc4 = loc("total"(#loc2))
#loc5 = loc(callsite(#loc4 at #loc3))
#loc6 = loc(callsite(#loc1 at #loc5))
"""
    text = aliases + ttir("gpu.barrier").replace('loc("k.py":1:5)', "loc(#loc6)")
    (position,) = (op.position for op in walk(read_ttir(text, "/lib/triton/")) if op.name == "gpu.barrier")
    assert (str(position), str(position.caller)) == ("a b/é.py:3:4", "k.py:20:9")


def test_text_that_is_not_ttir_is_refused():
    with pytest.raises(UnsupportedError, match="cannot be read"):
        read_ttir(ttir("%v = arith.addi %missing, %i : INTS"))
