"""Which runs show a defect, and which of those are confirmed."""

import pytest

from gpurepair.deadline import Deadline
from gpurepair.options import CheckOptions
from gpurepair.results import Thread, Witness
from gpurepair.simulator import Limits, replay, simulate

SOURCE = r"""
#define T threadIdx.x
#define K(name) extern "C" __global__ void name(int* a, int* b, int n)
#define S __shared__ int s[128]
__device__ int unknown(int);
__constant__ int table[4];
__device__ void fetch(int* to, const int* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"((unsigned)__cvta_generic_to_shared(to)), "l"(from));
  asm volatile("cp.async.commit_group;");
}
template <int N> __device__ void await() { asm volatile("cp.async.wait_group %0;" ::"n"(N)); }
K(neighbour) { S; s[T] = T; b[T] = s[T ^ n]; }
K(synced) { S; s[T] = T; __syncthreads(); b[blockIdx.x * 64 + T] = s[T ^ n]; }
K(across_blocks) { a[blockIdx.x * 64 + T] = -1; __syncthreads(); b[blockIdx.x * 64 + T] = a[T]; }
K(flag) { a[0] = T / n; }
K(unchanged) { b[T] = a[0]; if (T == 3) a[0] = b[T]; }
K(first_value) { if (T == 0) for (int i = 0; i < n; i++) a[0] = i; if (T == 1) a[0] = n - 1; }
K(own_bytes) { ((char*)a)[T] = T; if (T == 0) b[0] = ((short*)a)[n]; }
K(misaligned) { *(int*)((char*)a + n * T) = ~T; }
K(warp) { S; s[T] = T; __syncwarp(); b[T] = s[T ^ n]; }
K(half_warps) { S; s[T] = T; __syncwarp(T % 32 < 16 ? 0xffffu : 0xffff0000u); b[T] = s[T ^ n]; }
K(relay) {
  if (T == 0) a[0] = -1;
  if (T < 2) __syncwarp(3);
  if (n && (T == 1 || T == 2)) __syncwarp(6);
  if (T == 2) b[0] = a[0];
}
K(two_sites) { S; s[T] = T; if (T & 1) { __syncwarp(); b[T] = s[T - 1]; } else { __syncwarp(); b[T] = s[T + 1]; } }
K(late_reader) {
  int v = 0;
  for (int i = 0; i < 2; i++) { __syncwarp(); if (T < 32 && (!i || T == 5)) v += a[0]; }
  if (T == 0) a[0] = ~v;
}
K(shuffled) { S; s[T] = T; int v = __shfl_sync(~0u, 1, 0); b[T] = s[T ^ 1] + v; }
K(arms) { if (T == 0) a[0] = -1; else b[T] = a[0]; }
K(exits) { int v = a[0]; if (T == 5) { b[0] = v; return; } __syncthreads(); if (T == 0 && n) a[0] = ~v; }
K(hands_over) { if (T == 5) a[0] = -1; __syncwarp(); if (T == 5) return; __syncthreads(); b[T] = a[0]; }
K(two_barriers) { if (T < 8) { a[T] = 1; __syncthreads(); } else { b[T] = 1; __syncthreads(); } }
K(other_iteration) { for (int i = 0; i < 2; i++) if (T % 2 == i) __syncthreads(); }
K(some_blocks) { if (blockIdx.x == 1) __syncthreads(); }
K(deadlock) { if (T < 16) __syncwarp(); __syncthreads(); }
K(atomics) { atomicAdd(a, 1); if (n) b[T] = a[0]; }
K(block_atomics) { atomicAdd_block(a, 1); }
K(waits) { S; fetch(s + T, a + T); fetch(s + 64 + T, a + T); await<1>(); __syncthreads(); b[T] = s[T ^ n]; }
K(waits_late) { S; fetch(s + T, a + T); __syncthreads(); await<0>(); b[T] = s[T ^ n]; }
K(asserts) { __assert(T != n); }
K(assumes) { a[0] = T; __assume(n > 0); }
K(assumes_of_two) { __assume(__other_int(a[T]) != a[T]); b[a[T]] = T; }
K(traps) { if (T == 0) __trap(); __syncthreads(); a[0] = T; }
K(constant) { ((int*)table)[T & 3] = 1; }
K(overruns) { S; s[T + n] = 1; b[T] = a[(int)T + n]; }
K(guessed_address) { a[unknown(T) & 1] = T; }
K(guessed_branch) { if (unknown(T)) a[0] = T; b[0] = T; }
K(guessed_value) { a[0] = unknown(T); }
K(guessed_memory) { S; s[T] = unknown(T); __syncthreads(); a[s[T ^ 1] & 1] = T; }
K(guessed_barrier) { a[T] = -1; if (unknown(0) == 12345) __syncthreads(); b[T] = a[T ^ 1]; }
K(divides) { a[T / n] = T; }
K(unset) { int x; if (x) a[0] = T; }
K(nested) { for (int i = 0; i < 3; i++)
  for (int j = 0; j < 4; j++) if (i == 2 && T == j) a[j == 1 ? 3 : j] = T; }
K(endless) { a[0] = T;
  for (unsigned i = n; i >= 0; i--) b[T] = i; }
"""
OPENCL = """
#define T get_local_id(0)
#define K(name) kernel void name(global int* a, global int* b, int n)
K(local_fence) { a[T] = -1; barrier(CLK_LOCAL_MEM_FENCE); b[T] = a[T ^ 1]; }
K(global_fence) { a[T] = ~T; barrier(CLK_GLOBAL_MEM_FENCE); b[T] = a[T ^ 1]; }
K(group_copy) {
  local int s[64];
  event_t e = async_work_group_copy(s, a, 64, 0);
  if (n == 1) b[T] = s[0];
  wait_group_events(1, &e);
  b[T] = s[63 - T];
  if (n == 3) barrier(CLK_GLOBAL_MEM_FENCE);
  if (n >= 2 && T == 0) a[0] = -1;
}
"""
DIVERGENCE = "barrier divergence"
EARLY = {"allow_early_exit": True}


