/* The common part of the runtime API. Host code is never run, so most functions take any arguments; a statement that
 * uses a rarer part is cut out, like any other host code that does not compile. */
#ifndef GPUREPAIR_RUNTIME_H
#define GPUREPAIR_RUNTIME_H

#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__
#define CUDARTAPI
#define CUDART_CB

enum cudaError {
  cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation, cudaErrorInitializationError,
  cudaErrorInvalidConfiguration = 9, cudaErrorInsufficientDriver = 35, cudaErrorNoDevice = 100, cudaErrorInvalidDevice,
  cudaErrorNotReady = 600, cudaErrorIllegalAddress = 700, cudaErrorPeerAccessAlreadyEnabled = 704,
  cudaErrorAssert = 710,
  cudaErrorLaunchFailure = 719, cudaErrorNotSupported = 801, cudaErrorUnknown = 999
};
typedef cudaError cudaError_t;

enum cudaMemcpyKind {
  cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8, cudaFuncAttributePreferredSharedMemoryCarveout,
  cudaFuncAttributeNonPortableClusterSizeAllowed = 14
};
enum cudaFuncCache {
  cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual
};
enum cudaLimit {
  cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize, cudaLimitPersistingL2CacheSize = 6
};
enum cudaComputeMode { cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited };
enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed
};
enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock = 1, cudaDevAttrMaxBlockDimX, cudaDevAttrMaxBlockDimY, cudaDevAttrMaxBlockDimZ,
  cudaDevAttrMaxGridDimX, cudaDevAttrMaxGridDimY, cudaDevAttrMaxGridDimZ, cudaDevAttrMaxSharedMemoryPerBlock,
  cudaDevAttrTotalConstantMemory, cudaDevAttrWarpSize, cudaDevAttrClockRate = 13, cudaDevAttrMultiProcessorCount = 16,
  cudaDevAttrKernelExecTimeout, cudaDevAttrIntegrated, cudaDevAttrCanMapHostMemory, cudaDevAttrComputeMode,
  cudaDevAttrMemoryClockRate = 36, cudaDevAttrGlobalMemoryBusWidth, cudaDevAttrL2CacheSize,
  cudaDevAttrMaxThreadsPerMultiProcessor, cudaDevAttrComputeCapabilityMajor = 75, cudaDevAttrComputeCapabilityMinor,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor = 81, cudaDevAttrManagedMemory = 83, cudaDevAttrCooperativeLaunch = 95,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 97, cudaDevAttrMemoryPoolsSupported = 115
};
enum cudaDataType_t {
  CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_8I, CUDA_C_32F, CUDA_C_64F, CUDA_R_8U = 8, CUDA_R_32I = 10,
  CUDA_R_16BF = 14, CUDA_R_8F_E4M3 = 28, CUDA_R_8F_E5M2
};
typedef cudaDataType_t cudaDataType;
enum {
  cudaStreamDefault = 0, cudaStreamNonBlocking = 1, cudaEventDefault = 0, cudaEventBlockingSync = 1,
  cudaEventDisableTiming = 2, cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2,
  cudaHostAllocWriteCombined = 4, cudaHostRegisterDefault = 0, cudaHostRegisterMapped = 2, cudaMemAttachGlobal = 1,
  cudaMemAttachHost = 2, cudaMemAttachSingle = 4, cudaDeviceMapHost = 8, cudaDeviceScheduleBlockingSync = 4,
  cudaArrayDefault = 0, cudaArrayLayered = 1, cudaArraySurfaceLoadStore = 2, cudaArrayCubemap = 4, cudaCpuDeviceId = -1,
  cudaSharedmemCarveoutMaxShared = 100
};

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef struct CUgraph_st *cudaGraph_t;
typedef struct CUgraphExec_st *cudaGraphExec_t;
typedef struct CUgraphNode_st *cudaGraphNode_t;
typedef struct CUmemPoolHandle_st *cudaMemPool_t;
typedef struct cudaArray *cudaArray_t;
typedef struct cudaMipmappedArray *cudaMipmappedArray_t;
typedef struct cudaGraphicsResource *cudaGraphicsResource_t;
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)

