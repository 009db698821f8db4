"""Each program launches 64 threads, by a rule of C++ or CUDA that is easy to overlook."""

import pytest

from gpurepair import frontend
from gpurepair.deadline import Deadline
from gpurepair.frontend.host import find_launches
from gpurepair.frontend.host.formulas import evaluate
from gpurepair.options import Options, Source

PROGRAMS = {
    "static_from_first_call": "static void go(int t) { static const int s = t; if (s != t) K<<<1, 64>>>(0, 0, 0); } "
    "F { K<<<1, 32>>>(a, b, n); go(1); go(2); }",
    "name_with_const": "void size(int& constraints); F { int t = 32; size(t); K<<<1, t>>>(a, b, n); }",
    "scope_guard": "template <class Q> struct S { Q q; ~S() { q(); } }; template <class Q> S<Q> go(Q q) { return "
    "{q}; } F { int t; { auto g = go([&] { t = 64; }); t = 32; } K<<<1, t>>>(a, b, n); }",
    "deleter": "F { int t; { std::shared_ptr<void> g(nullptr, [&](void*) { t = 64; }); t = 32; } K<<<1, t>>>(a, b, "
    "n); }",
    "destructors_in_an_array": "int t; struct S { ~S() { t = 64; } }; F { { S s[2]; t = 32; } K<<<1, t>>>(a, b, n); }",
    "constructor_of_a_field": "int t; struct B { B() { t = 64; } }; struct S { B b; }; F { t = 32; S s; K<<<1, "
    "t>>>(a, b, n); }",
    "field_initialiser": "int t; struct S { int id = t += 32; }; F { t = 32; S s; K<<<1, t>>>(a, b, n); }",
    "using_directive": "const int t = 32; namespace in { namespace B { const int t = 64; } using namespace B; F { "
    "K<<<1, t>>>(a, b, n); } }",
    "declared_later": "const int t = 64; namespace in { F { K<<<1, t>>>(a, b, n); } const int t = 32; }",
    "list_in_order": "F { int t = 64; int s[] = {t, t /= 2}; K<<<1, s[0]>>>(a, b, n); }",
    "enum_operator": "enum E { X = 32, Y = 64 }; E& operator++(E& e) { return e = Y; } F { E e = X; ++e; K<<<1, "
    "e>>>(a, b, n); }",
    "enum_sum": "enum E { X = 16 }; int operator+(E, E) { return 64; } F { K<<<1, X + X>>>(a, b, n); }",
    "local_alias_namespace": "namespace B { const int t = 32; } namespace in { const int t = 64; } F { namespace B = "
    "in; K<<<1, B::t>>>(a, b, n); }",
    "pointer_to_member": "struct S { int t; }; F { S s{32}; int S::*m = &S::t; s.*m = 64; K<<<1, s.t>>>(a, b, n); }",
    "anonymous_union": "const int t = 32; F { union { int t; float x; }; t = 64; K<<<1, t>>>(a, b, n); }",
    "member_specialised": "template <class T> struct S { static const int t = 32; }; template <> const int "
    "S<float>::t = 64; F { K<<<1, S<float>::t>>>(a, b, n); }",
    "function_converts": "F { std::function<unsigned char()> q = [] { return 320; }; K<<<1, q()>>>(a, b, n); }",
    "function_copies": "F { int t = 64; std::function<void(int)> q = [](auto&& x) { x = 32; }; q(t); K<<<1, t>>>(a, "
    "b, n); }",
    "sizeof_string": 'F { char t[] = {"1234567"}; K<<<1, sizeof(t) * 8>>>(a, b, n); }',
    "unsigned_enum": "enum E { X = 1u }; F { K<<<1, X - 2 < 0 ? 64 : 32>>>(a, b, n); }",
    "wide_enum": "enum E { X = 1, Y = ~0u }; F { K<<<1, X - 2 < 0 ? 32 : 64>>>(a, b, n); }",
    "map_grows": "F { std::map<int, int> m; if (m.size() != 32) return; m[n]; K<<<1, m.size()>>>(a, b, 0); }",
    "string_grows": "F { std::string s; if (s.size() != 32) return; s += s; K<<<1, s.size()>>>(a, b, 0); }",
    "subscript_operator": "int t; struct S { int operator[](int) { return t = 64; } }; F { S s; t = 32; s[0]; K<<<1, "
    "t>>>(a, b, n); }",
    "conversion_operator": "int t; struct S { operator bool() { return t = 64; } }; F { S s; t = 32; if (s) K<<<1, "
    "t>>>(a, b, n); }",
    "pointer_table": "F { int t = 32, u = 1; int* p[] = {&t, &u}; for (int* q : p) *q *= 2; K<<<1, t>>>(a, b, n); }",
    "converting_parameter": "struct S { S(int& t) { t = 64; } }; void size(S); F { int t = 32; size(t); K<<<1, "
    "t>>>(a, b, n); }",
    "const_pointer_cast": "void size(const int& t) { while (unknown()) const_cast<int&>(t) = 64; } F { int t = 32; "
    "size(t); K<<<1, t>>>(a, b, n); }",
    "overload_of_library": "static int stoi(dim3 d) { return 32; } using namespace std; F { K<<<1, "
    'stoi(string("64"))>>>(a, b, n); }',
    "overload_of_round": "static int round(int x) { return 32; } F { K<<<1, (int)round(63.9)>>>(a, b, n); }",
    "hidden_friend": "struct S { friend int size(S) { return 64; } }; static int size(int) { return 32; } F { K<<<1, "
    "size(S{})>>>(a, b, n); }",
    "nested_out_of_line": "const int t = 32; struct S { struct B; static const int t = 64; }; struct S::B { void "
    "go() { K<<<1, t>>>(0, 0, 0); } };",
    "node_read_back": "F { cudaKernelNodeParams p = {}, q; cudaGraphNode_t node; p.func = (void*)K; p.gridDim = 1; "
    "p.blockDim = 32; cudaGraphAddKernelNode(&node, 0, 0, 0, &p); cudaGraphKernelNodeGetParams(node, &q); q.blockDim "
    "= 64; cudaGraphKernelNodeSetParams(node, &q); }",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_launch_is_covered(read, name):
    assert any(
        launch.block[0] in (64, None)
        and all(evaluate(condition.expression, {"blockDim.x": 64}) != 0 for condition in launch.conditions)
        for launch in read(PROGRAMS[name])
    )


def test_an_argument_list_may_be_redirected(read):
    (launch,) = read(
        "F { int t = 32, u = 64; void* v[] = {&a, &b, &t}; v[2] = &u; t = 32;"
        "cudaLaunchKernel((void*)K, 1, 8, v, 0, 0); }"
    )
    assert launch.conditions == ()


def test_a_header_may_compile_asserts_out(tmp_path):
    (tmp_path / "release.h").write_text("#define NDEBUG\n#include <assert.h>\n")
    text = b'#include "release.h"\n__global__ void k() {}\nvoid f(int n) { assert(n == 32); k<<<1, n>>>(); }'
    (path := tmp_path / "host.cu").write_bytes(text)
    source, options = Source(str(path), text, "cuda"), Options()
    ((launch,),) = find_launches(source, frontend.load(source, options.compile, Deadline()), options, Deadline())
    assert launch.block[0] is None
