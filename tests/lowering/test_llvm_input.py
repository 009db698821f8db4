"""LLVM IR that the user gives."""

import random
import re

import pytest

from gpurepair.errors import CompileError, GpurepairError
from gpurepair.ir import nodes

OLD_STYLE = """; typed by hand, with the kernel marked as older compilers did
target triple = "nvptx64-nvidia-cuda"
@"the tile" = addrspace(3) global [8 x i32] undef
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare void @llvm.nvvm.barrier0()
define void @shift(ptr, <2 x i32>) {
  %3 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %cell = getelementptr [8 x i32], ptr addrspace(3) @"the tile", i32 0, i32 %3
  %sum = add <2 x i32> %1, splat (i32 1)
  %wide = bitcast <2 x i32> %sum to i64
  %odd = trunc i64 %wide to i24
  store i24 %odd, ptr addrspace(3) %cell
  switch i32 %3, label %done [ i32 1, label %wait
                               i32 2, label %wait ]
wait:
  call void @llvm.nvvm.barrier0()
  br label %done
done:
  %value = phi float [ 1.5, %wait ], [ poison, %2 ]
  store float %value, ptr %0
  ret void
}
!nvvm.annotations = !{!0, !1}
!0 = !{ptr @shift, !"kernel", i32 1}
!1 = !{ptr @shift, !"maxntidx", i32 8}
!llvm.module.flags = !{!2}
!2 = !{i32 2, !"Debug Info Version", i32 3}
"""


def kinds(kernel):
    return [type(s) for block in kernel.blocks for s in block.statements if not isinstance(s, nodes.Assign)]


@pytest.mark.parametrize("text", [OLD_STYLE, "\ufeff" + OLD_STYLE.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_ir_of_any_age_and_layout_is_read(lower, text):
    kernel = lower(text, "llvm")["shift"]
    assert (kernel.max_threads, kernel.position[:2]) == (8, ("kernel.ll", 6))
    assert [array.label for array in kernel.arrays] == ["arg0", "the tile"]
    assert kinds(kernel) == [nodes.Store, nodes.Havoc, nodes.Barrier, nodes.Store]


def test_opencl_ir_of_another_compiler_has_its_ids_and_barriers(lower):
    text = """target triple = "spir64"
    declare i64 @_Z13get_global_idj(i32)
    declare void @_Z7barrierj(i32)
    define spir_kernel void @k(ptr addrspace(1) %a) {
      %i = call i64 @_Z13get_global_idj(i32 1)
      call void @_Z7barrierj(i32 2)
      store i64 %i, ptr addrspace(1) %a
      ret void
    }"""
    kernel = lower(text, "llvm")["k"]
    assert kinds(kernel) == [nodes.Barrier, nodes.Store]
    assert "thread.y" in [getattr(statement, "op", "") for statement in kernel.blocks[0].statements]
    assert not kernel.assumptions


def test_the_handle_of_a_texture_reference_is_a_plain_value(lower):
    text = """@image = addrspace(1) global i64 undef
    define ptx_kernel void @k(ptr %out) {
      %handle = call i64 @llvm.nvvm.texsurf.handle.internal.p1(ptr addrspace(1) @image)
      store i64 %handle, ptr %out
      ret void
    }"""
    assert kinds(lower(text, "llvm")["k"]) == [nodes.Store]


def test_a_syntax_error_has_its_file_and_line(lower):
    with pytest.raises(CompileError, match=r"^kernel\.ll:9:"):
        lower(OLD_STYLE.replace("add <2", "ad <2"), "llvm")


def test_ir_that_breaks_llvms_rules_is_an_error_and_does_not_end_the_process(lower):
    with pytest.raises(CompileError, match=r"^kernel\.ll: Instruction does not dominate"):
        lower(
            OLD_STYLE.replace("%1, splat", "%later, splat").replace("  ret", "%later = freeze <2 x i32> %1\nret"),
            "llvm",
        )


def test_a_mistake_on_which_llvm_aborts_is_an_error_too(lower):
    with pytest.raises(CompileError, match=r"^kernel\.ll: "):
        lower(OLD_STYLE.replace('!"kernel", ', ""), "llvm")


def test_damaged_ir_gives_a_kernel_or_a_message(lower):
    chance, words = random.Random(3), re.findall(r"\s+|\S+", OLD_STYLE)
    outcomes = set()
    for _ in range(12):
        damaged = list(words)
        damaged[chance.randrange(len(words))] = chance.choice(words)
        try:
            outcomes.add(type(*lower("".join(damaged), "llvm").values()))
        except GpurepairError as error:
            assert str(error).startswith("kernel.ll:")
            outcomes.add(type(error))
    assert {nodes.Kernel, CompileError} <= outcomes