struct cudaDeviceProp {
  char name[256];
  struct { char bytes[16]; } uuid;
  size_t totalGlobalMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor, totalConstMem, memPitch,
      textureAlignment, texturePitchAlignment, reservedSharedMemPerBlock;
  int major, minor, warpSize, maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], multiProcessorCount,
      maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor, regsPerBlock, regsPerMultiprocessor, clockRate,
      memoryClockRate, memoryBusWidth, l2CacheSize, persistingL2CacheMaxSize, computeMode, integrated, canMapHostMemory,
      concurrentKernels, asyncEngineCount, deviceOverlap, unifiedAddressing, managedMemory, concurrentManagedAccess,
      pageableMemoryAccess, cooperativeLaunch, ECCEnabled, tccDriver, pciBusID, pciDeviceID, pciDomainID;
};
struct cudaFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, maxDynamicSharedSizeBytes;
};

enum cudaChannelFormatKind {
  cudaChannelFormatKindSigned, cudaChannelFormatKindUnsigned, cudaChannelFormatKindFloat, cudaChannelFormatKindNone
};
enum cudaTextureAddressMode { cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror, cudaAddressModeBorder };
enum cudaTextureFilterMode { cudaFilterModePoint, cudaFilterModeLinear };
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaResourceType {
  cudaResourceTypeArray, cudaResourceTypeMipmappedArray, cudaResourceTypeLinear, cudaResourceTypePitch2D
};
struct cudaChannelFormatDesc { int x, y, z, w; cudaChannelFormatKind f; };
struct cudaExtent { size_t width, height, depth; };
struct cudaPos { size_t x, y, z; };
struct cudaPitchedPtr { void *ptr; size_t pitch, xsize, ysize; };
struct cudaMemcpy3DParms {
  cudaArray_t srcArray; cudaPos srcPos; cudaPitchedPtr srcPtr;
  cudaArray_t dstArray; cudaPos dstPos; cudaPitchedPtr dstPtr;
  cudaExtent extent; cudaMemcpyKind kind;
};
struct cudaResourceDesc {
  cudaResourceType resType;
  union {
    struct { cudaArray_t array; } array;
    struct { cudaMipmappedArray_t mipmap; } mipmap;
    struct { void *devPtr; cudaChannelFormatDesc desc; size_t sizeInBytes; } linear;
    struct { void *devPtr; cudaChannelFormatDesc desc; size_t width, height, pitchInBytes; } pitch2D;
  } res;
};
struct cudaTextureDesc {
  cudaTextureAddressMode addressMode[3];
  cudaTextureFilterMode filterMode, mipmapFilterMode;
  cudaTextureReadMode readMode;
  int sRGB, normalizedCoords;
  float borderColor[4], minMipmapLevelClamp, maxMipmapLevelClamp;
};
template <class _T> cudaChannelFormatDesc cudaCreateChannelDesc();
cudaChannelFormatDesc cudaCreateChannelDesc(int, int, int, int, cudaChannelFormatKind);
cudaExtent make_cudaExtent(size_t, size_t, size_t);
cudaPos make_cudaPos(size_t, size_t, size_t);
cudaPitchedPtr make_cudaPitchedPtr(void *, size_t, size_t, size_t);

enum cudaLaunchAttributeID {
  cudaLaunchAttributeCooperative = 2, cudaLaunchAttributeClusterDimension = 4,
  cudaLaunchAttributeProgrammaticStreamSerialization = 6
};
struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  union { int cooperative, programmaticStreamSerializationAllowed; uint3 clusterDim; } val;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute *attrs;
  unsigned numAttrs;
};

/* What clang turns <<<...>>> into, in host code and in device code. */
extern "C" {
cudaError_t cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, void *stream = 0);
__device__ void *cudaGetParameterBuffer(size_t alignment, size_t bytes);
__device__ cudaError_t cudaLaunchDevice(void *kernel, void *parameters, dim3 grid, dim3 block, unsigned shared = 0,
                                        cudaStream_t stream = 0);
}

template <class _Kernel>
cudaError_t cudaLaunchKernel(_Kernel *, dim3 grid, dim3 block, void **arguments, size_t shared = 0, cudaStream_t = 0);
template <class _Kernel>
cudaError_t cudaLaunchCooperativeKernel(_Kernel *, dim3 grid, dim3 block, void **arguments, size_t shared = 0,
                                        cudaStream_t = 0);
template <class... _Parameters, class... _Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *, void (*)(_Parameters...), _Args &&...) {
  return cudaSuccess;
}
_GR_BOTH const char *cudaGetErrorString(cudaError_t) { return ""; }
_GR_BOTH const char *cudaGetErrorName(cudaError_t) { return ""; }

