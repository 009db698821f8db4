"""What is read of sizes, arguments and guards. `F` is a function that other files call with `a`, `b` and `n`."""

import pytest

from gpurepair.engine.inputs import evaluate
from gpurepair.ir.launch import Amount
from gpurepair.options import CheckOptions, CompileOptions, LaunchOptions, Options

READ = {
    "constants": (
        "enum { W = 8 }; constexpr int H = W / 2; F { K<<<2, dim3(W, H)>>>(a, b, sizeof(int)); }",
        "2 8x4 n == 4",
    ),
    "relation": ("F { K<<<(n + 255) / 256, 256>>>(a, b, n); }", "* 256 gridDim.x == (n + 255) / 256"),
    "helper": ("F { int t = 64; K<<<ceil_div(n, t), t>>>(a, b, n); }", "* 64 gridDim.x == (n + 63) / 64"),
    "fields": ("F { dim3 g, t(16); t.y = 4; g.y = n; K<<<g, t>>>(a, b, n); }", "1x* 16x4 gridDim.y == n"),
    "vexing": ("F { int w = 4; dim3 t(w * w, w); K<<<1, t>>>(a, b, n); }", "1 16x4"),
    "macro_cast": ("F { int w = 4, *p; K<<<1, (w) * +2 + sizeof(w) * w + (w) -1>>>(a, b, n); }", "1 27"),
    "guards": (
        "F { assert(n % 4 == 0); if (n > 99) return; if (n < 1) abort(); K<<<1, 32>>>(a, b, n); }",
        "1 32 n % 4 == 0; n >= 1; n <= 99",
    ),
    "dispatch": (
        "F { switch (n) { case 1: case 2: K<<<1, 8>>>(a, b, 0); break; case 64: K<<<1, n>>>(a, b, n); } }",
        "1 64 n == 64 | 1 8 n == 0",
    ),
    "choice": ("F { int t = 32; if (n > 9) t = 64; K<<<1, t>>>(a, b, n); }", "1 32 n <= 9 | 1 64 n >= 10"),
    "table": (
        "F { int x[] = {8, 16}, y[] = {4, 2}; for (int j = 0; j < 2; ++j) K<<<1, dim3(x[j], y[j])>>>(a, b, n); }",
        "1 16x2 | 1 8x4",
    ),
    "doubling": ("F { for (int t = 64; t <= 256; t *= 2) K<<<1, t>>>(a, b, n); }", "1 128 | 1 256 | 1 64"),
    "counter": ("F { for (int i = 1; i < 99; ++i) K<<<1, 8>>>(a, b, i); }", "1 8 n >= 1; n <= 98"),
    "wrapper": ("static void go(float* p, int t) { K<<<1, t>>>(p, p, 1); } F { go(a, 96); }", "1 96 n == 1 a=b"),
    "variadic": (
        "template <class Q, class... A> void go(Q q, int t, A... x) { q<<<1, t>>>(x...); } F { go(K, 5, a, b, 7); }",
        "1 5 n == 7",
    ),
    "closure": ("F { int t = 8; auto go = [&] { K<<<1, t>>>(a, b, n); }; t = 16; go(); }", "1 16"),
    "copied": ("F { int t = 8; auto go = [=] { K<<<1, t>>>(a, b, n); }; t = 16; go(); }", "1 8"),
    "out_parameter": ("static void size(int& t) { t = 48; } F { int t = 1; size(t); K<<<1, t>>>(a, b, n); }", "1 48"),
    "rounding_loop": (
        "static int up(int x) { int p = 1; while (p < x) p *= 2; return p; } F { K<<<1, up(100)>>>(a, b, n); }",
        "1 128",
    ),
    "runtime_api": (
        "F { int m = 3; void* v[] = {&a, &b, &m}; cudaLaunchKernel((void*)K, dim3(2), dim3(8), v, 0, 0); }",
        "2 8 n == 3",
    ),
    "null": ("F { K<<<1, 8>>>(a, nullptr, n); }", "1 8 b == 0"),
    "overlap": ("F { K<<<1, 8>>>(a, a + n, n); }", "1 8 b == 4 * n + a a~b"),
    "ping_pong": ("F { while (unknown()) { K<<<1, 8>>>(a, b, n); float* t = a; a = b; b = t; } }", "1 8"),
    "nested_ping_pong": (
        "F { while (unknown()) while (unknown()) { K<<<1, 8>>>(a, b, n); if (n) { float* t = a; a = b; b = t; } } }",
        "1 8",
    ),
    "chained": ("F { while (unknown()) { K<<<1, 8>>>(a, b, n); b = a; } }", "1 8 a~b"),
    "advancing": (
        "F { for (float* p = a; unknown(); p += n) K<<<1, 8>>>(a, p, n); }",
        "1 8 b == 4 * iteration * n + a a~b",
    ),
    "traits": (
        "template <class T> struct Pack { static constexpr int size = 16 / sizeof(T); }; using P = Pack<short>;"
        "F { K<<<1, P::size>>>(a, b, n); }",
        "1 8",
    ),
    "kernel_pointer": (
        "F { void (*q)(float*, float*, int); if (n) q = K; else q = &K; q<<<1, 8>>>(a, b, n); }",
        "1 8",
    ),
    "through_pointer": (
        "struct S { int n; }; void f(S* s) { K<<<s->n, 8>>>(0, 0, s->n); }",
        "* 8 gridDim.x == n; a == 0; b == 0",
    ),
    "float_ceiling": (
        "F { K<<<ceil(n / 32.0), 32>>>(a, b, n); }",
        "* 32 gridDim.x == (n + 31) / 32",
    ),
    "rounding": (
        "F { assert(n > 0); K<<<n % 8 ? n / 8 + 1 : n / 8, 8>>>(a, b, n); }",
        "* 8 gridDim.x == (n % 8 == 0 ? 0 : 1) + n / 8; n >= 1",
    ),
    "loader": (
        "static void size(int* t) { while (unknown()) *t = unknown(); }"
        "F { size(&n); dim3 g(n); later(); K<<<g, 8>>>(a, b, n); }",
        "* 8 gridDim.x == n",
    ),
    "graph_node": (
        "F { cudaKernelNodeParams p = {}; int m = 3; void* v[] = {&a, &b, &m}; cudaGraphNode_t node;"
        "p.func = (void*)K; p.gridDim = 2; p.blockDim = dim3(8); p.kernelParams = v;"
        "cudaGraphAddKernelNode(&node, 0, 0, 0, &p); }",
        "2 8 n == 3",
    ),
    "unsigned_count": (
        "F { unsigned w = unknown(); K<<<w / 8, 8>>>(a, b, w); }",
        "* 8 gridDim.x == n / 8; n >= 0",
    ),
    "power_of_two": (
        "static unsigned up(unsigned x) { --x; x |= x >> 1; x |= x >> 2; x |= x >> 4; x |= x >> 8; x |= x >> 16;"
        "return ++x; } F { if (n > 128 && n <= 512) K<<<1, up(n)>>>(a, b, n); }",
        "1 256 n >= 129; n <= 256 | 1 512 n >= 257; n <= 512",
    ),
    "constructor_and_method": (
        "struct S { int t; explicit S(int w) : t(32 * w) {} void go() { K<<<1, t>>>(0, 0, 1); } }; F { S(3).go(); }",
        "1 96 n == 1; a == 0; b == 0",
    ),
    "virtual_method": (
        "struct B { virtual int t() { return 8; } }; struct S : B { int t() override { return 16; } };"
        "F { S s; B* p = &s; K<<<1, p->t()>>>(a, b, n); }",
        "1 16",
    ),
    "container_size": ("F { std::vector<int> v(1000); K<<<v.size() / 8, 8>>>(a, b, n); }", "125 8"),
    "buffers": (
        "F { if (n < 1) return; cudaMalloc(&a, n * sizeof(float)); cudaMalloc(&b, 64); K<<<1, 8, 48>>>(a, b + 2, n); }",
        "1 8 n >= 1",
    ),
    "cooperative": ("F { void* v[] = {&a, &b, &n}; cudaLaunchCooperativeKernel((void*)K, 2, 8, v); }", "2 8"),
    "attribute": (
        "F { cudaLaunchAttribute x; x.id = cudaLaunchAttributeCooperative; x.val.cooperative = 1;"
        "cudaLaunchConfig_t c = {2, 8, 0, 0, &x, 1}; cudaLaunchKernelEx(&c, K, a, b, n); }",
        "2 8",
    ),
    "other_attribute": (
        "F { cudaLaunchAttribute x; x.id = cudaLaunchAttributePriority; x.val.priority = 1;"
        "cudaLaunchConfig_t c = {2, 8, 0, 0, &x, 1}; cudaLaunchKernelEx(&c, K, a, b, n); }",
        "2 8",
    ),
    "refused_size": ("F { K<<<1, 2048>>>(a, b, n); K<<<1, 8>>>(a, b, n); }", "1 8"),
    "never_launched": ("", "*x*x* *x*x*"),
}

