"""A kernel that needs something of code that is not seen is conditional, and one that is wrong anyway is defective."""

import pytest

import gpurepair

ROW = "int row = blockIdx.x, t = threadIdx.x;"
FLAT = "int i = blockIdx.x * blockDim.x + threadIdx.x;"


def check(body, host="", **keywords):
    source = f"__global__ void k(float* out, const int* in, int n, int m, int p) {{ {body} }}\n{host}"
    (kernel,) = gpurepair.verify(source=source, **keywords).kernels
    return kernel


NEEDS = {
    "n <= p": f"{ROW} for (int c = t; c < n; c += blockDim.x) out[row * p + c] += 1;",
    "distinct(in)": f"{FLAT} if (i < n) out[in[i]] += 1;",
    "distinct_nonnegative(in)": f"{FLAT} if (i < n && in[i] >= 0) out[in[i]] += 1;",
    "ascending(in)": f"{FLAT} if (i < n) for (int j = in[i]; j < in[i + 1]; j++) out[j] += 1;",
    "p >= 3": f"{FLAT} out[i * p] += 1; out[i * p + 2] += 1;",
    "each(in) <= 15": "__shared__ int s[16]; s[threadIdx.x % 16] = 0; __syncthreads(); if (s[in[0]]) out[0] = 1;",
    "aligned(out, 16)": f"{FLAT} ((float4*)out)[i] = make_float4(0, 0, 0, 0);",
    "exited threads are not waited for": f"{FLAT} if (i >= n) return; __syncthreads(); out[i] = 1;",
}


@pytest.mark.parametrize("condition", NEEDS)
def test_the_condition_is_found_and_stating_it_gives_a_proof(condition):
    kernel = check(NEEDS[condition], block_dim=64)
    assert (kernel.verdict, kernel.exit_code) == ("conditional", 6)
    assert condition in kernel.conditions
    assert kernel.defects and all(defect.conditional for defect in kernel.defects)
    stated = check(NEEDS[condition], block_dim=64, requires=kernel.conditions)
    assert stated.verdict == "verified"
    assert condition in stated.assumptions


@pytest.mark.parametrize(
    "body",
    [
        "out[threadIdx.x] += blockIdx.x;",
        f"{FLAT} if (i < n) out[i] = out[i + 1];",
        f"{FLAT} if (i < n) {{ out[in[i]] += 1; out[-1] += 1; }}",
        f"{ROW} for (int c = t; c <= n; c += blockDim.x) out[row * n + c] += 1;",
    ],
    ids=["one block", "a tiny size", "behind a condition", "off by one"],
)
def test_no_condition_explains_a_bug_away(body):
    kernel = check(body, block_dim=64)
    assert kernel.verdict == "defective"
    assert kernel.unconditional_defects[0].confirmed


def test_an_axis_that_is_never_read_is_one():
    kernel = check(f"{FLAT} if (i < n) out[i] += 1;")
    assert kernel.verdict == "verified"
    assert any("never reads is 1" in each for each in kernel.assumptions)


def test_contents_that_the_host_is_seen_to_fill_are_no_condition():
    host = """int main() {{
      int order[64], *in; float* out;
      for (int i = 0; i < 64; i++) order[i] = {};
      cudaMalloc(&in, sizeof order); cudaMalloc(&out, 64 * sizeof(float));
      cudaMemcpy(in, order, sizeof order, cudaMemcpyHostToDevice);
      k<<<1, 64>>>(out, in, 64, 0, 0);
    }}"""
    assert check(NEEDS["distinct(in)"], host.format("i / 2")).verdict == "defective"
    assert check(NEEDS["distinct(in)"], host.format("63 - i")).verdict == "conditional"


def test_a_stated_condition_that_a_launch_breaks_proves_nothing():
    host = "void run(float* out, int* in) { k<<<4, 64>>>(out, in, 8, 0, 6); }"
    with_another = host + "void run2(float* out, int* in) { k<<<4, 64>>>(out, in, 8, 0, 8); }"
    kernel = check(NEEDS["n <= p"], with_another, requires="n <= p")
    assert kernel.verdict == "defective"
    assert any("can break the stated 'n <= p'" in each for each in kernel.warnings)


def test_a_fact_about_a_host_type_serves_for_its_launches():
    host = """struct matrix { float* data; int rows, columns, pitch; };
    void run(const matrix* a) { k<<<a->rows, 64>>>(a->data, nullptr, a->columns, 0, a->pitch); }"""
    assert check(NEEDS["n <= p"], host).verdict == "conditional"
    assert check(NEEDS["n <= p"], host, requires="matrix: pitch >= columns").verdict == "verified"


