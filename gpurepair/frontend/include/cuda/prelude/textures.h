/* Texture and surface objects. */
#ifndef GPUREPAIR_TEXTURES_H
#define GPUREPAIR_TEXTURES_H

typedef unsigned long long cudaTextureObject_t;

/* A pointer, so that a surface which a kernel is passed is an array like any other. */
typedef struct __gpurepair_surface {
  char byte;
} *cudaSurfaceObject_t;

enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };

namespace __gpurepair {

template <class _T> _GR_DEVICE _T any_value(const char *reason) {
  if constexpr (__is_same(_T, float)) {
    return __gpurepair_havoc_float(reason);
  } else if constexpr (__is_same(_T, double)) {
    return __gpurepair_havoc_double(reason);
  } else if constexpr (__is_integral(_T)) {
    return sizeof(_T) > 4 ? (_T)__gpurepair_havoc_long(reason) : (_T)__gpurepair_havoc_int(reason);
  } else if constexpr (sizeof(_T) <= 8 && (sizeof(_T) & (sizeof(_T) - 1)) == 0) {
    return __builtin_bit_cast(_T, any_value<word<sizeof(_T)>>(reason));
  } else if constexpr (sizeof(_T) == 16) {
    return __builtin_bit_cast(_T, (uint4{any_value<unsigned>(reason), any_value<unsigned>(reason),
                                         any_value<unsigned>(reason), any_value<unsigned>(reason)}));
  } else {
    _T value;
    __gpurepair_touch_write(&value, sizeof value);
    return value;
  }
}

/* Rows and layers lie further apart than in the largest surface that CUDA allows. `x` counts bytes. */
template <class _T>
_GR_DEVICE _T *texel(cudaSurfaceObject_t surface, int x, int y, int z, cudaSurfaceBoundaryMode mode) {
  if (mode == cudaBoundaryModeClamp) __gpurepair_unsupported("a surface access that is clamped to the edge");
  __gpurepair_assumption("surface coordinates are in range");
  if (mode == cudaBoundaryModeTrap) __gpurepair_claim_assume(((unsigned)x < 1u << 22) & ((unsigned)y < 1u << 17));
  return (_T *)((char *)surface + x + y * (1ll << 22) + z * (1ll << 39));
}

}  // namespace __gpurepair

/* A texture is read-only while a kernel runs, so a fetch cannot race. */
#define _GR_FETCH(name)                                                                               \
  template <class _T, class... _Where> _GR_DEVICE _T name(cudaTextureObject_t, _Where...) {           \
    return __gpurepair::any_value<_T>("a texture fetch");                                             \
  }                                                                                                   \
  template <class _T, class... _Where> _GR_DEVICE void name(_T *to, cudaTextureObject_t, _Where...) { \
    *to = __gpurepair::any_value<_T>("a texture fetch");                                              \
  }
#define _GR_FETCHES(name) _GR_FETCH(name) _GR_FETCH(name##Lod) _GR_FETCH(name##Grad)
_GR_FETCH(tex1Dfetch) _GR_FETCH(tex2Dgather)
_GR_FETCHES(tex1D) _GR_FETCHES(tex2D) _GR_FETCHES(tex3D) _GR_FETCHES(tex1DLayered) _GR_FETCHES(tex2DLayered)
_GR_FETCHES(texCubemap) _GR_FETCHES(texCubemapLayered)

#define _GR_SURFACE(name, y, z, ...)                                                 \
  template <class _T>                                                                \
  _GR_DEVICE _T name##read(cudaSurfaceObject_t surface, __VA_ARGS__,                 \
      cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                         \
    return *__gpurepair::texel<_T>(surface, x, y, z, mode);                          \
  }                                                                                  \
  template <class _T>                                                                \
  _GR_DEVICE void name##read(_T *to, cudaSurfaceObject_t surface, __VA_ARGS__,       \
                             cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {  \
    *to = *__gpurepair::texel<_T>(surface, x, y, z, mode);                           \
  }                                                                                  \
  template <class _T>                                                                \
  _GR_DEVICE void name##write(_T value, cudaSurfaceObject_t surface, __VA_ARGS__,    \
                              cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) { \
    *__gpurepair::texel<_T>(surface, x, y, z, mode) = value;                         \
  }
_GR_SURFACE(surf1D, 0, 0, int x)
_GR_SURFACE(surf2D, y, 0, int x, int y)
_GR_SURFACE(surf3D, y, z, int x, int y, int z)
_GR_SURFACE(surf1DLayered, 0, layer, int x, int layer)
_GR_SURFACE(surf2DLayered, y, layer, int x, int y, int layer)
_GR_SURFACE(surfCubemap, y, face, int x, int y, int face)
_GR_SURFACE(surfCubemapLayered, y, face, int x, int y, int face)

#endif
