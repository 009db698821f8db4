"""`gpurepair info`. The expected remarks are those of LLVM 22's `opt -passes=kernel-info` on the same IR."""

import json

import pytest

import gpurepair
from gpurepair import cli
from gpurepair.report.info import remark_lines

MODULE = """target triple = "nvptx64-nvidia-cuda"
@tile = addrspace(3) global [16 x float] undef
@rest = external addrspace(3) global [0 x i8]
declare void @outside(ptr)
define internal void @put(ptr %to) !dbg !4 {
  store float 0.0, ptr %to, !dbg !6
  ret void
}
define ptx_kernel void @top(ptr %out, i32 %n, ptr %callback) #0 !dbg !5 {
  %slot = alloca ptr
    #dbg_declare(ptr %slot, !8, !DIExpression(), !7)
  %many = alloca i16, i32 %n
  store ptr addrspacecast (ptr addrspace(3) @tile to ptr), ptr %slot, !dbg !7
  %kept = load ptr, ptr %slot, !dbg !7
  call void @put(ptr %kept), !dbg !7
  call void @put(ptr %out), !dbg !7
  call void %callback(), !dbg !7
  call void asm sideeffect "membar.gl;", ""(), !dbg !7
  call void @llvm.memcpy.p3.p0.i64(ptr addrspace(3) @rest, ptr %out, i64 8, i1 false), !dbg !7
  %ignored = load i8, ptr addrspace(3) @rest
  ret void
}
attributes #0 = { "nvvm.maxntid"="64,2" "omp_target_thread_limit"="128" }
!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "m.c", directory: "/src")
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "put", file: !2, line: 1, scopeLine: 2, type: !3, unit: !1, flags: DIFlagArtificial)
!5 = distinct !DISubprogram(name: "top", file: !2, line: 5, scopeLine: 5, type: !3, unit: !1)
!6 = !DILocation(line: 3, column: 9, scope: !4)
!7 = !DILocation(line: 6, column: 2, scope: !5)
!8 = !DILocalVariable(name: "p", scope: !5)
"""

TOP = """\
m.c:6:2 alloca ('%slot') for 'p' with static size of 8 bytes
<unknown>:0:0 alloca ('%many') without debug info with dynamic size
m.c:6:2 'store' instruction accesses memory in flat address space
m.c:6:2 'load' instruction ('%kept') accesses memory in flat address space
m.c:6:2 direct call to defined function, callee is artificial 'put'
m.c:6:2 direct call to defined function, callee is artificial 'put'
m.c:6:2 indirect call, callee is '%callback'
m.c:6:2 direct call to inline assembly, callee is 'asm sideeffect "membar.gl;", ""'
m.c:6:2 direct call, callee is '@llvm.memcpy.p3.p0.i64'
m.c:6:2 'llvm.memcpy.p3.p0.i64' call accesses memory in flat address space
m.c:5:0 ExternalNotKernel = 0
m.c:5:0 omp_target_thread_limit = 128
m.c:5:0 maxntidx = 64
m.c:5:0 maxntidy = 2
m.c:5:0 Allocas = 2
m.c:5:0 AllocasStaticSizeSum = 8
m.c:5:0 AllocasDyn = 1
m.c:5:0 DirectCalls = 4
m.c:5:0 IndirectCalls = 1
m.c:5:0 DirectCallsToDefinedFunctions = 2
m.c:5:0 InlineAssemblyCalls = 1
m.c:5:0 Invokes = 0
m.c:5:0 FlatAddrspaceAccesses = 3"""

CUDA = """__device__ int depth(int* p, int n) { return n > 1 ? depth(p + n, n - 1) * depth(p, n - 2) + n : *p; }
__device__ float twice(const float* p) { return 2 * *p; }
__global__ void __launch_bounds__(96) walk(int* out, int** far) {
  __shared__ int cache[10];
  int own[4];
  cache[threadIdx.x] = 1;
  own[threadIdx.x] = **far;
  out[0] = depth(cache, own[1]);
}
__device__ __noinline__ float kept(float x) { return expf(x); }
__global__ void other(float* x) {
  float r[4];
  for (int i = 0; i < 4; i++) r[i] = twice(x + i + threadIdx.x);
  __syncthreads();
  x[threadIdx.x] = kept(r[0] + r[1] + sinf(r[2]) + __shfl_xor_sync(~0u, r[3], 1));
}
"""


def spaces(function):
    return [remark.spaces for remark in function.remarks if remark.kind == "access"]


def test_the_remarks_are_llvms():
    lines = list(remark_lines(gpurepair.info(source=MODULE, language="llvm")))
    assert "remark: m.c:2:0: in artificial function 'put', ExternalNotKernel = 0" in lines
    expected = ["remark: {}: in function 'top', {}".format(*line.split(" ", 1)) for line in TOP.splitlines()]
    assert [line for line in lines if "function 'top'" in line] == expected


