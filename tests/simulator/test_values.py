"""What kernels compute, against NumPy."""

import numpy as np
import pytest

from gpurepair.options import CheckOptions
from gpurepair.results import Witness
from gpurepair.simulator import Observer, Pattern, simulate

SOURCE = r"""
#include <cooperative_groups.h>
#define T threadIdx.x
#define ALL 0xffffffffu
__global__ void product(const float* a, const float* b, float* c, int n) {
  __shared__ float as[8][8], bs[8][8];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 8 + y, col = blockIdx.x * 8 + x;
  float sum = 0;
  for (int k = 0; k < n; k += 8) {
    as[y][x] = a[row * n + k + x];
    bs[y][x] = b[(k + y) * n + col];
    __syncthreads();
    for (int i = 0; i < 8; i++) sum += as[y][i] * bs[i][x];
    __syncthreads();
  }
  c[row * n + col] = sum;
}
__global__ void collatz(int* out) {
  int n = T + 1, steps = 0;
  while (true) {
    if (n == 1) break;
    steps++;
    if (n % 2 == 0) { n /= 2; continue; }
    n = 3 * n + 1;
  }
  out[T] = steps;
}
__global__ void swaps(int* out) {
  int a = 1, b = 2;
  for (int i = 0; i < T; i++) { int c = a; a = b; b = c; }
  out[T] = 10 * a + b;
}
__global__ void shuffles(int* index, int* up, int* down, int* across) {
  index[T] = __shfl_sync(ALL, (int)T, 3, 8);
  up[T] = __shfl_up_sync(ALL, (int)T, 2, 16);
  down[T] = __shfl_down_sync(ALL, (int)T, 5);
  across[T] = __shfl_xor_sync(ALL, (int)T, 1);
}
__global__ void votes(unsigned* ballot, int* count, unsigned* match, int* sum) {
  ballot[T] = __ballot_sync(ALL, T % 3 == 0);
  count[T] = __syncthreads_count(T < 40);
  match[T] = __match_any_sync(ALL, T / 4);
  sum[T] = __reduce_add_sync(T % 32 < 16 ? 0xffffu : 0xffff0000u, (int)T);
}
__global__ void histogram(const int* keys, int* counts, unsigned* ring, int* tickets) {
  int i = blockIdx.x * blockDim.x + T;
  atomicAdd(&counts[keys[i]], 1);
  tickets[i] = atomicInc(ring, 6);
}
__global__ void shift(int* a) { a[T] = a[T + 1]; }
__global__ void far(int* a, int* out, long long at) { a[at + T] = T; out[T] = a[at + T] + a[-5]; }
__global__ void own_table(const int* picks, int* out) {
  int table[8];
  for (int i = 0; i < 8; i++) table[i] = i * T;
  out[T] = table[picks[T] & 7];
}
__global__ void either(int* a, int* b) { int* p = T % 2 ? a : b; p[T / 2] = T; }
struct Pair { short a; char b[10]; };
__global__ void structs(const Pair* in, Pair* out, char* bytes) { out[T] = in[3 - T]; memset(bytes + 4 * T, 7, T); }
__global__ void two_phases(int* a, int* out) {
  int i = blockIdx.x * blockDim.x + T, n = gridDim.x * blockDim.x;
  a[i] = i;
  cooperative_groups::this_grid().sync();
  out[i] = a[n - 1 - i];
}
__global__ void sides(int* out) {
  __shared__ int s[64];
  int v;
  if (T < 16) { s[T] = T; __syncthreads(); v = s[63 - T]; } else { s[T] = -T; __syncthreads(); v = s[63 - T]; }
  out[T] = __shfl_xor_sync(ALL, v, 16);
}
__global__ void locked(int* lock, int* count) {
  while (atomicCAS(lock, 0, 1)) {}
  __threadfence();
  *count += 1;
  __threadfence();
  atomicExch(lock, 0);
}
__global__ void copy(const int* in, int* out, int from) { out[T] = in[from + T]; }
"""


def launch(block, grid=1, **fields):
    return Witness((block, 1, 1), (grid, 1, 1), fields.pop("arguments", {}), **fields)


def test_tiled_product(kernels):
    a, b = np.random.default_rng(0).random((2, 24, 24), np.float32)
    arrays = {"a": a, "b": b, "c": np.zeros_like(a)}
    run = simulate(kernels["product"], Witness((8, 8, 1), (3, 3, 1), {"n": 24}), arrays)
    assert not run.defects
    np.testing.assert_allclose(run.arrays["c"], a @ b, rtol=1e-5)
    assert not arrays["c"].any()


def test_each_thread_takes_its_own_way_through_a_loop(kernels):
    assert simulate(kernels["collatz"], launch(9)).arrays["out"].tolist() == [0, 1, 7, 2, 5, 8, 16, 3, 19]
    assert simulate(kernels["swaps"], launch(4)).arrays["out"].tolist() == [12, 21, 12, 21]