def test_pointers_carved_from_one_block_at_unseen_distances_must_not_overlap():
    body = f"{FLAT} out[i] = in[i];"
    host = "char* carve(char*); void run(char* all) { k<<<2, 64>>>((float*)carve(all), (int*)carve(all), 0, 0, 0); }"
    assert check(body, host).conditions == ("pointer arguments do not overlap",)
    known = "void run(float* all) { k<<<2, 64>>>(all + 1, (int*)all, 0, 0, 0); }"
    assert check(body, known, requires="pointer arguments do not overlap").verdict in ("defective", "unknown")


def test_a_second_pass_past_a_capped_grid_is_a_condition():
    body = f"{FLAT} for (; i < n; i += gridDim.x * blockDim.x) {{ out += i; *out += 1; }}"
    host = "void run(float* out, int n) { k<<<min((n + 511) / 512, 4096), 512>>>(out, nullptr, n, 0, 0); }"
    assert "n <= 512 * gridDim.x" in check(body, host, memory_checks=False).conditions


@pytest.mark.parametrize(("last", "verdict"), [("i / n / m", "verified"), ("i / n / m / 2", "defective")])
def test_an_index_that_is_taken_apart_and_put_together_in_another_order(last, verdict):
    body = f"{FLAT} if (i < n * m * p) out[((i % n) * p + {last}) * m + i / n % m] += 1;"
    assert check(body, block_dim=64, requires="n > 0 && m > 0 && p > 0").verdict == verdict


@pytest.mark.parametrize(
    "body",
    [
        "__shared__ int s; s = n; out[threadIdx.x] = s;",
        "__shared__ int s; if (!threadIdx.x) s = atomicAdd((int*)in, 1); __syncthreads(); out[s * 64 + threadIdx.x]++;",
        "out[(int)floorf(threadIdx.x * 2.0f)] += 1;",
    ],
    ids=["one value", "a shared ticket", "a rounded index"],
)
def test_a_usual_idiom_raises_no_alarm(body):
    grid = 2 if "atomicAdd" in body else 1
    assert check(body, block_dim=64, grid_dim=grid).verdict in ("verified", "conditional")


def test_an_index_that_no_formula_can_bound():
    host = "void run(int* in, int n) { float* out; cudaMalloc(&out, 4 * n); k<<<1, 32>>>(out, in, n, 0, 0); }"
    body = "atomicAdd(&out[__shfl_xor_sync(~0u, in[threadIdx.x] * in[32], 1)], 1);"
    condition = "indices that are read from global memory are in range"
    assert condition in check(body, host).conditions
    assert check(body, host, requires=condition).verdict == "verified"
    assert check(f"{body} if (!threadIdx.x) out[-1] = 0;", host, requires=condition).verdict == "defective"


def test_a_branch_for_negative_arguments_gets_its_conditions_too():
    host = "void run(int n, int m, int p) { float* out; cudaMalloc(&out, 4 * (n + m)); k<<<1, 1>>>(out, 0, n, m, p); }"
    kernel = check("if (p < 0 && n > 0) out[m] = 1;", host)
    assert kernel.verdict != "defective"
    assert "p >= 0" not in kernel.conditions


def test_conditions_leave_an_input_some_values():
    body = f"{FLAT} out[i + in[i]] += 1;"
    assert check(body, block_dim=64, grid_dim=1).verdict in ("defective", "unknown")


def test_a_second_part_of_a_row_has_to_fit_too():
    body = """__shared__ int s[64][8];
      int* row = s[threadIdx.x];
      for (int c = 0; c < n; c++) row[c] = 1, row[n + c] = 2;"""
    kernel = check(body, block_dim=64, grid_dim=1)
    assert (kernel.verdict, kernel.conditions) == ("conditional", ("n <= 4",))


def test_a_grid_that_is_stated_to_be_any_is_not_taken_to_be_one_block():
    assert check("out[threadIdx.x] += 1;", block_dim=64).verdict == "verified"
    assert check("out[threadIdx.x] += 1;", block_dim=64, grid_dim="*").verdict != "verified"


SWAP = """int* cell = (int*)out; int old = *{}, seen;
do {{ seen = old; old = atomicCAS(cell, seen, seen * 3); }} while (old != seen);"""


@pytest.mark.parametrize(
    "body",
    [
        SWAP.format("cell"),
        SWAP.format("cell").replace("*cell", "*(cell + n % 4)").replace("CAS(cell", "CAS(cell + n % 4"),
        "int seen; do seen = *(volatile int*)out; while (atomicCAS((int*)out, seen, seen * 3) != seen);",
    ],
    ids=["as in the guide", "an address written twice", "a volatile read in each try"],
)
def test_the_first_guess_of_a_compare_and_swap_loop_is_no_race(body):
    kernel = check(body, block_dim=64)
    assert kernel.verdict == "verified"
    assert any("compare-and-swap" in each for each in kernel.assumptions)


