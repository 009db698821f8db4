/* The types and constants of OpenCL C. gpurepair.frontend.legacy.opencl writes the functions that a file uses. */
#ifndef GPUREPAIR_OPENCL_H
#define GPUREPAIR_OPENCL_H
#pragma clang system_header

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#pragma OPENCL EXTENSION __cl_clang_variadic_functions : enable

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
/* Under another name, since GPUVerify lets a kernel take a size_t and clang does not. */
#define size_t __gpurepair_size
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;

#define __GPUREPAIR_VECTOR(T, n) typedef T T##n __attribute__((ext_vector_type(n)));
#define __GPUREPAIR_VECTORS(T)                                                  \
  __GPUREPAIR_VECTOR(T, 2) __GPUREPAIR_VECTOR(T, 3) __GPUREPAIR_VECTOR(T, 4)    \
  __GPUREPAIR_VECTOR(T, 8) __GPUREPAIR_VECTOR(T, 16)
__GPUREPAIR_VECTORS(char) __GPUREPAIR_VECTORS(short) __GPUREPAIR_VECTORS(int) __GPUREPAIR_VECTORS(long)
__GPUREPAIR_VECTORS(uchar) __GPUREPAIR_VECTORS(ushort) __GPUREPAIR_VECTORS(uint) __GPUREPAIR_VECTORS(ulong)
__GPUREPAIR_VECTORS(half) __GPUREPAIR_VECTORS(float) __GPUREPAIR_VECTORS(double)

#include <gpurepair_intrinsics.h>

/* Events and samplers are numbers, so that the IL can compute with them. */
#define event_t __gpurepair_event
typedef int __gpurepair_event;
#define sampler_t __gpurepair_sampler
typedef uint __gpurepair_sampler;

#define NULL ((void *)0)
#define __kernel_exec(size, type) __kernel __attribute__((work_group_size_hint(size, 1, 1), vec_type_hint(type)))
#define kernel_exec __kernel_exec
#define counter32_t volatile __global uint *
int printf(__constant const char *, ...);

/* Fences, and the atomics of OpenCL 2.0. */
typedef uint cl_mem_fence_flags;
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define CLK_IMAGE_MEM_FENCE 4
typedef enum {
  memory_scope_work_item,
  memory_scope_sub_group,
  memory_scope_work_group,
  memory_scope_device,
  memory_scope_all_svm_devices,
  memory_scope_all_devices = memory_scope_all_svm_devices
} memory_scope;
typedef enum {
  memory_order_relaxed,
  memory_order_acquire = 2,
  memory_order_release,
  memory_order_acq_rel,
  memory_order_seq_cst
} memory_order;
#define ATOMIC_VAR_INIT(value) (value)
#define ATOMIC_FLAG_INIT 0

/* Samplers and image formats. */
#define CLK_NORMALIZED_COORDS_FALSE 0
#define CLK_NORMALIZED_COORDS_TRUE 1
#define CLK_ADDRESS_NONE 0
#define CLK_ADDRESS_CLAMP_TO_EDGE 2
#define CLK_ADDRESS_CLAMP 4
#define CLK_ADDRESS_REPEAT 6
#define CLK_ADDRESS_MIRRORED_REPEAT 8
#define CLK_FILTER_NEAREST 0x10
#define CLK_FILTER_LINEAR 0x20
enum {
  CLK_R = 0x10B0, CLK_A, CLK_RG, CLK_RA, CLK_RGB, CLK_RGBA, CLK_BGRA, CLK_ARGB, CLK_INTENSITY, CLK_LUMINANCE,
  CLK_Rx, CLK_RGx, CLK_RGBx, CLK_DEPTH,
  CLK_SNORM_INT8 = 0x10D0, CLK_SNORM_INT16, CLK_UNORM_INT8, CLK_UNORM_INT16, CLK_UNORM_SHORT_565,
  CLK_UNORM_SHORT_555, CLK_UNORM_INT_101010, CLK_SIGNED_INT8, CLK_SIGNED_INT16, CLK_SIGNED_INT32,
  CLK_UNSIGNED_INT8, CLK_UNSIGNED_INT16, CLK_UNSIGNED_INT32, CLK_HALF_FLOAT, CLK_FLOAT
};