# Each makes a launch of 64 threads, though a careless reading sees only one of 32.
DISGUISED = {
    "reference": "F { int t = 32; change(t); K<<<1, t>>>(a, b, n); }",
    "kept_address": "F { int t; keep(&t); t = 32; later(); K<<<1, t>>>(a, b, n); }",
    "pointer": "F { int t = 32, u; int* p = n ? &t : &u; *p = 64; K<<<1, t>>>(a, b, n); }",
    "punned": "F { int t = 32; *(char*)&t = 64; K<<<1, t>>>(a, b, n); }",
    "conditional_target": "F { int t = 32, u; (n ? t : u) = 64; K<<<1, t>>>(a, b, n); }",
    "returned_reference": "static int& same(int& x) { return x; }F { int t = 32; same(t) = 64; K<<<1, t>>>(a, b, n); }",
    "reference_alias": "typedef int& R; F { int t = 32; R r = t; r = 64; K<<<1, t>>>(a, b, n); }",
    "global": "int size = 32; F { K<<<1, size>>>(a, b, n); }",
    "global_reset": "int size; F { size = 32; later(); K<<<1, size>>>(a, b, n); }",
    "aliased_parameters": "void f(float* a, int& x, int& y) { x = 32; y = 64; K<<<1, x>>>(a, a, 0); }",
    "static_local": "F { static int t = 32; K<<<1, t>>>(a, b, n); t = 64; }",
    "static_constant": "static void go(int t) { static const int s = unknown(); K<<<1, s>>>(0, 0, t); } F { go(32); }",
    "narrowing": "F { unsigned char t = 320; K<<<1, t>>>(a, b, n); }",
    "narrowed_guard": "F { if ((char)n == 32) K<<<1, n - 224>>>(a, b, 0); }",
    "unsigned_compare": "F { K<<<1, -1 < 0u ? 32 : 64>>>(a, b, n); }",
    "loop": "F { int t = 32; for (int i = 0; i < n; ++i) { K<<<1, t>>>(a, b, n); change(t); } }",
    "loop_closure": "F { int t = 32; auto up = [&] { t = 64; }; while (unknown()) { K<<<1, t>>>(a, b, n); up(); } }",
    "loop_escape": "F { int t; while (unknown()) { t = 32; later(); K<<<1, t>>>(a, b, n); keep(&t); } }",
    "counter_changed": "F { for (int t = 32; t < 99; t *= 4) { K<<<1, t>>>(a, b, n); t = 16; } }",
    "continued": "F { int t = 32; do { if (n) { t = 64; continue; } } while (0); K<<<1, t>>>(a, b, n); }",
    "table_changed": "F { int t[] = {32, 32}; t[n] = 64; K<<<1, t[0]>>>(a, b, n); }",
    "table_passed": "F { int t[] = {32, 32}; keep(t); K<<<1, t[1]>>>(a, b, n); }",
    "range_reference": "F { int t[] = {32}; for (int& x : t) x = 64; K<<<1, t[0]>>>(a, b, n); }",
    "fall_through": "F { int t = 32; switch (n) { case 0: t = 64; case 1: K<<<1, t>>>(a, b, 0); } }",
    "inner_label": "F { int t = 64; switch (n) { case 0: { t = 32; case 1: K<<<1, t>>>(a, b, 0); } } }",
    "goto_back": "F { int t = 32; again: K<<<1, t>>>(a, b, n); t = 64; if (unknown()) goto again; }",
    "goto_forward": "F { int t = 64; if (n) goto done; t = 32; done: K<<<1, t>>>(a, b, n); }",
    "caught": "F { int t = 64; try { later(); t = 32; } catch (...) {} K<<<1, t>>>(a, b, n); }",
    "short_circuit": "F { int t = 64; n && (t = 32); K<<<1, t>>>(a, b, n); }",
    "kernel_escapes": "F { K<<<1, 32>>>(a, b, n); take(K); }",
    "kernel_in_table": "void (*table[])(float*, float*, int) = {K}; F { K<<<1, 32>>>(a, b, n); }",
    "kernel_reassigned": "F { void (*q)(float*, float*, int) = 0; K<<<1, 32>>>(a, b, n); q = K;"
    "q<<<1, 64>>>(a, b, n); }",
    "wrapper_escapes": "static void go(float* a, float*, int t) { K<<<1, t>>>(a, 0, 0); }F { go(a, b, 32); take(go); }",
    "wrapper_exported": "void go(int t) { K<<<1, t>>>(0, 0, 0); } F { go(32); }",
    "recursion": "static void go(int t) { K<<<1, t>>>(0, 0, 0); if (t < 64) go(2 * t); } F { go(32); }",
    "overloads": "static int size(int) { return 32; } static int size(long) { return 64; }"
    "F { K<<<1, size(1L)>>>(a, b, n); }",
    "member_hides": "const int t = 32; struct S { int t; void go(); }; void S::go() { K<<<1, t>>>(0, 0, 0); }",
    "inherited": "const int t = 32; struct B { int t; }; struct S : B { void go(); };"
    "void S::go() { K<<<1, t>>>(0, 0, 0); }",
    "namespace_hides": "const int t = 32; namespace in { const int t = 64; F { K<<<1, t>>>(a, b, n); } }",
    "using_hides": "const int t = 32; namespace in { const int t = 64; } F { using in::t; K<<<1, t>>>(a, b, n); }",
    "specialised": "template <class T> struct S { enum { t = 32 }; }; template <> struct S<int> { enum { t = 64 }; };"
    "F { K<<<1, S<int>::t>>>(a, b, n); }",
    "method": "struct S { int t; void grow() { t = 64; } }; F { S s{32}; s.grow(); K<<<1, s.t>>>(a, b, n); }",
    "constructor": "struct S { S(int& t) { t = 64; } }; F { int t = 32; S s(t); K<<<1, t>>>(a, b, n); }",
    "destructor": "int t; struct S { ~S() { t = 64; } }; F { { S s; t = 32; } K<<<1, t>>>(a, b, n); }",
    "operator": "struct S { void operator<<(int& t) { t = 64; } };F { S s; int t = 32; s << t; K<<<1, t>>>(a, b, n); }",
    "union": "union U { int t; char c; }; F { U u; u.t = 32; u.c = 64; K<<<1, u.t>>>(a, b, n); }",
    "bit_field": "struct S { unsigned t : 7; }; F { S s; s.t = 192; K<<<1, s.t>>>(a, b, n); }",
    "elided_braces": "struct S { int x[2], t; }; F { S s = {1, 32, 64}; K<<<1, s.t>>>(a, b, n); }",
    "closure_escapes": "F { int t = 32; auto up = [&] { t = 64; }; call([](void* q) { (*(decltype(up)*)q)(); }, &up);"
    "t = 32; later(); K<<<1, t>>>(a, b, n); }",
    "mutable_closure": "F { int t = 32; auto go = [=]() mutable { K<<<1, t>>>(a, b, n); t = 64; }; go(); go(); }",
    "statement_expression": "F { int t = 32; int u = ({ t = 64; 1; }); K<<<1, t>>>(a, b, u); }",
    "default_argument": "static int go(int t) { K<<<1, t>>>(0, 0, 0); return 0; } void g(int = go(64));"
    "F { go(32); g(); }",
    "pointer_in_loop": "F { void (*q)(float*, float*, int) = 0; K<<<1, 32>>>(a, b, n);"
    "while (unknown()) { if (n) q<<<1, 64>>>(a, b, n); q = K; } }",
    "field_changed": "struct S { int t; }; void f(S* s, int* p) {"
    "if (s->t != 32) return; *p = 64; K<<<1, s->t>>>(0, 0, 0); }",
    "kept_by_helper": "static void size(int* t) { while (unknown()) keep(t); }"
    "F { int t; size(&t); t = 32; later(); K<<<1, t>>>(a, b, n); }",
    "graph_node_copied": "F { cudaKernelNodeParams p, q; p.func = (void*)K; p.blockDim = 32;"
    "cudaGraphAddKernelNode(0, 0, 0, 0, &p); q = p; q.blockDim = 64; cudaGraphAddKernelNode(0, 0, 0, 0, &q); }",
    "launch_in_a_handler": "F { K<<<1, 32>>>(a, b, n); try { later(); } catch (...) { K<<<1, 64>>>(a, b, n); } }",
    "written_by_a_kernel": "__global__ void set(int* t) { *t = 64; } F { int* t; cudaMallocManaged(&t, 4); *t = 32;"
    "set<<<1, 1>>>(t); cudaDeviceSynchronize(); K<<<1, *t>>>(a, b, n); }",
    "jump_into_a_loop": "F { int t = 32; if (n) goto in; for (;;) { t = 64; in: K<<<1, t>>>(a, b, n); } }",
    "host_side_macro": "#ifdef __CUDA_ARCH__\n#define T 32\n#else\n#define T 64\n#endif\nF { K<<<1, T>>>(a, b, n); }",
}


