"""A repair of one build must compile and converge in the others."""

import pytest

import gpurepair

LAUNCH = {"block_dim": 64, "grid_dim": 1}
EXCHANGE = "s[t] = a[t];\n  a[t] = s[t / 2];"
LIMIT = "#ifndef N\n#define N 64\n#endif\n"


def kernel(body):
    return f"__global__ void k(int* a, int n) {{\n  __shared__ int s[64];\n  int t = threadIdx.x;\n  {body}\n}}\n"


def repaired(source):
    result = gpurepair.repair(source=source, **LAUNCH)
    assert result.verdict == "repaired", result.kernels[0].reason
    return result.fixed_source


def holds_with(source, define):
    return gpurepair.verify(source=source, defines=[define], **LAUNCH).verdict == "verified"


LIFTED = {
    "an exit": LIMIT + kernel(f"if (t >= N) return;\n  {EXCHANGE}"),
    "a constant": LIMIT + "constexpr int last = N - 1;\n" + kernel(f"if (t <= last) {{\n  {EXCHANGE}\n  }}"),
    "a variable": kernel(f"bool on = true;\n#ifdef N\n  on = t < N;\n#endif\n  if (on) {{\n  {EXCHANGE}\n  }}"),
    "a parameter": f"{LIMIT}__device__ void f(int* a, int* s, int t) {{\n  if (t < N) {{\n  {EXCHANGE}\n  }}\n}}\n"
    + kernel("f(a, s, t);"),
    "a template": LIMIT
    + "template <int M> "
    + kernel(f"if (t >= M) return;\n  {EXCHANGE}")
    + "template __global__ void k<N>(int*, int);\n",
}


@pytest.mark.parametrize("name", LIFTED)
def test_barrier_goes_past_a_condition_that_another_build_changes(name):
    assert holds_with(repaired(LIFTED[name]), "N=40")


GUARD = "#ifdef N\n#define GUARD(i) if ((i) >= N) return\n#else\n#define GUARD(i)\n#endif\n"
REFUSED = {
    "an exit in a macro": GUARD + kernel(f"GUARD(t);\n  {EXCHANGE}"),
    "the head of a branch under #if": kernel(f"\n#ifdef N\n  if (t < N)\n#endif\n  {{\n  {EXCHANGE}\n  }}"),
    "a discarded exit": "template <bool B> "
    + kernel(f"if constexpr (B) {{ if (t >= n) return; }}\n  {EXCHANGE}")
    + "template __global__ void k<false>(int*, int);\n",
    "a guarded call": f"{LIMIT}__device__ void f(int* a, int* s, int t) {{\n  {EXCHANGE}\n}}\n"
    + kernel("if (t < N) f(a, s, t);"),
    "a head in a macro": "#ifdef N\n#define IF(i) if ((i) < N)\n#else\n#define IF(i)\n#endif\n"
    + kernel(f"IF(t) {{\n  {EXCHANGE}\n  }}"),
    "a head under #else": kernel(f"\n#ifndef N\n  if (n) {{\n#else\n  if (t < N) {{\n#endif\n  {EXCHANGE}\n  }}"),
    "a shuffle that a lift leaves behind": kernel(
        "if (t >= n) return;\n  s[t] = a[t];\n#ifdef N\n  s[t] += __shfl_xor_sync(~0u, t, 1);\n#endif\n"
        "  __syncthreads();\n  a[t] = s[t / 2];"
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_no_barrier_is_added_that_another_build_would_hang_at(name):
    result = gpurepair.repair(source=REFUSED[name], **LAUNCH)
    assert result.fixed is None and result.exit_code == (6 if result.verdict == "conditional" else 202)
    assert "may keep some threads" in result.kernels[0].reason or "under `#if`" in result.kernels[0].reason


INSERTED = {
    "a loop that all threads take": "for (int d = N / 2; d > 0; d /= 2) {\n  if (t < d) s[t] += s[t + d];\n  }",
    "an exit that an old barrier follows": f"if (t >= N) return;\n  __syncthreads();\n  {EXCHANGE}",
    "a branch that whole warps take": "if (t / 32 < N / 64) {\n  s[t] = a[t];\n  a[t] = s[t ^ 1];\n  }",
}


@pytest.mark.parametrize("name", INSERTED)
def test_setting_that_parts_no_threads_asks_for_no_restructuring(name):
    result = gpurepair.repair(source=LIMIT + kernel(INSERTED[name]), **LAUNCH)
    assert {change.action for change in result.changes} == {"insert"}


def test_barrier_names_no_group_that_another_build_lacks():
    group = "\n#ifndef PLAIN\n  auto block = cooperative_groups::this_thread_block();\n#endif\n"
    fixed = repaired("#include <cooperative_groups.h>\n" + kernel(f"{group}  {EXCHANGE}"))
    assert "__syncthreads();" in fixed


@pytest.mark.parametrize("launch", ["dim3 block(N); k<<<1, block>>>(a, 64);", "k<<<1, 64>>>(a, 128 - N);"])
def test_barrier_converges_in_the_launch_of_another_build(launch):
    source = LIMIT + kernel(f"if (t < n) {{\n  {EXCHANGE}\n  }}") + f"void run(int* a) {{ {launch} }}\n"
    assert gpurepair.verify(source=gpurepair.repair(source=source).fixed_source, defines=["N=96"]).verdict == "verified"


def test_split_value_takes_no_type_that_builds_disagree_on():
    array = "\n#ifndef N\n  __shared__ float u[64];\n#else\n  __shared__ double u[64];\n#endif\n"
    fixed = repaired(kernel(f"{array}  u[t] = a[t];\n  __syncthreads();\n  u[t] += u[63 - t];\n  a[t] = u[t];"))
    assert "const auto value" in fixed


def test_hoisted_variable_avoids_the_names_of_other_builds():
    branch = "if (t < n) {\n  int x = a[t];\n  s[t] = x;\n  __syncthreads();\n  a[t] = s[t / 2] + x;\n  }"
    assert holds_with(repaired(kernel(f"{branch}\n#ifdef N\n  int x = 2;\n  a[64 + t] = x;\n#endif")), "N")
