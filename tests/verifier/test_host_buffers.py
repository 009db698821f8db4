"""What the host code is seen to pass decides the memory checks, and no condition or assumption overrules it."""

import pytest

import gpurepair

FILL = "__global__ void k(float* o, int n) { int i = blockIdx.x * 256 + threadIdx.x; if (i < n) o[i] = 1; }"
LAUNCH = "k<<<(n + 255) / 256, 256>>>(d, n);"


def check(kernel, host, **keywords):
    headers = "#include <cstdio>\n#include <cstdlib>\n#include <vector>\n"
    main = f"int main(int argc, char** argv) {{ float* d; {host} }}"
    (result,) = gpurepair.verify(source=f"{headers}{kernel}\n{main}", **keywords).kernels
    return result


# Each has the host code, with a hole; what makes a fault of it; and what does not.
HOSTS = {
    "sweep": (f"for (int n = 1000; n <= 90000; n += 1000) {{ cudaMalloc(&d, @); {LAUNCH} }}", "n", "4 * n"),
    "one buffer": (f"cudaMalloc(&d, @); for (int n = 1000; n <= 90000; n += 1000) {LAUNCH}", "4000", "360000"),
    "chunks": (
        "int m = atoi(argv[1]); if (m < 1 || m > 999999) return 1; cudaMalloc(&d, 4 * m);"
        "for (int at = 0; at < m; at += 768) k<<<3, 256>>>(d + at, @);",
        "768",
        "m - at < 768 ? m - at : 768",
    ),
    "vector": (
        'std::vector<float> h; for (float x; scanf("%f", &x) == 1;) h.push_back(x);'
        "cudaMalloc(&d, @); k<<<(h.size() + 255) / 256, 256>>>(d, h.size());",
        "h.size()",
        "h.size() * 4",
    ),
    "freed": (f"int n = 9; cudaMalloc(&d, 36); @ {LAUNCH}", "cudaFree(d);", "cudaFree(d); cudaMalloc(&d, 36);"),
    "null": (f"int n = 9; d = nullptr; @ {LAUNCH}", "", "cudaMalloc(&d, 36);"),
}


@pytest.mark.parametrize("name", HOSTS)
def test_a_buffer_that_the_host_makes_too_small_is_a_defect(name):
    host, faulty, sound = HOSTS[name]
    assert check(FILL, host.replace("@", faulty)).verdict == "defective"
    twin = check(FILL, host.replace("@", sound))
    assert twin.verdict == "verified"
    assert not any("holds at least" in each for each in twin.assumptions)


def test_a_null_pointer_that_the_kernel_tests_is_no_defect():
    assert check("__global__ void k(float* o) { if (o) o[threadIdx.x] = 1; }", "k<<<1, 32>>>(0);").verdict == "verified"


def test_host_memory_is_a_condition_unless_it_is_registered():
    host = f"int n = 9; d = (float*)malloc(36); @ {LAUNCH}"
    pageable = check(FILL, host.replace("@", ""))
    assert pageable.conditions == ("the GPU can access pageable host memory",)
    assert check(FILL, host.replace("@", ""), requires=pageable.conditions).verdict == "verified"
    assert check(FILL, host.replace("@", "cudaHostRegister(d, 36, 0);")).verdict == "verified"
    assert check(FILL, host.replace("@", "").replace("36", "32")).verdict == "defective"


@pytest.mark.parametrize(("cells", "verdict"), [(256, "defective"), (257, "verified")])
def test_a_pointer_chosen_from_two_equal_ones_is_bounded(cells, verdict):
    kernel = "__global__ void k(float* a, float* b, int flip) { (flip ? a : b)[threadIdx.x + 1] = 1; }"
    assert check(kernel, f"cudaMalloc(&d, 4 * {cells}); k<<<1, 256>>>(d, d, argc - 1);").verdict == verdict


@pytest.mark.parametrize(("step", "verdict"), [("d = e;", "defective"), ("std::swap(d, e);", "verified")])
def test_a_long_loop_that_comes_to_pass_one_buffer_twice(step, verdict):
    kernel = "__global__ void k(const float* a, float* b) { b[threadIdx.x + 1] = a[threadIdx.x]; }"
    loop = f"for (int i = 0; i < 100; i++) {{ k<<<1, 256>>>(d, e); {step} }}"
    assert check(kernel, f"float* e; cudaMalloc(&d, 4096); cudaMalloc(&e, 4096); {loop}").verdict == verdict


def test_a_table_of_buffers_is_not_taken_apart_from_one_that_it_holds():
    kernel = "__global__ void k(float** in, float* o) { o[threadIdx.x + 1] = in[0][threadIdx.x] + in[1][0]; }"
    host = (
        "float *h[2], **table; cudaMalloc(&h[0], 4096); cudaMalloc(&h[1], 4096); cudaMalloc(&d, 4096);"
        "cudaMalloc(&table, sizeof h); cudaMemcpy(table, h, sizeof h, cudaMemcpyHostToDevice); k<<<1, 256>>>(table, @);"
    )
    assert check(kernel, host.replace("@", "h[0]")).verdict in ("unknown", "defective")
    apart = check(kernel, host.replace("@", "d"))
    assert apart.conditions == ("distinct(in)",)
    assert "the buffers that 'in' points to overlap no other buffer" in apart.assumptions