@pytest.fixture(scope="module")
def cases(launches_of_each):
    return launches_of_each({**{name: code for name, (code, _) in READ.items()}, **DISGUISED})


@pytest.mark.parametrize("name", READ)
def test_launches_are_read(cases, describe, name):
    assert describe(cases[name]) == READ[name][1]


@pytest.mark.parametrize("name", DISGUISED)
def test_what_is_not_understood_is_not_guessed(cases, describe, name):
    assert any(
        launch.block[0] in (64, None)
        and all(evaluate(condition.expression, {"blockDim.x": 64}) != 0 for condition in launch.conditions)
        for launch in cases[name]
    ), describe(cases[name])


def test_a_lost_launch_says_where_and_why(cases):
    (lost,) = (launch.lost for launch in cases["kernel_escapes"] if launch.lost)
    assert lost.position.file == "host.cu" and lost.position.line > 1
    assert "its address reaches 'take'" in lost.reason


def test_a_launch_says_where_its_block_size_came_from(cases):
    origins = {
        name: {launch.block_from for launch in cases[name]} for name in ("choice", "wrapper_exported", "never_launched")
    }
    assert origins == {"choice": {"read"}, "wrapper_exported": {"unknown"}, "never_launched": {"unknown"}}


def test_buffers_have_sizes(cases):
    (launch,) = cases["buffers"]
    found = {name: [(each.size.text, each.offset.text) for each in buffers] for name, buffers in launch.buffers.items()}
    assert found == {"a": [("4 * n", "0")], "b": [("64", "8")]}
    assert launch.shared_bytes == Amount(48, "48")