@pytest.mark.parametrize(
    "body",
    [
        SWAP.format("cell") + "if (!threadIdx.x) *cell = 0;",
        SWAP.format("(cell + 1)") + "atomicAdd(cell + 1, 1);",
        "int* cell = (int*)out; int old = *cell; atomicCAS(cell, old, old + 1);",
        SWAP.format("cell").replace("do {", "((int*)out)[1 + threadIdx.x + 64 * blockIdx.x] = old; do {"),
        SWAP.format("cell").replace("do {", "if (!old) out[1 + threadIdx.x + 64 * blockIdx.x] = 1; do {"),
        "int old = *(volatile int*)out; if (!old) out[1 + threadIdx.x + 64 * blockIdx.x] = 1;"
        "atomicCAS((int*)out, old, old + 1);",
        SWAP.format("cell").replace("seen = old;", "seen = old; out[1 + threadIdx.x + 64 * blockIdx.x] = seen;"),
    ],
    ids=[
        "a plain write",
        "another cell",
        "no second try",
        "a guess that is kept",
        "one that steers",
        "a volatile one",
        "in a try",
    ],
)
def test_other_plain_accesses_beside_a_swap_still_race(body):
    assert check(body, block_dim=64).verdict == "defective"


SIZED = """void run(unsigned n, unsigned m) {{
  float* out; unsigned count = n * m; cudaMalloc(&out, count * sizeof(float)); k<<<n, 32>>>(out, 0, n, m, 0); }}{}"""


def test_only_the_programs_own_sizes_overflow_an_allocation():
    body = "for (size_t c = threadIdx.x; c < (unsigned)m; c += 32) out[blockIdx.x * (size_t)(unsigned)m + c] = 1;"
    assert check(body, SIZED.format(""), requires="m > 0").verdict == "verified"
    main = 'extern "C" int atoi(const char*); int main(int, char** argv) { run(atoi(argv[1]), atoi(argv[2])); }'
    assert check(body, SIZED.format(main), requires="m > 0").verdict not in ("verified", "conditional")


@pytest.mark.parametrize(
    ("body", "host"),
    [
        (
            "int side = 2 * (n / m) + 1; if (!threadIdx.x) for (int a = 0; a < side; a++)"
            " for (int b = 0; b < side; b++) out[(blockIdx.x * p + a * side + b) * gridDim.y + blockIdx.y] += 1;",
            "void run(float* out, int n, int m, int p, int x, int y) { k<<<dim3(x, y), 32>>>(out, 0, n, m, p); }",
        ),
        (
            "extern __shared__ int s[]; for (int j = 0; j <= in[0]; j++) s[j * (m + 1)] = j; out[0] = s[0];",
            "void run(float* out, int* in, int n, int m) { k<<<1, 1, 4 * (n + 1) * (m + 1)>>>(out, in, n, m, 0); }",
        ),
    ],
    ids=["a stride that must hold a square", "a length that is read"],
)
def test_what_a_caller_must_keep_in_step_is_no_defect(body, host):
    assert check(body, host).verdict in ("conditional", "unknown")


def test_a_block_that_a_callers_size_makes_too_large_is_a_condition():
    host = """void run(float* out, int n) {
      int rows = 4; while ((n + rows - 1) / rows > 65535) rows *= 2;
      k<<<dim3(1, (n + rows - 1) / rows), dim3(32, rows)>>>(out, 0, n, 0, 0); }"""
    kernel = check("atomicAdd(out, threadIdx.y + blockIdx.y);", host)
    assert (kernel.verdict, kernel.conditions) == ("conditional", ("blockDim.x * blockDim.y <= 1024",))


def test_a_row_of_a_tile_may_limit_a_size_to_a_few():
    body = "__shared__ int s[33][16]; for (int c = 0; c < 4 * n; c++) s[threadIdx.x][c] = threadIdx.x;"
    kernel = check(body, block_dim=32)
    assert kernel.verdict == "conditional" and "n <= 4" in kernel.conditions


def test_an_index_that_no_data_keeps_in_range_is_not_left_to_the_data():
    counted = "float a[8], b[4] = {}; int c = 0; for (int j = 0; j < 100; j++) if (out[j] > 1e30f) a[c++] = j;"
    body = counted + "b[@ + (out[0] > 0)] = 1; ((float*)in)[threadIdx.x] = a[0] + b[n & 3];"
    assert check(body.replace("@", "2"), block_dim=64, grid_dim=1).verdict == "conditional"
    assert check(body.replace("@", "4"), block_dim=64, grid_dim=1).verdict == "defective"


def test_shared_memory_that_a_callers_size_picks_is_no_defect():
    body = "extern __shared__ int s[]; s[threadIdx.x] = n; out[threadIdx.x] = s[threadIdx.x];"
    host = "void run(float* o, int n) { int pad = n > 64 ? 16384 : 64; k<<<1, pad, 4 * pad>>>(o, 0, n, 0, 0); }"
    kernel = check(body, host)
    assert (kernel.verdict, kernel.conditions) == ("conditional", ("blockDim.x <= 1024",))