def test_shuffles(kernels):
    out, t = simulate(kernels["shuffles"], launch(64)).arrays, np.arange(64)
    assert (out["index"] == t // 8 * 8 + 3).all()
    assert (out["up"] == np.where(t % 16 < 2, t, t - 2)).all()
    assert (out["down"] == np.where(t % 32 > 26, t, t + 5)).all()
    assert (out["across"] == t ^ 1).all()


def test_votes_and_reductions(kernels):
    out, t = simulate(kernels["votes"], launch(64)).arrays, np.arange(64)
    assert out["ballot"][[0, 32]].tolist() == [0x49249249, 0x92492492]
    assert (out["count"] == 40).all()
    assert (out["match"] == 15 << t % 32 // 4 * 4).all()
    assert (out["sum"] == t.reshape(4, 16).sum(axis=1).repeat(16)).all()


def test_atomics_add_up_over_several_waves(kernels):
    run = simulate(kernels["histogram"], launch(3, 1100, fill="zero"), {"keys": Pattern(0, 9)})
    assert not run.defects
    assert (run.arrays["counts"] == np.bincount(run.arrays["keys"])).all()
    assert (run.arrays["tickets"] == np.arange(3300) % 7).all()


def test_a_racy_kernel_gives_its_lock_step_result(kernels):
    run = simulate(kernels["shift"], launch(100), {"a": np.arange(101, dtype=np.int32)})
    assert run.defects
    assert run.arrays["a"].tolist() == [*range(1, 101), 100]


@pytest.mark.parametrize("at", [-1000, 2**50])
def test_indices_may_be_huge_or_negative(kernels, at):
    witness = launch(4, arguments={"at": at}, cells={"a": {-20: (100).to_bytes(4, "little")}})
    assert simulate(kernels["far"], witness).arrays["out"].tolist() == [100, 101, 102, 103]


def test_private_arrays_and_pointers_that_differ_between_threads(kernels):
    out = simulate(kernels["own_table"], launch(40)).arrays
    assert (out["out"] == (out["picks"] & 7) * np.arange(40)).all()
    out = simulate(kernels["either"], launch(6)).arrays
    assert (out["a"].tolist(), out["b"].tolist()) == ([1, 3, 5], [0, 2, 4])


def test_copies_and_fills(kernels):
    pairs = np.arange(48, dtype=np.uint8).reshape(4, 12)
    out = simulate(kernels["structs"], launch(4, fill="zero"), {"in": pairs, "out": np.zeros_like(pairs)}).arrays
    assert (out["out"] == pairs[::-1]).all()
    assert out["bytes"].tolist() == [0, 0, 0, 0, 7, 0, 0, 0, 7, 7, 0, 0, 7, 7, 7]


def test_a_grid_barrier_holds_more_blocks_than_a_wave(kernels):
    run = simulate(kernels["two_phases"], launch(2, 1100))
    assert not run.defects
    assert (run.arrays["out"] == np.arange(2200)[::-1]).all()


def test_threads_that_met_at_different_barriers_run_together_again(kernels):
    run = simulate(kernels["sides"], launch(64), options=CheckOptions(match_barriers_by_count=True))
    partner = 63 - (np.arange(64) ^ 16)
    assert not run.defects
    assert (run.arrays["out"] == np.where(partner < 16, partner, -partner)).all()


def test_a_spin_lock_ends_and_orders_what_it_guards(kernels):
    run = simulate(kernels["locked"], launch(8, 2, fill="zero"))
    assert run.arrays["count"].tolist() == [16]
    assert not run.interruptions
    assert not run.defects


def test_a_fill_depends_on_the_seed_and_not_on_the_accesses(kernels):
    def copied(start, **fields):
        return simulate(kernels["copy"], launch(64, arguments={"from": start}, **fields)).arrays["out"].tolist()

    assert copied(0)[40:] == copied(40)[:24] == copied(40, array_bytes={"in": 1024})[:24]
    assert copied(0) != copied(0, seed=1)


def test_observers_see_accesses_and_branches(kernels):
    class Counts(Observer):
        stored = splits = 0

        def accessed(self, step, access):
            self.stored += len(access.lanes) * access.width

        def branched(self, step, branch, taken):
            self.splits += taken.any() and not taken.all()

    simulate(kernels["swaps"], launch(5), observers=[counts := Counts()])
    assert (counts.stored, counts.splits) == (20, 4)


def test_copies_of_a_launch_are_disturbed_apart(kernels):
    class Spoil(Observer):
        def executed(self, step, statement):
            for target in getattr(statement, "targets", ()):
                step.write(target, step.read(target) ^ (step.lanes == step.wave.copy_size + 2))

    run = simulate(kernels["copy"], launch(4), {"in": Pattern(0, 0, step=1)}, observers=[Spoil()], copies=3)
    assert run.arrays["out"].tolist() == [[0, 1, 2, 3], [0, 1, 3, 3], [0, 1, 2, 3]]
