/* The handles of the driver API. Host code that calls it is cut out. */
#ifndef GPUREPAIR_CUDA_H
#define GPUREPAIR_CUDA_H

typedef enum cudaError_enum { CUDA_SUCCESS } CUresult;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr, CUtexObject, cuuint64_t;
typedef cudaSurfaceObject_t CUsurfObject;
typedef unsigned cuuint32_t;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct __align__(64) CUtensorMap_st { cuuint64_t opaque[16]; } CUtensorMap;

#endif