/* It steers the graph once this kernel has ended. */
typedef unsigned long long cudaGraphConditionalHandle;
_GR_DEVICE void cudaGraphSetConditional(cudaGraphConditionalHandle, unsigned) {}

#define _GR_API(name) template <class... _Args> cudaError_t cuda##name(const _Args &...) { return cudaSuccess; }
#define _GR_ASYNC_API(name) _GR_API(name) _GR_API(name##Async)
/* Device code may call these too, to manage the kernels that it launches. */
#define _GR_DEVICE_API(name) _GR_API(name) _GR_UNSUPPORTED(cudaError_t, cuda##name, "cuda" #name " in device code")
_GR_DEVICE_API(GetLastError) _GR_DEVICE_API(PeekAtLastError) _GR_DEVICE_API(DeviceSynchronize)
_GR_DEVICE_API(StreamCreateWithFlags) _GR_DEVICE_API(StreamDestroy)
_GR_DEVICE_API(Malloc) _GR_DEVICE_API(Free) _GR_DEVICE_API(MemcpyAsync) _GR_DEVICE_API(MemsetAsync)
_GR_DEVICE_API(GraphLaunch) _GR_DEVICE_API(EventCreateWithFlags) _GR_DEVICE_API(EventRecord)
_GR_DEVICE_API(EventDestroy) _GR_DEVICE_API(StreamWaitEvent)
_GR_API(MallocAsync) _GR_API(FreeAsync) _GR_API(Memcpy) _GR_API(Memset) _GR_ASYNC_API(Memcpy2D) _GR_ASYNC_API(Memcpy3D)
_GR_ASYNC_API(Memset2D) _GR_ASYNC_API(MemcpyToSymbol) _GR_ASYNC_API(MemcpyFromSymbol)
_GR_ASYNC_API(MemcpyPeer) _GR_ASYNC_API(MemcpyToArray) _GR_ASYNC_API(Memcpy2DToArray) _GR_API(MemPrefetchAsync)
_GR_API(MallocHost) _GR_API(MallocManaged) _GR_API(MallocPitch) _GR_API(Malloc3D) _GR_API(MallocArray)
_GR_API(Malloc3DArray) _GR_API(FreeHost) _GR_API(FreeArray) _GR_API(HostAlloc) _GR_API(HostRegister)
_GR_API(HostUnregister) _GR_API(HostGetDevicePointer) _GR_API(MemGetInfo) _GR_API(GetSymbolAddress)
_GR_API(GetDevice) _GR_API(SetDevice) _GR_API(SetDeviceFlags) _GR_API(GetDeviceCount) _GR_API(GetDeviceProperties)
_GR_API(DeviceGetAttribute) _GR_API(DeviceReset) _GR_API(DeviceSetLimit) _GR_API(DeviceGetLimit)
_GR_API(DeviceSetCacheConfig) _GR_API(DeviceCanAccessPeer) _GR_API(DeviceEnablePeerAccess)
_GR_API(DeviceDisablePeerAccess) _GR_API(DeviceGetStreamPriorityRange) _GR_API(ThreadSynchronize) _GR_API(ThreadExit)
_GR_API(DriverGetVersion) _GR_API(RuntimeGetVersion) _GR_API(ProfilerStart) _GR_API(ProfilerStop)
_GR_API(StreamCreate) _GR_API(StreamCreateWithPriority) _GR_API(StreamSynchronize) _GR_API(StreamQuery)
_GR_API(StreamAddCallback) _GR_API(StreamAttachMemAsync) _GR_API(LaunchHostFunc)
_GR_API(StreamBeginCapture) _GR_API(StreamEndCapture) _GR_API(GraphCreate) _GR_API(GraphInstantiate)
_GR_API(GraphDestroy) _GR_API(GraphExecDestroy)
_GR_API(EventCreate) _GR_API(EventSynchronize) _GR_API(EventQuery)
_GR_API(EventElapsedTime)
_GR_API(FuncSetAttribute) _GR_API(FuncGetAttributes) _GR_API(FuncSetCacheConfig)
_GR_API(OccupancyMaxActiveBlocksPerMultiprocessor) _GR_API(OccupancyMaxPotentialBlockSize)
_GR_API(CreateTextureObject) _GR_API(DestroyTextureObject) _GR_API(CreateSurfaceObject) _GR_API(DestroySurfaceObject)

#endif