OPT_IN = "cudaFuncSetAttribute({}, cudaFuncAttributeMaxDynamicSharedMemorySize, {});"
LIMITS = {
    "asked for": (OPT_IN.format("k", 65536), "128, 65536", "verified"),
    "more than asked for": (OPT_IN.format("k", 60000), "128, 65536", "defective"),
    "asked for another kernel": (OPT_IN.format("other", 65536), "128, 65536", "defective"),
    "past the launch bounds": ("", "256", "defective"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_kernel_has_limits_of_its_own(name):
    before, sizes, verdict = LIMITS[name]
    kernels = "__global__ void other(); __global__ void __launch_bounds__(128) k(float* o) { o[threadIdx.x] = 1; }"
    assert check(kernels, f"cudaMalloc(&d, 4096); {before} k<<<1, {sizes}>>>(d);").verdict == verdict


@pytest.mark.parametrize(
    ("declarations", "verdict"),
    [
        ("__shared__ int count[1]; __shared__ float s[128];", "conditional"),
        ("__shared__ int count[1]; __shared__ __align__(16) float s[128];", "verified"),
        ("__shared__ int count[4]; __shared__ float s[128];", "verified"),
    ],
)
def test_a_shared_array_is_only_as_aligned_as_its_declaration_and_its_neighbours_make_it(declarations, verdict):
    body = "count[0] = 1; ((float4*)s)[threadIdx.x] = o[threadIdx.x]; __syncthreads(); o[threadIdx.x].x = s[*count];"
    kernel = f"__global__ void k(float4* o) {{ {declarations} {body} }}"
    assert check(kernel, "cudaMalloc(&d, 512); k<<<1, 32>>>((float4*)d);").verdict == verdict


ROW = "__global__ void k(float* o, int t) { o[t * 32 + threadIdx.x] = 1; }"
LOOPS = {
    "do while": "int t = 0; do k<<<1, 32>>>(d, t); while (++t < n);",
    "until equal": "for (int t = 0; t != n; t++) k<<<1, 32>>>(d, t);",
    "a break": "for (int t = 0;; t++) { if (t == n) break; k<<<1, 32>>>(d, t); }",
    "down to zero": "int t = n; while (t--) k<<<1, 32>>>(d, t);",
    "unsigned": "for (size_t t = n; t-- > 0;) k<<<1, 32>>>(d, t);",
    "over a vector": "std::vector<int> v(n); int t = 0; for (int x : v) k<<<1, 32>>>(d, t++);",
    "after the loop": "int t = 0; while (t < n) t++; k<<<1, 32>>>(d, t - 1);",
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_host_loop_runs_as_often_as_its_test_allows(name):
    host = f"int n = atoi(argv[1]); if (n < 1 || n > 1000) return 1; cudaMalloc(&d, 128 * n - @); {LOOPS[name]}"
    assert check(ROW, host.replace("@", "0")).verdict == "verified"
    short = check(ROW, host.replace("@", "4"))
    # A vector's end is an address, and so no number of the program's own.
    assert short.verdict == ("unknown" if name == "over a vector" else "defective")


def test_a_free_inside_a_long_loop():
    loop = "for (int t = 0; t < 100; t++) { k<<<1, 32>>>(d, 0); cudaFree(d); }"
    assert check(ROW, f"cudaMalloc(&d, 128); {loop}").verdict == "defective"


def test_code_that_is_not_seen_may_ask_for_more_shared_memory():
    host = "void allow(const void*, int); allow((void*)k, 65536); cudaMalloc(&d, 128); k<<<1, 32, 65536>>>(d, 0);"
    assert not any(each.kind == "launch" for each in check(ROW, host).defects)


COPY = "int i = blockIdx.x * 256 + threadIdx.x; if (i < n) y[i] = x[n - 1 - i];"
NEW = "torch::empty({n}, x.options());"
TENSORS = {
    "resized": (COPY, "torch::empty({0}, x.options()); y.resize_({n});", "y.data_ptr<float>()", "verified"),
    "copied": (COPY, "x.to(x.options(), false, true);", "y.data_ptr<float>()", "verified"),
    "untyped": (COPY, NEW, "(float*)y.data_ptr()", "verified"),
    "untyped and short": (COPY, NEW.replace("{n}", "{n - 1}"), "(float*)y.data_ptr()", "defective"),
}


@pytest.mark.parametrize("name", TENSORS)
def test_the_size_of_a_new_tensor(name):
    body, made, pointer, verdict = TENSORS[name]
    source = f"""#include <torch/extension.h>
__global__ void k(const float* x, float* y, int n) {{ {body} }}
void run(torch::Tensor x) {{
  int n = x.numel(); auto y = {made}
  k<<<(n + 255) / 256, 256>>>(x.data_ptr<float>(), {pointer}, n); }}"""
    assert gpurepair.verify(source=source).verdict == verdict


@pytest.mark.parametrize(("blocks", "verdict"), [("(n + 255) / 256", "defective"), ("n / 256", "verified")])
def test_a_size_that_only_the_grid_is_told(blocks, verdict):
    source = f"""#include <torch/extension.h>
__global__ void k(float* y) {{ y[blockIdx.x * 256 + threadIdx.x] = 1; }}
void run(torch::Tensor x) {{ int n = x.numel(); auto y = {NEW} k<<<{blocks}, 256>>>(y.data_ptr<float>()); }}"""
    assert gpurepair.verify(source=source).verdict == verdict


def test_a_tensor_that_is_only_tested_for_being_empty_may_have_any_size():
    source = """#include <torch/extension.h>
__global__ void k(float* y, const float* r, int n, int has) {
  int i = blockIdx.x * 256 + threadIdx.x; if (i < n && has) y[i] = r[i]; }
void run(torch::Tensor y, torch::Tensor other) { auto r = other.clone(); int n = y.numel();
  k<<<(n + 255) / 256, 256>>>(y.data_ptr<float>(), r.data_ptr<float>(), n, r.numel() ? 1 : 0); }"""
    assert gpurepair.verify(source=source).verdict == "verified"
