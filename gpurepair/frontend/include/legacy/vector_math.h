/* Arithmetic on CUDA's vector types, element by element. A scalar operand stands for every element. */
#ifndef GPUREPAIR_LEGACY_VECTOR_MATH_H
#define GPUREPAIR_LEGACY_VECTOR_MATH_H

#define _GR_EACH2(X, ...) X(x, __VA_ARGS__), X(y, __VA_ARGS__)
#define _GR_EACH3(X, ...) _GR_EACH2(X, __VA_ARGS__), X(z, __VA_ARGS__)
#define _GR_EACH4(X, ...) _GR_EACH3(X, __VA_ARGS__), X(w, __VA_ARGS__)
#define _GR_BOTH_VECTORS(e, op) a.e op b.e
#define _GR_LEFT_VECTOR(e, op) a.e op b
#define _GR_RIGHT_VECTOR(e, op) a op b.e
#define _GR_CALL1(e, f) f(a.e)
#define _GR_CALL2(e, f) f(a.e, b.e)
#define _GR_SAME(e, value) value

#define _GR_OPERATOR(V, T, n, op)                                                            \
  _GR_BUILTIN V operator op(V a, V b) { return {_GR_EACH##n(_GR_BOTH_VECTORS, op)}; }        \
  _GR_BUILTIN V operator op(V a, T b) { return {_GR_EACH##n(_GR_LEFT_VECTOR, op)}; }         \
  _GR_BUILTIN V operator op(T a, V b) { return {_GR_EACH##n(_GR_RIGHT_VECTOR, op)}; }        \
  _GR_BUILTIN V &operator op##=(V &a, V b) { return a = a op b; }                            \
  _GR_BUILTIN V &operator op##=(V &a, T b) { return a = a op b; }

#define _GR_ARITHMETIC(V, T, n)                                                                       \
  _GR_OPERATOR(V, T, n, +) _GR_OPERATOR(V, T, n, -) _GR_OPERATOR(V, T, n, *) _GR_OPERATOR(V, T, n, /) \
  _GR_BUILTIN V operator-(V a) { return {_GR_EACH##n(_GR_CALL1, -)}; }                                \
  _GR_BUILTIN V make_##V(T a) { return {_GR_EACH##n(_GR_SAME, a)}; }                                  \
  _GR_BUILTIN V min(V a, V b) { return {_GR_EACH##n(_GR_CALL2, min)}; }                               \
  _GR_BUILTIN V max(V a, V b) { return {_GR_EACH##n(_GR_CALL2, max)}; }                               \
  _GR_BUILTIN V clamp(V a, V low, V high) { return min(max(a, low), high); }                          \
  _GR_BUILTIN V clamp(V a, T low, T high) { return clamp(a, make_##V(low), make_##V(high)); }

#define _GR_CONVERSIONS(name, T, from)                                                          \
  _GR_BUILTIN name##2 make_##name##2(from##2 a) { return {_GR_EACH2(_GR_CALL1, (T))}; }         \
  _GR_BUILTIN name##3 make_##name##3(from##3 a) { return {_GR_EACH3(_GR_CALL1, (T))}; }         \
  _GR_BUILTIN name##4 make_##name##4(from##4 a) { return {_GR_EACH4(_GR_CALL1, (T))}; }

#define _GR_FAMILY(name, T, other, another)                                                                   \
  _GR_BUILTIN T clamp(T a, T low, T high) { return min(max(a, low), high); }                                  \
  _GR_ARITHMETIC(name##2, T, 2) _GR_ARITHMETIC(name##3, T, 3) _GR_ARITHMETIC(name##4, T, 4)                   \
  _GR_CONVERSIONS(name, T, other) _GR_CONVERSIONS(name, T, another)                                           \
  _GR_BUILTIN name##2 make_##name##2(name##3 a) { return {a.x, a.y}; }                                        \
  _GR_BUILTIN name##3 make_##name##3(name##4 a) { return {a.x, a.y, a.z}; }                                   \
  _GR_BUILTIN name##3 make_##name##3(name##2 a, T z = 0) { return {a.x, a.y, z}; }                            \
  _GR_BUILTIN name##4 make_##name##4(name##3 a, T w = 0) { return {a.x, a.y, a.z, w}; }                       \
  _GR_BUILTIN T dot(name##2 a, name##2 b) { return a.x * b.x + a.y * b.y; }                                   \
  _GR_BUILTIN T dot(name##3 a, name##3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }                       \
  _GR_BUILTIN T dot(name##4 a, name##4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

_GR_FAMILY(int, int, uint, float)
_GR_FAMILY(uint, unsigned, int, float)
_GR_FAMILY(float, float, int, uint)

#define _GR_GEOMETRY(V, n)                                                      \
  _GR_BUILTIN V fminf(V a, V b) { return {_GR_EACH##n(_GR_CALL2, fminf)}; }     \
  _GR_BUILTIN V fmaxf(V a, V b) { return {_GR_EACH##n(_GR_CALL2, fmaxf)}; }     \
  _GR_BUILTIN V fabs(V a) { return {_GR_EACH##n(_GR_CALL1, fabsf)}; }           \
  _GR_BUILTIN V floorf(V a) { return {_GR_EACH##n(_GR_CALL1, floorf)}; }        \
  _GR_BUILTIN V lerp(V a, V b, float t) { return a + t * (b - a); }             \
  _GR_BUILTIN float length(V a) { return sqrtf(dot(a, a)); }                    \
  _GR_BUILTIN V normalize(V a) { return a * rsqrtf(dot(a, a)); }

_GR_GEOMETRY(float2, 2) _GR_GEOMETRY(float3, 3) _GR_GEOMETRY(float4, 4)
_GR_BUILTIN float lerp(float a, float b, float t) { return a + t * (b - a); }
_GR_BUILTIN float3 cross(float3 a, float3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

#endif