def test_a_flat_access_is_traced_through_locals_and_calls():
    info = gpurepair.info(source=MODULE, language="llvm")
    assert spaces(info["top"]) == [("private",), ("private",), ("global",)]
    assert spaces(info["put"]) == [("global", "shared")]


def test_a_local_that_escapes_may_hold_any_pointer():
    module = MODULE.replace("  %kept =", "  call void @outside(ptr %slot)\n  %kept =")
    assert spaces(gpurepair.info(source=module, language="llvm")["put"]) == [("global", "shared", "unknown")]


def test_totals_count_each_callee_once():
    top = gpurepair.info(source=MODULE, language="llvm")["top"]
    assert top.totals["FlatAddrspaceAccesses"] == 4
    assert (top.shared_bytes, top.dynamic_shared, top.recursive) == (64, True, False)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ("nounwind", [1, 1024, 4, 10]),
        ('"amdgpu-flat-work-group-size"="5000,5000" "amdgpu-waves-per-eu"="2,9"', [1, 1024, 4, 10]),
        ('"amdgpu-flat-work-group-size"="200,220" "amdgpu-waves-per-eu"="2,9"', [200, 220, 2, 9]),
        ('"amdgpu-flat-work-group-size"="1,256" "target-cpu"="gfx90a"', [1, 256, 1, 8]),
        ('"amdgpu-flat-work-group-size"="300,700" "target-cpu"="gfx1030"', [300, 700, 6, 15]),
        ('"amdgpu-lds-size"="20000"', [1, 1024, 4, 4]),
    ],
)
def test_amd_bounds(attributes, expected):
    module = (
        f'target triple = "amdgcn-amd-amdhsa"\ndefine void @f() #0 {{ ret void }}\nattributes #0 = {{ {attributes} }}'
    )
    properties = gpurepair.info(source=module, language="llvm")["f"].properties
    assert list(properties.values())[:8] == [1, *[2**32 - 1] * 3, *expected]


def test_source_keeps_only_what_an_optimiser_leaves():
    info = gpurepair.info(source=CUDA)
    assert sorted(function.name for function in info.functions) == ["depth", "kept", "other", "walk"]
    walk = info["walk"]
    assert (walk.properties["maxntidx"], walk.properties["AllocasStaticSizeSum"]) == (96, 16)
    assert (walk.shared_bytes, walk.recursive) == (40, True)
    assert [(remark.kind, remark.position.line) for remark in walk.remarks][:2] == [("alloca", 5), ("access", 7)]
    assert spaces(walk) == [("unknown",)]
    assert [remark.text for remark in info["other"].remarks] == ["direct call to defined function, callee is 'kept'"]


def test_a_function_that_is_inlined_can_still_be_asked_for():
    assert spaces(gpurepair.info(source=CUDA, kernel="twice")["twice"]) == [("unknown",)]


def test_instantiations_share_a_row_and_the_worst_comes_first():
    source = """template <int N> __global__ void stack(int* a) { int own[N] = {}; own[a[0]] = 1; a[1] = own[a[2]]; }
    __global__ void plain(int* a) { a[0] = 1; }
    void* kernels[] = {(void*)stack<8>, (void*)stack<32>};"""
    lines = str(gpurepair.info(source=source)).splitlines()
    assert [line.split()[:3] for line in lines[1:3]] == [["stack", "2", "128"], ["plain", "1", "0"]]
    assert not any(line.startswith("remark:") for line in lines)


def test_opencl_accesses_are_not_flat():
    source = "__kernel void k(__global int* g, __local int* l) { g[get_global_id(0)] = l[0]; }"
    (kernel,) = gpurepair.info(source=source, language="opencl").functions
    assert (kernel.name, kernel.properties["FlatAddrspaceAccesses"], kernel.dynamic_shared) == ("k", 0, True)


def test_the_command_prints_remarks_and_tables_or_json(tmp_path, capsys):
    path = tmp_path / "a module.ll"
    path.write_text(MODULE)
    assert cli.main(["info", str(path)]) == 0
    text = capsys.readouterr().out
    assert "remark: m.c:5:0: in function 'top', Allocas = 2\n" in text
    assert "global or shared" in text
    assert cli.main(["info", str(path), "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert [(f["name"], f["properties"]["Allocas"]) for f in document["functions"]] == [("put", 0), ("top", 2)]


@pytest.mark.parametrize(("text", "code", "message"), [("", 1, "defines no GPU function"), ("define", 2, "m.ll:1:")])
def test_bad_input_gets_a_message(tmp_path, capsys, text, code, message):
    (tmp_path / "m.ll").write_text(text)
    assert cli.main(["info", str(tmp_path / "m.ll")]) == code
    assert message in capsys.readouterr().err