/* An image is an array of uint4 with these extents. Annotations may use them. */
#define CL_DEVICE_IMAGE2D_MAX_WIDTH 16384
#define CL_DEVICE_IMAGE2D_MAX_HEIGHT 16384
#define CL_DEVICE_IMAGE3D_MAX_WIDTH 2048
#define CL_DEVICE_IMAGE3D_MAX_HEIGHT 2048
#define CL_DEVICE_IMAGE3D_MAX_DEPTH 2048

/* Limits. */
#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define CHAR_MAX SCHAR_MAX
#define CHAR_MIN SCHAR_MIN
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffU
#define LONG_MAX 0x7fffffffffffffffL
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 0xffffffffffffffffUL
#define MAXFLOAT __FLT_MAX__
#define HUGE_VALF __builtin_huge_valf()
#define HUGE_VAL __builtin_huge_val()
#define INFINITY __builtin_inff()
#define NAN __builtin_astype(INT_MAX, float)
#define FP_ILOGB0 INT_MIN
#define FP_ILOGBNAN INT_MAX
#define FLT_RADIX 2
#define FLT_DIG __FLT_DIG__
#define FLT_MANT_DIG __FLT_MANT_DIG__
#define FLT_MAX_10_EXP __FLT_MAX_10_EXP__
#define FLT_MAX_EXP __FLT_MAX_EXP__
#define FLT_MIN_10_EXP __FLT_MIN_10_EXP__
#define FLT_MIN_EXP __FLT_MIN_EXP__
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define DBL_RADIX 2
#define DBL_DIG __DBL_DIG__
#define DBL_MANT_DIG __DBL_MANT_DIG__
#define DBL_MAX_10_EXP __DBL_MAX_10_EXP__
#define DBL_MAX_EXP __DBL_MAX_EXP__
#define DBL_MIN_10_EXP __DBL_MIN_10_EXP__
#define DBL_MIN_EXP __DBL_MIN_EXP__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define HALF_MAX 0x1.ffcp15h
#define HALF_MIN 0x1p-14h
#define HALF_EPSILON 0x1p-10h

/* Mathematical constants. */
#define M_E 2.718281828459045
#define M_E_F 2.718281828459045f
#define M_LOG2E 1.4426950408889634
#define M_LOG2E_F 1.4426950408889634f
#define M_LOG10E 0.4342944819032518
#define M_LOG10E_F 0.4342944819032518f
#define M_LN2 0.6931471805599453
#define M_LN2_F 0.6931471805599453f
#define M_LN10 2.302585092994046
#define M_LN10_F 2.302585092994046f
#define M_PI 3.141592653589793
#define M_PI_F 3.141592653589793f
#define M_PI_2 1.5707963267948966
#define M_PI_2_F 1.5707963267948966f
#define M_PI_4 0.7853981633974483
#define M_PI_4_F 0.7853981633974483f
#define M_1_PI 0.3183098861837907
#define M_1_PI_F 0.3183098861837907f
#define M_2_PI 0.6366197723675814
#define M_2_PI_F 0.6366197723675814f
#define M_2_SQRTPI 1.1283791670955126
#define M_2_SQRTPI_F 1.1283791670955126f
#define M_SQRT2 1.4142135623730951
#define M_SQRT2_F 1.4142135623730951f
#define M_SQRT1_2 0.7071067811865476
#define M_SQRT1_2_F 0.7071067811865476f

#include "../legacy/annotations.h"

/* The file is compiled as OpenCL C 2.0, which takes all of 1.2. It is told the version that the user asked for. */
#undef __OPENCL_C_VERSION__
#define __OPENCL_C_VERSION__ __OPENCL_VERSION__

#endif