def defects_of(kernel, n=0, grid=1, fields=None, **options):
    witness = Witness((64, 1, 1), (grid, 1, 1), {"n": n}, **(fields or {}))
    return replay(kernel, witness, CheckOptions(**options), Deadline())


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("neighbour", {"n": 0}, None),
        ("neighbour", {"n": 1}, "write-read race on 's'"),
        ("neighbour", {"n": 1, "races": False}, None),
        ("neighbour", {"n": 1, "only_arrays": ("b",)}, None),
        ("neighbour", {"n": 1, "warp_sync": 32}, None),
        ("neighbour", {"n": 32, "warp_sync": 32}, "write-read race on 's'"),
        ("neighbour", {"n": 4, "warp_sync": 4}, "write-read race on 's'"),
        ("neighbour", {"n": 2, "warp_sync": 4}, None),
        ("arms", {"warp_sync": 64}, "write-read race on 'a'"),
        ("synced", {"n": 33, "grid": 3}, None),
        ("across_blocks", {"grid": 2}, "write-read race on 'a'"),
        ("across_blocks", {"grid": 2, "only_intra_group": True}, None),
        ("across_blocks", {"grid": 2**31, "fields": {"blocks": ((5, 0, 0), (2**20, 0, 0))}}, None),
        ("flag", {"n": 64}, None),
        ("flag", {"n": 63}, "write-write race on 'a'"),
        ("flag", {"n": 64, "tolerate_same_value": False}, "write-write race on 'a'"),
        ("unchanged", {}, None),
        ("unchanged", {"tolerate_same_value": False}, "read-write race on 'a'"),
        ("first_value", {"n": 1}, None),
        ("first_value", {"n": 3}, "write-write race on 'a'"),
        ("first_value", {"n": 3, "loop_unwind": 2}, "write-write race on 'a'"),
        ("own_bytes", {"n": 32}, None),
        ("own_bytes", {"n": 31}, "write-read race on 'a'"),
        ("misaligned", {"memory_checks": False, "n": 5}, None),
        ("misaligned", {"memory_checks": False, "n": 3}, "write-write race on 'a'"),
        ("warp", {"n": 31}, None),
        ("warp", {"n": 32}, "write-read race on 's'"),
        ("half_warps", {"n": 15}, None),
        ("half_warps", {"n": 16}, "write-read race on 's'"),
        ("relay", {"n": 1}, None),
        ("relay", {"n": 0}, "write-read race on 'a'"),
        ("two_sites", {}, None),
        ("late_reader", {}, "read-write race on 'a'"),
        ("shuffled", {}, "write-read race on 's'"),
        ("exits", {}, DIVERGENCE),
        ("exits", EARLY, None),
        ("exits", {"n": 1, **EARLY}, "read-write race on 'a'"),
        ("hands_over", EARLY, None),
        ("two_barriers", EARLY, DIVERGENCE),
        ("two_barriers", {"match_barriers_by_count": True}, None),
        ("other_iteration", {}, DIVERGENCE),
        ("some_blocks", {"grid": 3}, None),
        ("deadlock", {}, DIVERGENCE),
        ("atomics", {}, None),
        ("atomics", {"n": 1}, "atomic-read race on 'a'"),
        ("block_atomics", {}, None),
        ("block_atomics", {"grid": 2}, "atomic-atomic race on 'a'"),
        ("waits", {"n": 1}, None),
        ("waits", {"n": 64}, "write-read race on 's'"),
        ("waits_late", {"n": 0}, None),
        ("waits_late", {"n": 1}, "write-read race on 's'"),
        ("local_fence", {}, "write-read race on 'a'"),
        ("global_fence", {}, None),
        ("group_copy", {"n": 0}, None),
        ("group_copy", {"n": 1}, "write-read race on 's'"),
        ("group_copy", {"n": 2}, "read-write race on 'a'"),
        ("group_copy", {"n": 3}, None),
        ("asserts", {"n": 64}, None),
        ("asserts", {"n": 63}, "assertion fails"),
        ("assumes", {"n": 0}, None),
        ("assumes", {"n": 1}, "write-write race on 'a'"),
        ("traps", {}, None),
        ("constant", {}, "write to constant memory 'table'"),
        ("synced", {"fields": {"null_pointers": ("b",)}}, "null pointer access"),
        ("global_fence", {"fields": {"aliases": (("a", "b"),)}}, "read-write race on 'a'"),
        ("overruns", {"n": 65, "memory_checks": False}, None),
        ("overruns", {"n": 65}, "out-of-bounds write of 's'"),
        ("overruns", {"n": 64, "array_bounds": True}, None),
        ("overruns", {"n": 65, "array_bounds": True}, "out-of-bounds write of 's'"),
        ("overruns", {"array_bounds": True, "fields": {"array_bytes": {"a": 255}}}, "out-of-bounds read of 'a'"),
        ("unset", {}, "write-write race on 'a'"),
    ],
)
def test_confirmed(kernels, name, given, expected):
    found = [(defect.message, defect.confirmed) for defect in defects_of(kernels[name], **given)]
    assert found == ([(expected, True)] if expected else [])


