#ifndef GPUREPAIR_CUCOMPLEX_H
#define GPUREPAIR_CUCOMPLEX_H

#define _GR_COMPLEX(C, T, f)                                                                \
  typedef T##2 C;                                                                           \
  _GR_BOTH C make_##C(T real, T imaginary) { return {real, imaginary}; }                    \
  _GR_BOTH T cuCreal##f(C a) { return a.x; }                                                \
  _GR_BOTH T cuCimag##f(C a) { return a.y; }                                                \
  _GR_BOTH T cuCabs##f(C a) { return hypot(a.x, a.y); }                                     \
  _GR_BOTH C cuConj##f(C a) { return {a.x, -a.y}; }                                         \
  _GR_BOTH C cuCadd##f(C a, C b) { return {a.x + b.x, a.y + b.y}; }                         \
  _GR_BOTH C cuCsub##f(C a, C b) { return {a.x - b.x, a.y - b.y}; }                         \
  _GR_BOTH C cuCmul##f(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
  _GR_BOTH C cuCfma##f(C a, C b, C c) { return cuCadd##f(cuCmul##f(a, b), c); }             \
  _GR_BOTH C cuCdiv##f(C a, C b) {                                                          \
    T norm = b.x * b.x + b.y * b.y;                                                         \
    return cuCmul##f(a, {b.x / norm, -b.y / norm});                                         \
  }
_GR_COMPLEX(cuFloatComplex, float, f)
_GR_COMPLEX(cuDoubleComplex, double, )

typedef cuFloatComplex cuComplex;
_GR_BOTH cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }

#endif