def test_a_launch_is_cooperative_or_not(cases):
    kinds = [cases[name][0].is_cooperative for name in ("constants", "cooperative", "attribute", "other_attribute")]
    assert kinds == [False, True, True, False]


PROGRAM = """
struct Shape { int rows; int2 tile; };
__global__ void sized(float* a, int n) {}
__global__ void shaped(Shape shape) {}
__global__ void spare(int n) {}
__global__ void wide(size_t n) {}
template <class T, int Threads, int Items = 1> __global__ void sum(T* a) {}
template <int Threads> void run_sum(float* a) { sum<float, Threads><<<1, Threads>>>(a); }
void pick(float* a, int threads) { if (threads == 16) sum<char, 16><<<1, threads>>>((char*)a); }
void run_wide(size_t n) { wide<<<(n + 31) / 32, 32>>>(n); }
int main() {
  int n = 1000, threads = 128;
  float* a = allocate();
  sized<<<ceil_div(n, threads), threads>>>(a, n);
  Shape shape{n, {2, 3}};
  shaped<<<1, 8>>>(shape);
  if (n < 10) spare<<<1, 4>>>(n);
  pick(a, threads);
  run_sum<64>(a);
  run_sum<256>(a);
  sum<float, 64, 2><<<1, 32>>>(a);
  sum<int, 64><<<1, 16>>>(nullptr);
}
"""


