"""The prediction, against injection and against figures worked out from the kernels."""

import numpy as np
import pytest

from gpurepair.analyses.resilience import Counts, Outcomes, Part, Settings, analyse
from gpurepair.analyses.resilience.advice import protections
from gpurepair.api.inputs import prepare, split_keywords
from gpurepair.deadline import Deadline
from gpurepair.ir.nodes import Position
from gpurepair.options import Source

SOURCE = b"""
#define T threadIdx.x
#define G (blockIdx.x * blockDim.x + T)
__global__ void masked(const int* a, int* out) { out[G] = a[G] & 0xff; }
__global__ void copied(const float* x, float* out) { out[G] = x[G]; }
__global__ void absorbed(const float* x, float* out) { out[G] = x[G] + 1024.0f; }
__global__ void overwritten(const int* a, int* out) { out[G] = a[G]; out[G] = 1; }
__global__ void guarded(int* out) { unsigned i = G; if (i < 64) out[i] = -1; }
__global__ void counted(const int* a, int* out) { int s = 0; for (int i = 0; i < 8; i++) s += 3; out[G] = s; }
__global__ void flagged(int* out) { out[0] = blockDim.x; }
__global__ void reduced(const float* x, float* out) {
  __shared__ float s[32];
  s[T] = x[G];
  __syncthreads();
  for (int k = 16; k > 0; k >>= 1) { if (T < k) s[T] += s[T + k]; __syncthreads(); }
  if (T == 0) out[blockIdx.x] = s[0];
}
__global__ void shuffled(const float* x, float* out) {
  float v = expf(x[G]), sum = v;
  for (int k = 16; k; k /= 2) sum += __shfl_xor_sync(~0u, sum, k);
  out[G] = v / sum;
}
__global__ void binned(const int* a, int* out, int* most) { atomicAdd(&out[a[G] / 8], 1); atomicMax(most, a[G]); }
__global__ void clamped(const int* a, int* out) {
  int i = G, left = i > 0 ? i - 1 : 0, right = i < 63 ? i + 1 : 63;
  out[i] = a[left] < a[right] ? a[left] : a[right];
}
__global__ void hashed(const unsigned* a, unsigned char* out) { out[G] = (a[G] * 2654435761u) >> 26; }
__global__ void cleared(char* out) { memset(out + 8 * G, 1, T % 8 + 1); }
struct Point { float x, y, z; };
__global__ void moved(const Point* points, Point* out) { out[G] = points[63 - G]; }
"""


@pytest.fixture(scope="module")
def scenarios():
    arrays = {"x": np.random.default_rng(0).uniform(1, 2, 64)}
    options, inputs = split_keywords(block_dim=32, grid_dim=2, arrays=arrays)
    return {each.kernel.name: each for each in prepare(Source("kernels.cu", SOURCE, "cuda"), options, inputs)}


def analysed(scenario, **settings):
    return analyse(scenario, Settings(**settings), Deadline())


def instruction(result, operation):
    return next(part for part in result.instructions if part.operation == operation)


@pytest.mark.parametrize(
    ("name", "operation", "settings", "expected"),
    [
        ("masked", "load i32", {}, (8 / 32, 24 / 32, 0)),
        ("copied", "load f32", {}, (1, 0, 0)),
        ("copied", "load f32", {"tolerance": 2**-10}, (18 / 32, 14 / 32, 0)),
        ("absorbed", "load f32", {}, (23 / 32, 9 / 32, 0)),
        ("overwritten", "load i32", {}, (0, 1, 0)),
        ("guarded", "add i32", {}, (1, 0, 0)),
        ("guarded", "offset ptr", {}, (19 / 64, 0, 45 / 64)),
        ("flagged", "block_dim.x i32", {}, (1 / 64, 63 / 64, 0)),
    ],
)
def test_masking_follows_from_the_values(scenarios, name, operation, settings, expected):
    part = instruction(analysed(scenarios[name], inject=1500, **settings), operation)
    assert part.predicted == pytest.approx(expected, abs=0.02)
    assert part.injected.fractions == pytest.approx(expected, abs=0.12)


@pytest.mark.parametrize("name", ["reduced", "shuffled", "binned", "clamped", "hashed", "moved", "counted"])
def test_prediction_agrees_with_injection(scenarios, name):
    result = analysed(scenarios[name], inject=1500)
    assert result.injected.total == 1500
    assert result.predicted == pytest.approx(result.injected.fractions, abs=0.06)


def test_a_hang_is_a_crash(scenarios):
    result = analysed(scenarios["counted"], inject=2000)
    counter = [part for part in result.instructions if part.operation == "add i32" and part.executions > 64][-1]
    assert counter.injected.crash > 0
    assert counter.predicted.crash > 0


def test_a_wild_length_crashes_only_its_own_run(scenarios):
    result = analysed(scenarios["cleared"], inject=200)
    assert result.injected.sdc > 0
    assert instruction(result, "urem i32").injected.fractions.crash > 0.25


def test_injection_is_seeded_whatever_the_number_of_jobs(scenarios):
    done = []
    first = analyse(scenarios["masked"], Settings(inject=5000, jobs=3), Deadline(), done.append)
    assert first == analysed(scenarios["masked"], inject=5000)
    assert len(done) > 1
    assert sum(done) == 5000


def test_intervals_are_wilsons():
    assert Counts(10, 90, 0).interval(10) == pytest.approx((0.0552, 0.1744), abs=1e-4)
    assert Counts(10, 90, 0).interval(0) == pytest.approx((0, 0.0370), abs=1e-4)


def test_advice_is_better_than_greedy():
    shares = [(30, 0.9), (25, 0.8), (25, 0.8), (20, 0.0)]
    lines = [Part(Position("k.cu", n), count, Outcomes(sdc, 1 - sdc, 0)) for n, (count, sdc) in enumerate(shares, 1)]
    none, half, everything = protections(lines, [0, 0.5, 1])
    assert (none.lines, none.coverage) == ((), 0)
    assert ([line.line for line in half.lines], half.cost, half.coverage) == ([2, 3], 0.5, pytest.approx(40 / 67))
    assert (everything.cost, everything.coverage) == (0.8, 1)
