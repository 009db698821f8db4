"""A loop that waits for another thread is not taken to end. One that makes progress of its own is."""

import pytest

import gpurepair

LOOPS = {
    "polls_a_flag": "while (atomicAdd(cell, 0) == 0) {}",
    "polls_by_or": "while (!(atomicOr(cell, 0) & 4)) {}",
    "polls_the_host": "while (*(volatile int*)cell < n) {}",
    "takes_a_lock_bit": "int old = 0; do old = atomicCAS(cell, old & ~1, old | 1); while (old & 1);",
    "locks_inside": "for (bool done = false; !done;) if (!atomicCAS(cell, 0, 1)) { done = true; atomicExch(cell, 0); }",
    "tests_before_setting": "int old; do old = atomicAdd(cell, 0); while (old || atomicCAS(cell, old, 1) != old);",
    "reads_by_swapping": "int old = 0; do old = atomicCAS(cell, old, old); while (!old);",
    "undoes_a_semaphore": "while (atomicSub(cell, 1) <= 0) atomicAdd(cell, 1);",
    "backs_off": "for (int pause = 1; !atomicAdd(cell, 0); pause *= 2) for (int i = 0; i < pause; i++) out[t] += i;",
    "moves_on_when_ready": "for (int i = 0; i < n;) if (atomicAdd(cell + i, 0)) i++;",
    "moves_on_without_a_branch": "for (int i = 0; i < n;) i += atomicAdd(cell + i, 0) != 0;",
    "scans_all_flags": "for (int up = 0; up < n;) { up = 0; for (int i = 0; i < n; i++) up += atomicOr(cell + i, 0); }",
    "polls_for_its_block": """
        __shared__ int seen;
        do { __syncthreads(); if (!t) seen = atomicAdd(cell, 0); __syncthreads(); } while (!seen);""",
    "polls_for_its_warp": "while (__any_sync(~0u, atomicAdd(cell + t, 0) == 0)) {}",
}

LOCKS = {
    "swaps_a_lock": "while (atomicExch(cell, 1)) {} atomicExch(cell, 0);",
    "takes_a_lock": "while (atomicCAS(cell, 0, 1)) {} atomicExch(cell, 0);",
}

PROGRESS = {
    "retries": "int old = 0, seen; do { seen = old; old = atomicCAS(cell, seen, seen * 3 + 1); } while (old != seen);",
    "reads_and_retries": "int old; do old = atomicAdd(cell, 0); while (old < n && atomicCAS(cell, old, n) != old);",
    "keeps_the_larger": """
        for (int old = 0, seen = 1; old != seen;) { seen = old; old = atomicCAS(cell, seen, seen > t ? seen : t); }""",
    "raises_a_float": """
        for (int old = 0; __int_as_float(old) < t;) old = atomicCAS(cell, old, __float_as_int((float)t));""",
    "draws_work": "for (int i; (i = atomicAdd(cell, 1)) < n;) atomicAdd(out, i);",
    "draws_work_for_its_block": """
        __shared__ int job;
        while (true) { if (!t) job = atomicAdd(cell, n); __syncthreads(); if (job > 99) break; __syncthreads(); }""",
    "probes_a_table": "for (unsigned slot = t; atomicCAS(cell + slot, 0, t + 1); slot = (slot + 1) % n) {}",
    "probes_until_done": """
        bool done = false;
        for (unsigned slot = t; !done;) if (!atomicCAS(cell + slot, 0, 1)) done = true; else slot = slot * 5 + 1;""",
    "links_two_trees": "for (int a = t, old; (old = atomicCAS(cell + a, a, n)) != a;) a = old;",
    "gives_up": "for (int tries = 0; tries < n && !atomicAdd(cell, 0); tries++) {}",
    "follows_a_list": "for (int at = t; at; at = cell[at]) out[t] += at;",
    "reads_its_bound": "for (int i = t; i < *cell; i += n) out[t] += i;",
    "counts_down_in_memory": "while (cell[t] > 0) cell[t] -= 2;",
    "iterates_to_a_fixed_point": """
        __shared__ int changed;
        do {
          __syncthreads(); if (!t) changed = 0; __syncthreads();
          if (cell[t] > n) { cell[t] /= 2; changed = 1; }
          __syncthreads();
        } while (changed);""",
}


@pytest.fixture(scope="module")
def results():
    kernels = (
        f"__global__ void {name}(int* cell, int* out, int n) {{ int t = threadIdx.x; {body} }}"
        for name, body in (LOOPS | LOCKS | PROGRESS).items()
    )
    return {k.name: k for k in gpurepair.verify(source="\n".join(kernels), block_dim=32, grid_dim=1).kernels}


@pytest.mark.parametrize("name", LOOPS)
def test_a_waiting_loop_is_named(results, name):
    result = results[name]
    assert (result.verdict, result.defects) == ("unknown", ())
    assert "this loop may wait for another thread" in result.reason


@pytest.mark.parametrize("name", LOCKS)
def test_a_lock_that_is_given_back_needs_only_to_start_free(results, name):
    assert (results[name].verdict, results[name].conditions) == ("conditional", ("each(cell) == 0",))


@pytest.mark.parametrize("name", PROGRESS)
def test_a_loop_that_makes_progress_is_proved(results, name):
    assert results[name].verdict == "verified"


def test_a_race_is_still_confirmed_beside_a_wait():
    source = "__global__ void k(int* flag, int* out) { out[0] = threadIdx.x; while (!atomicAdd(flag, 0)) {} }"
    assert gpurepair.verify(source=source, block_dim=32, grid_dim=1).kernels[0].verdict == "defective"