def test_a_program_with_a_main(launches_in, describe):
    found = launches_in(PROGRAM)
    assert {name: describe(launches) for name, launches in found.items()} == {
        "sized": "8 128 if n == 1000",
        "shaped": "1 8 if shape.rows == 1000; shape.tile.x == 2; shape.tile.y == 3",
        "spare": "1 4 if n == 1000",
        "wide": "* 32 gridDim.x == (n + 31) / 32",
        "sum<char, 16, 1>": "1 16",
        "sum<float, 64, 1>": "1 64",
        "sum<float, 256, 1>": "1 256",
        "sum<float, 64, 2>": "1 32",
        "sum<int, 64, 1>": "1 16 if a == 0",
    }
    assert found["shaped"][0].origin.line == found["sized"][0].origin.line + 2
    assert found["wide"][0].assumptions == ("no other file launches the kernel or calls 'run_wide'",)


OPTIONS = """
bool has_option(int argc, char** argv, const char* name);
static int rows = 48;
int columns = 8;
__global__ void sized(int n) {}
__global__ void optional(int n) {}
__global__ void pitched(size_t pitch, int r, int c) {}
int main(int argc, char** argv) {
  int n = 100, threads = 64;
  if (argc > 1) n = atoi(argv[1]);
  if (has_option(argc, argv, "threads")) threads = unknown();
  sized<<<1, threads>>>(n);
  if (n > 500) optional<<<1, 8>>>(n);
  float* a; size_t pitch;
  cudaMallocPitch((void**)&a, &pitch, 400, 4);
  pitched<<<1, 8>>>(pitch, rows, columns);
}
"""


