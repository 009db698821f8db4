"""Which pointer arguments the host code lets overlap. `GO` launches `K(float* a, float* b, int n)`."""

import pytest

OVERLAPPING = {
    "chained_in_main": "M { for (int i = 0; i < 4; i++) { GO(a, b, i); b = a; } }",
    "chained_parameters": "F { for (int i = 0; i < n; i++) { GO(a, b, i); b = a; } }",
    "chained_globals": "float *x, *y; F { while (unknown()) { GO(x, y, n); y = x; } }",
    "chained_after_escape": "F { hold(&a); hold(&b); while (unknown()) { GO(a, b, n); b = a; } }",
    "chained_sometimes": "F { while (unknown()) { GO(a, b, n); if (unknown()) b = a; } }",
    "chained_on_either_test": "F { while (unknown()) { GO(a, b, n); if (n > 2) b = a; if (n > 7) b = allocate(); } }",
    "chained_in_two_steps": "F { float* c = allocate(); while (unknown()) { GO(a, b, n); b = c; c = a; } }",
    "chained_auto": "F { auto x = allocate(); auto y = allocate(); while (unknown()) { GO(x, y, n); y = x; } }",
    "chained_auto_pointer": "F { auto* x = a; auto* y = b; while (unknown()) { GO(x, y, n); y = x; } }",
    "chained_template": "template <class T> void go(T* x, T* y) { while (unknown()) { GO(x, y, 0); y = x; } } F { "
    "go(allocate(), allocate()); }",
    "chained_fields": "struct S { float *x, *y; }; F { S s{a, b}; while (unknown()) { GO(s.x, s.y, n); s.y = s.x; } }",
    "chained_structs": "struct S { float* p; }; F { S s{a}, t{b}; while (unknown()) { GO(s.p, t.p, n); t = s; } }",
    "chained_elements": "F { float* p[2] = {a, b}; while (unknown()) { GO(p[0], p[1], n); p[1] = p[0]; } }",
    "chained_by_a_helper": "static void go(float*& to, float* from) { if (unknown()) to = from; } F { while "
    "(unknown()) { GO(a, b, n); go(b, a); } }",
    "chained_by_a_looping_helper": "static void go(float** to, float* from) { while (unknown()) later(); *to = from; "
    "} F { while (unknown()) { GO(a, b, n); go(&b, a); } }",
    "chained_on_the_heap": "struct S { float *x, *y; }; void f(S* s) { while (unknown()) { GO(s->x, s->y, 0); s->y = "
    "s->x; } }",
    "chained_by_a_jump": "F { if (n) { b = a; goto done; } later(); done: GO(a, b, n); }",
    "chained_before_a_throw": "F { float* c = b; try { b = a; later(); b = c; } catch (...) {} GO(a, b, n); }",
    "chained_by_calls": "struct S { float *x, *y; USED void go() { GO(x, y, 0); y = x; } };",
    "chained_static": "F { static float* last = allocate(); GO(a, last, n); last = a; }",
    "both_held_elsewhere": "F { hold(&a); hold(&b); later(); GO(a, b, n); }",
    "handed_back": "void give(float*); float* get(); F { give(a); GO(a, get(), n); }",
    "after_a_loop": "F { while (unknown()) b = a; GO(a, b, n); }",
    "after_a_break": "F { while (unknown()) { if (unknown()) { b = a; break; } } GO(a, b, n); }",
    "three_ways": "F { float* c = n == 0 ? a : n == 1 ? b : allocate(); GO(a, c, n); }",
    "two_branches": "F { if (n > 2) b = a; if (n > 7) b = allocate(); GO(a, b, n); }",
    "same_element": "F { float* p[2] = {a, b}; GO(p[n], p[n], n); }",
    "any_element": "F { float* p[2] = {a, b}; GO(p[n], a, n); }",
    "all_pairs": "F { float* p[2] = {a, b}; for (int i = 0; i < 2; i++) for (int j = 0; j < 2; j++) GO(p[i], p[j], "
    "n); }",
    "slipped_parity": "F { float* p[2] = {a, b}; for (int i = 0; i < n; i++) GO(p[i % 2], p[i / 2 % 2], n); }",
    "chained_indices": "F { float* p[2] = {a, b}; int i = 0, j = 1; while (unknown()) { GO(p[i], p[j], n); j = i; } }",
    "repeated_element": "F { float* p[2] = {a, a}; GO(p[n & 1], p[1 - (n & 1)], n); }",
    "stored_at_any_index": "F { float* p[2] = {a, b}; p[n] = a; GO(p[0], p[1], n); }",
    "filled_in_a_loop": "F { float* p[2]; for (int i = 0; i < 2; i++) p[i] = a; GO(p[0], p[1], n); }",
    "range_loop": "F { for (float* p : {a, b}) GO(a, p, n); }",
    "range_over_array": "F { float* all[] = {a, b}; for (float* p : all) GO(a, p, n); }",
    "global_across_a_call": "float *x, *y; F { y = x; later(); GO(x, y, n); }",
    "global_copied": "float* x; F { b = x; later(); GO(x, b, n); }",
    "global_set_up": "float *x, *y; void go() { if (cudaMalloc(&x, 64)) exit(1); y = x; } M { go(); GO(x, y, 0); }",
    "global_set_elsewhere": "float *x, *y; void go() { y = x; } F { GO(x, y, n); }",
    "member_set_elsewhere": "struct S { float *x, *y; USED void in_place() { y = x; }"
    "USED void go() { GO(x, y, 0); } };",
    "member_initialised": "struct S { float *x, *y; USED S(float* p) : x(p), y(p) {}USED void go() { GO(x, y, 0); } };",
    "member_through_this": "struct S { float *x, *y; USED void go() { this->y = x; GO(this->x, y, 0); } };",
    "heap_field": "struct S { float *x, *y; }; void f(S* s) { s->y = s->x; GO(s->x, s->y, 0); }",
    "heap_read_again": "struct S { float* x; }; void f(S* s) { float* p = s->x; later(); GO(p, s->x, 0); }",
    "heap_element": "void f(float** p) { p[1] = p[0]; GO(p[0], p[1], 0); }",
    "vector_element": "F { std::vector<float*> v(2); v[0] = a; v[1] = a; GO(v[0], v[1], n); }",
    "vector_listed": "F { std::vector<float*> v = {a, b}; GO(v[0], a, n); }",
    "vector_pushed": "F { std::vector<float*> v; v.push_back(a); GO(v[0], a, n); }",
    "returned": "static float* go(float* p, int n) { return p + n; } F { GO(a, go(a, n), n); }",
    "returned_global": "float* x; static float* go() { return x; } F { GO(go(), go(), n); }",
    "getter": "struct S { float* p; S(); float* get() { return p; } }; F { S s; GO(s.get(), s.get(), n); }",
    "class_field": "struct S { float* p; S(float* q) : p(q) {} }; F { S s(a); GO(s.p, a, n); }",
    "smart_pointer": "F { std::unique_ptr<float> p(allocate()); a = p.get(); later(); GO(a, p.get(), n); }",
    "through_an_integer": "F { GO(a, (float*)(((size_t)a + 15) & ~15ul), n); }",
    "managed_array": "__managed__ float x[99]; F { GO(x, &x[1], n); }",
    "address_of_a_field": "struct S { float x[9]; }; void f(S* s) { GO(s->x, &s->x[1], 0); }",
    "address_in_a_row": "void f(float (*p)[9]) { GO(p[0], &p[0][1], 0); }",
    "mapped": "F { cudaHostGetDevicePointer((void**)&b, a, 0); GO(a, b, n); }",
    "symbol": "__device__ float x[99]; F { cudaGetSymbolAddress((void**)&a, x); cudaGetSymbolAddress((void**)&b, x); "
    "GO(a, b, n); }",
    "copied_bytes": "F { memcpy(&b, &a, sizeof a); GO(a, b, n); }",
    "exchanged": "F { b = std::exchange(a, a + 1); GO(a, b, n); }",
    "argument_list_changed": "F { void* v[] = {&a, &b, &n}; v[1] = &a; cudaLaunchKernel((void*)K, 1, 8, v, 0, 0); }",
    "argument_list_filled": "F { void* v[3]; v[0] = &a; v[1] = &a; v[2] = &n; cudaLaunchKernel((void*)K, 1, 8, v, 0, "
    "0); }",
    "closure_passed_on": "F { b = a; std::function<void()> go = [&] { GO(a, b, n); }; run(go); }",
    "method_given_one": "struct S { void go(float* x, float* y) { GO(x, y, 0); } }; F { S s; s.go(a, a); }",
    "recursion_in_place": "static void go(float* x, float* y, int n) { GO(x, y, n); if (n) go(y, y, n - 1); } F { "
    "go(a, b, n); }",
    "kernel_escapes": "F { GO(a, a, n); run(K); }",
    "tensor_view": "void f(torch::Tensor x) { auto y = x.view({-1}); GO(x.data_ptr<float>(), y.data_ptr<float>(), "
    "0); }",
    "tensor_from_blob": "void f(torch::Tensor x) { auto y = torch::from_blob(x.data_ptr(), {8}, x.options()); "
    "GO(x.data_ptr<float>(), y.data_ptr<float>(), 0); }",
    "tensor_set": "void f(torch::Tensor x) { auto y = torch::empty_like(x); y.set_(x); GO(x.data_ptr<float>(), "
    "y.data_ptr<float>(), 0); }",
    "tensor_in_place": "void f(torch::Tensor x, bool n) { auto y = n ? x : torch::empty_like(x); "
    "GO(x.data_ptr<float>(), y.data_ptr<float>(), 0); }",
    "tensor_chained": "void f(torch::Tensor x, torch::Tensor y) { while (unknown()) { GO(x.data_ptr<float>(), "
    "y.data_ptr<float>(), 0); y = x; } }",
    "raw_pointers": "F { thrust::device_vector<float> v(n); a = thrust::raw_pointer_cast(v.data()); GO(a, "
    "thrust::raw_pointer_cast(v.data()), n); }",
    "raw_elements": "F { thrust::device_vector<float> v(n); GO(thrust::raw_pointer_cast(&v[0]), "
    "thrust::raw_pointer_cast(&v[1]), n); }",
    "table_in_a_helper": "static void go(float** p) { p[1] = p[0]; } F { float* p[] = {a, b}; while (unknown()) { "
    "GO(p[0], p[1], n); go(p); } }",
    "heap_in_a_helper": "struct S { float *x, *y; }; static void go(S* s) { if (unknown()) s->y = s->x; } void f(S* "
    "s) { go(s); GO(s->x, s->y, 0); }",
    "objects_chained": "struct S { float* p; }; void f(S* s, S* t) { while (unknown()) { GO(s->p, t->p, 0); t = s; } }",
    "declared_twice": "extern float* x; float* x; F { b = x; later(); GO(x, b, n); }",
    "constructed_with_one": "struct S { float *x, *y; S(float* p, float* q) : x(p), y(q) {} void go() { GO(x, y, 0); "
    "} }; F { S s(a, a); s.go(); }",
    "set_by_a_method": "struct S { float *x, *y; void in_place() { y = x; } }; F { S s{a, b}; s.in_place(); GO(s.x, "
    "s.y, n); }",
    "set_from_outside": "struct S { float *x, *y; void go() { GO(x, y, 0); } }; F { S s{a, a}; s.go(); }",
    "fields_set_from_outside": "struct S { float *x, *y; S(); void go() { GO(x, y, 0); } }; F { S* s = new S; s->y = "
    "s->x; s->go(); }",
    "closure_parameters": "F { std::function<void(float*, float*)> go = [&](float* x, float* y) { GO(x, y, n); }; "
    "go(a, a); }",
    "conditional_target": "F { float* c = allocate(); (n ? b : c) = a; GO(a, b, n); }",
    "pointer_to_pointer": "F { float *c = allocate(), **p = n ? &b : &c; *p = a; GO(a, b, n); }",
    "advanced_in_place": "F { b = a; while (unknown()) { b += n; GO(a, b, n); } }",
    "index_of_an_earlier_iteration": "F { float* p[2] = {a, b}; b = allocate(); int i = 0; while (unknown()) { i = 1 "
    "- i; b = p[i]; } GO(b, p[i], n); }",
    "one_table_or_another": "void f(float** w, float* a) { float* p[] = {a, a}; if (unknown()) w = p; GO(w[1], a, "
    "0); }",
}