@pytest.mark.parametrize(
    ("name", "doubt"),
    [
        ("guessed_address", "unknown"),
        ("guessed_value", "unknown"),
        ("guessed_memory", "unknown"),
        ("guessed_barrier", "unknown"),
        ("divides", "division by zero"),
        ("assumes_of_two", "two threads"),
    ],
)
def test_a_defect_that_rests_on_a_guess_is_not_confirmed(kernels, name, doubt):
    (defect,) = defects_of(kernels[name])
    assert not defect.confirmed
    assert doubt in defect.approximation


def test_a_guessed_branch_casts_no_doubt_past_its_end(kernels):
    assert {d.array: d.confirmed for d in defects_of(kernels["guessed_branch"])} == {"a": False, "b": True}


def test_a_race_names_its_threads_element_and_iterations(kernels):
    (defect,) = defects_of(kernels["nested"])
    assert defect.element == "a[3]"
    assert [each.thread for each in defect.occurrences] == [Thread((t, 0, 0), (0, 0, 0)) for t in (1, 3)]
    assert [[count for _, count in each.iterations] for each in defect.occurrences] == [[2, 1], [2, 3]]


def test_a_race_on_part_of_an_element_names_the_bytes(kernels):
    assert defects_of(kernels["own_bytes"], n=31)[0].element == "a[15] (byte 2)"


def test_a_race_between_waves_is_found(kernels):
    (defect,) = defects_of(kernels["across_blocks"], grid=600, fields={"blocks": [(i, 0, 0) for i in range(600)][::-1]})
    assert defect.confirmed


def test_an_endless_loop_is_reported_with_its_line(kernels):
    run = simulate(kernels["endless"], Witness((2, 1, 1), (1, 1, 1), {}), limits=Limits(iterations=50))
    (stop,) = run.interruptions
    assert "for (unsigned" in SOURCE.splitlines()[stop.position.line - 1]
    assert "50 iterations" in stop.message


@pytest.mark.parametrize(("deadline", "limits"), [(None, Limits(steps=200)), (0.2, Limits(iterations=10**9))])
def test_a_replay_that_is_cut_short_returns_what_it_saw(kernels, deadline, limits):
    witness = Witness((2, 1, 1), (1, 1, 1), {})
    (defect,) = replay(kernels["endless"], witness, CheckOptions(), Deadline(deadline), limits)
    assert defect.confirmed


@pytest.mark.parametrize(
    "witness",
    [
        Witness((0, 1, 1), (1, 1, 1), {}),
        Witness((2**31, 1, 1), (1, 1, 1), {}),
        Witness((2, 1, 1), (1, 1, 1), {}, blocks=((1, 0, 0),)),
        Witness((2, 1, 1), (1, 1, 1), {"n": float("nan")}),
        Witness((2, 1, 1), (1, 1, 1), {}, cells={"absent": {0: b"1"}}),
    ],
)
def test_a_bad_witness_shows_nothing(kernels, witness):
    assert replay(kernels["assumes"], witness, CheckOptions(), Deadline()) == ()