def test_a_value_from_the_command_line_is_any_value(launches_in, describe):
    found = launches_in(OPTIONS)
    assert {name: describe(launches) for name, launches in found.items()} == {
        "sized": "1 *",
        "optional": "1 8 n >= 501",
        "pitched": "1 8 pitch >= 400; pitch <= 2147483647 if r == 48",
    }
    assert {"blockDim.x == 64", "n == 100"} <= {default.text for default in found["sized"][0].defaults}


EXTENSION = """
#include <torch/extension.h>
struct Params { int rows; };
template <class T> __global__ void gate(T* out, int width) {}
template <bool Even> __global__ void tiled(Params params) {}
void run_gate(torch::Tensor& out) {
  const int width = out.size(1) / 2;
  TORCH_CHECK(out.size(1) % 8 == 0, "unaligned");
  AT_DISPATCH_FLOATING_TYPES(out.scalar_type(), "gate", [&] {
    gate<scalar_t><<<out.size(0), std::min(width, 256)>>>(out.data_ptr<scalar_t>(), width);
  });
}
void run_tiled(Params& params) {
  auto kernel = params.rows % 64 ? &tiled<false> : &tiled<true>;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 0);
  kernel<<<1, 64>>>(params);
}
"""


def test_a_pytorch_extension(launches_in, describe):
    found = {name: describe(launches) for name, launches in launches_in(EXTENSION).items()}
    gate = "* * width == out.size(1) / 2; blockDim.x == min(256, width); out.size(1) % 8 == 0"
    assert found == {
        "gate<float>": gate,
        "gate<double>": gate,
        "tiled<false>": "1 64 params.rows % 64 != 0",
        "tiled<true>": "1 64 params.rows % 64 == 0",
    }


def test_strict_overflow_keeps_the_wrap_in_a_size(launches_in):
    (launch,) = launches_in(PROGRAM, Options(check=CheckOptions(strict_overflow=True)))["wide"]
    (condition,) = launch.conditions
    assert evaluate(condition.expression, {"n": 2**37 + 32, "gridDim.x": 1}) == 1


def test_what_the_user_gives_replaces_what_main_passes(launches_in, describe):
    found = launches_in(PROGRAM, Options(launch=LaunchOptions(arguments={"n": "7"})))
    assert describe(found["sized"]) == "8 128 n == 7"


def test_an_assert_that_is_compiled_out_guards_nothing(launches_in, describe):
    text = "__global__ void k(int n) {}\nvoid f(int n) { assert(n > 0); k<<<1, 8>>>(n); }"
    assert describe(launches_in(text, Options(compile=CompileOptions(defines=("NDEBUG",))))["k"]) == "1 8"


def test_a_function_of_numbers_gives_one_result_for_one_argument(launches_of_each, describe):
    halvings = "static int bits(int n) { int k = 0; while (n >> k) k++; return k + 1; }"
    same, other = launches_of_each(
        {
            "same": halvings + "F { K<<<1, 8>>>(a, b, bits(n) - bits(n)); }",
            "other": halvings.replace("bits", "more") + "F { K<<<1, 8>>>(a, b, more(n) - more(unknown())); }",
        }
    ).values()
    assert (describe(same), describe(other)) == ("1 8 n == 0", "1 8")


@pytest.mark.parametrize(("start", "are_powers"), [(2, True), (6, False)])
def test_a_stride_that_doubles_and_halves_stays_a_power_of_two(launches_of_each, start, are_powers):
    loops = f"for (unsigned k = {start}; k <= n; k <<= 1) for (int j = k >> 1; j > 0; j >>= 1)"
    (launches,) = launches_of_each({"merge": f"F {{ {loops} K<<<1, 8>>>(a, b, j); }}"}).values()

    def admits(value):
        return any(all(evaluate(c.expression, {"n": value}) for c in each.conditions) for each in launches)

    assert all(admits(start << shift) for shift in range(28))
    assert admits(3 << 20) != are_powers