APART = {
    "swapped": "M { for (int i = 0; i < 4; i++) { GO(a, b, i); std::swap(a, b); } }",
    "swapped_sometimes": "F { while (unknown()) { GO(a, b, n); if (unknown()) std::swap(a, b); "
    "later(); if (n) std::swap(a, b); } }",
    "rotated": "F { float* c = allocate(); while (unknown()) { GO(a, b, n); float* t = a; a = b; b = c; c = t; } }",
    "swapped_structs": "struct S { float* p; }; F { S s{a}, t{b}; while (unknown()) { GO(s.p, t.p, n); std::swap(s, "
    "t); } }",
    "swapped_elements": "F { float* p[2] = {a, b}; while (unknown()) { GO(p[0], p[1], n); std::swap(p[0], p[1]); } }",
    "swapped_on_the_heap": "struct S { float *x, *y; }; void f(S* s) { while (unknown()) { GO(s->x, s->y, 0); float* "
    "t = s->x; s->x = s->y; s->y = t; } }",
    "swapped_by_a_helper": "static void go(float** x, float** y) { float* t = *x; *x = *y; *y = t; } F { while "
    "(unknown()) { GO(a, b, n); go(&a, &b); } }",
    "parity": "F { float* p[2] = {a, b}; for (int i = 0; i < n; i++) GO(p[i % 2], p[(i + 1) % 2], n); }",
    "flipped_index": "F { float* p[2] = {a, b}; int i = 0; while (unknown()) { GO(p[i], p[1 - i], n); i ^= 1; } }",
    "swapped_indices": "F { float* p[2] = {a, b}; int i = 0, j = 1; while (unknown()) { GO(p[i], p[j], n); "
    "std::swap(i, j); } }",
    "other_pairs": "F { float* p[2] = {a, b}; for (int i = 0; i < 2; i++) for (int j = 0; j < 2; j++) if (i != j) "
    "GO(p[i], p[j], n); }",
    "chosen_in_step": "F { for (int i = 0; i < n; i++) GO(i % 2 ? a : b, i % 2 ? b : a, n); }",
    "levels": "F { float* p[9]; for (int i = 0; i < 9; i++) cudaMalloc(&p[i], 64); for (int i = 0; i < 8; i++) "
    "GO(p[i], p[i + 1], n); }",
    "fresh_each_time": "F { while (unknown()) { cudaMalloc(&b, 64); GO(a, b, n); a = b; } }",
    "fresh_from_a_helper": "static float* go() { float* p; cudaMalloc(&p, 64); return p; } F { GO(go(), go(), n); }",
    "allocated_anew": "F { b = a; cudaMalloc(&b, 64); GO(a, b, n); }",
    "two_objects": "struct S { float* p; S(); float* get() { return p; } }; F { S s, t; GO(s.get(), t.get(), n); }",
    "tensor_result": "void f(torch::Tensor x) { torch::Tensor y = x + 1; GO(x.data_ptr<float>(), "
    "y.data_ptr<float>(), 0); }",
    "tensor_clone": "void f(torch::Tensor x) { auto y = x.clone(); GO(x.data_ptr<float>(), y.data_ptr<float>(), 0); }",
    "tensors_swapped": "void f(torch::Tensor x, torch::Tensor y) { while (unknown()) { GO(x.data_ptr<float>(), "
    "y.data_ptr<float>(), 0); std::swap(x, y); } }",
    "vector_copied": "F { thrust::device_vector<float> v(n), w = v; GO(thrust::raw_pointer_cast(v.data()), "
    "thrust::raw_pointer_cast(w.data()), n); }",
    "vector_of_buffers": "F { std::vector<float*> v(2); for (auto& p : v) cudaMalloc(&p, 64); for (int i = 0; i < n; "
    "i++) GO(v[i & 1], v[!(i & 1)], n); }",
    "graph_nodes": "F { cudaGraphNode_t node; cudaMemAllocNodeParams p{}; cudaGraphAddMemAllocNode(&node, 0, 0, 0, &p);"
    "a = (float*)p.dptr; cudaGraphAddMemAllocNode(&node, 0, 0, 0, &p); GO(a, (float*)p.dptr, n); }",
    "deep_copy": "struct S { float* p; S(); S(const S&); }; F { S s; S t = s; GO(s.p, t.p, n); }",
    "both_null_at_first": "void make(float**); F { a = b = nullptr; make(&a); make(&b); GO(a, b, n); }",
    "allocated_through_one": "F { float* p; cudaMalloc(&p, 64); a = p; cudaMallocAsync(&p, 64, 0); GO(a, p, n); }",
    "two_members": "struct S { float *x, *y; S(float* p, float* q) : x(p), y(q) {} void go() { GO(x, y, 0); } }; F { "
    "S s(a, b); s.go(); s.go(); }",
    "swapped_by_a_method": "struct S { float *x, *y; void flip() { float* t = x; x = y; y = t; } }; F { S s{a, b}; "
    "while (unknown()) { GO(s.x, s.y, n); s.flip(); } }",
    "other_branch": "float *x, *y; void f(int n) { float* p = y; hold(&p); if (n) p = x; later(); if (!n) GO(x, p, "
    "n); }",
}


@pytest.fixture(scope="module")
def cases(launches_of_each):
    return launches_of_each(OVERLAPPING | APART, "#include <thrust/device_vector.h>\n#include <torch/extension.h>\n")


@pytest.mark.parametrize("name", OVERLAPPING)
def test_pointers_that_may_meet_overlap(cases, name):
    assert any(launch.aliases or launch.overlaps for launch in cases[name])


@pytest.mark.parametrize("name", APART)
def test_distinct_buffers_stay_apart(cases, name):
    assert {(launch.block[0], launch.aliases, launch.overlaps) for launch in cases[name]} == {(8, (), ())}
