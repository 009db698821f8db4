"""The values that NVIDIA's headers compute, against NumPy's and against CUDA's definitions."""

import numpy as np
import pytest

from gpurepair.ir.nodes import Assign, Unmodelled

INTEGERS = {
    "__mul24(0x1ffffff, 3)": -3,
    "__umul24(0x1000002, 3)": 6,
    "__umulhi(0x80000000u, 6)": 3,
    "__clz(0) + __clzll(1)": 95,
    "__ffs(8) + __popc(7)": 7,
    "__brev(1) >> 28": 8,
    "__byte_perm(0x33221100, 0x77665544, 0x0246)": 0x00224466,
    "__funnelshift_l(0x80000000, 1, 33)": 3,
    "__funnelshift_rc(0, 5, 40)": 5,
    "__dp4a(0x01ff0203, 0x02020202, 1)": 11,
    "__vaddus4(0x00f001ff, 0x00200101)": 0x00FF02FF,
    "__vmaxs2(0xffff0002, 0x00010001)": 0x00010002,
    "__vsadu4(0x0105, 0x0401)": 7,
    "__vavgs2(0xfffd0002, 0x00000001)": -0x0001FFFE,
    "__vcmpltu4(0x01050203, 0x02040204)": -0x00FFFF01,
    "__dp2a_hi(0x0002ffff, 0x0304ffff, 1)": 3,
    "__hadd(-3, -4) + __rhadd(3, 4) + __uhadd(0xffffffffu, 1) / 0x40000000": 2,
    "__double2hiint(1.0) + __double2loint(__hiloint2double(0, 7))": 0x3FF00007,
    "llmax(1, 2) + ullmin(3, -1) + llabs(-4) + __mul64hi(-1, 1) + __ffsll(0)": 8,
    "lroundf(2.5f) + lrintf(2.5f) + __saturatef(7) + __frcp_rn(0.25f)": 10,
    "halved(256)": 8,
    "__sad(-2, 3, 1)": 6,
    "min(-1, 2u)": 2,
    "max(-1, -2) + abs(-4)": 3,
    "__float2int_rn(2.5f) + __float2int_ru(2.1f) + __float2int_rd(-0.5f)": 4,
    "__float_as_int(1.0f)": 0x3F800000,
    "std::pow(2.0f, 3) + sqrt(16) + ldexpf(1, 4)": 28,
    'isnan(nanf("")) + isinf(1.0f) + signbit(-0.0)': 2,
    "__half_as_ushort(__hfma(half(2), half(3), half(1)))": 0x4700,
    "__bfloat16_as_ushort(__float2bfloat16(1.5f) * nv_bfloat16(2))": 0x4040,
    "__high2float(__hadd2(make_half2(1, 2), __float2half2_rn(3)))": 5,
    "__hne(CUDART_NAN_FP16, half(1)) + 2 * __hneu(CUDART_NAN_FP16, half(1))": 2,
    "__nv_fp8_e4m3(1000.0f).__x": 0x7E,
    "__nv_fp8_e4m3(-17.0f).__x": 0xD8,
    "alignof(float4) + alignof(char3) + alignof(double2) + alignof(short4) + sizeof(float3)": 53,
}

OUT_OF_REACH = {
    "cg::this_cluster().sync();": "cluster",
    "*(int *)malloc(4) = 1;": "allocation",
    "halves<<<1, 1>>>(nullptr);": "launch",
    "cg::tiled_partition<64>(cg::this_thread_block()).sync();": "several warps",
}

SOURCE = f"""
#include <cmath>
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda_fp8.h>
namespace cg = cooperative_groups;

__device__ constexpr int halved(int n) {{ return n < 2 ? 0 : 1 + halved(n / 2); }}
__global__ void integers(int *out) {{ {" ".join(f"*out++ = {text};" for text in INTEGERS)} }}
__global__ void halves(half *a) {{ a[0] = a[1] * a[2]; }}
template <class T> __global__ void round_trip(float *values, int *codes) {{
  T narrow;
  narrow.__x = threadIdx.x;
  values[threadIdx.x] = float(narrow);
  codes[threadIdx.x] = T(float(narrow)).__x;
}}
template __global__ void round_trip<__nv_fp8_e4m3>(float *, int *);
template __global__ void round_trip<__nv_fp8_e5m2>(float *, int *);
__global__ void atomics(int *a) {{
  cuda::atomic_ref<int, cuda::thread_scope_device> count(a[0]);
  count += 2;
  cuda::atomic_ref<int>(a[1]).fetch_min(-(int)threadIdx.x, cuda::memory_order_relaxed);
  atomicInc((unsigned *)a + 2, 9);
  int votes = __syncthreads_count(threadIdx.x % 4 == 0);
  if (threadIdx.x == 0) a[3] = votes;
}}
{"".join(f"__global__ void beyond{number}() {{ {text} }}" for number, text in enumerate(OUT_OF_REACH))}
"""


def test_intrinsics(kernels, run):
    out = run(kernels["integers"], out=np.zeros(len(INTEGERS), np.int32)).arrays["out"]
    assert dict(zip(INTEGERS, out.tolist(), strict=True)) == INTEGERS


def test_a_half_operation_is_one_of_the_il(kernels):
    (block,) = kernels["halves"].blocks
    assert [
        each.op for each in block.statements if isinstance(each, Assign) and each.op not in ("offset", "bitcast")
    ] == ["fmul"]


@pytest.mark.parametrize(("name", "digits", "bias", "finite"), [("e4m3", 3, 7, 127), ("e5m2", 2, 15, 124)])
def test_every_finite_fp8_value(kernels, run, name, digits, bias, finite):
    arrays = {"values": np.zeros(finite, np.float32), "codes": np.zeros(finite, np.int32)}
    result = run(kernels[f"round_trip<__nv_fp8_{name}>"], finite, **arrays).arrays
    exponent, fraction = np.divmod(np.arange(finite), 1 << digits)
    expected = ((exponent > 0) + fraction / (1 << digits)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    assert result["values"].tolist() == expected.tolist()
    assert result["codes"].tolist() == list(range(finite))


def test_atomics_and_counting_barriers(kernels, run):
    result = run(kernels["atomics"], 64, a=np.zeros(4, np.int32))
    assert result.arrays["a"].tolist() == [128, -63, 4, 16]
    assert result.defects == ()


@pytest.mark.parametrize(("number", "construct"), list(enumerate(OUT_OF_REACH.values())))
def test_what_is_out_of_reach_is_named(kernels, number, construct):
    kernel = kernels[f"beyond{number}"]
    assert isinstance(kernel, Unmodelled)
    assert construct in str(kernel.error)


@pytest.mark.parametrize("width", [32, 64])
def test_hip_wavefronts(read, run, width):
    program = read(
        """#include <hip/hip_runtime.h>
        #if defined(__HIP_PLATFORM_AMD__) && !defined(__CUDA_ARCH__) && !defined(__CUDACC__)
        template <int N> __global__ void k(int *out) {
          int sum = N;
          for (int step = warpSize / 2; step; step /= 2) sum += __shfl_xor(sum, step);
          out[hipThreadIdx_x] = sum + __popcll(__ballot(1));
        }
        #endif
        void host(int *a) { hipLaunchKernelGGL(HIP_KERNEL_NAME(k<2>), 1, 64, 0, 0, a); hipDeviceSynchronize(); }""",
        language="hip",
        warp_size=width,
    )
    assert program.notes == ()
    assert set(run(program.kernels[0], 64, out=np.zeros(64, np.int32)).arrays["out"]) == {3 * width}
