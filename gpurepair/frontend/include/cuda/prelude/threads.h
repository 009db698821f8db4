/* Where a thread is in the launch, and the barriers and fences of blocks. */
#ifndef GPUREPAIR_THREADS_H
#define GPUREPAIR_THREADS_H

#define _GR_AXIS(axis, special_register)                  \
  __declspec(property(get = __get_##axis)) unsigned axis; \
  static _GR_DEVICE unsigned __get_##axis() { return __nvvm_read_ptx_sreg_##special_register##_##axis(); }

#define _GR_COORDINATES(name, special_register)                                               \
  struct __gpurepair_##name##_t {                                                             \
    _GR_AXIS(x, special_register) _GR_AXIS(y, special_register) _GR_AXIS(z, special_register) \
    _GR_DEVICE operator uint3() const { return {x, y, z}; }                                   \
    _GR_DEVICE operator dim3() const { return {x, y, z}; }                                    \
  };                                                                                          \
  extern const __device__ __gpurepair_##name##_t name;

_GR_COORDINATES(threadIdx, tid)
_GR_COORDINATES(blockIdx, ctaid)
_GR_COORDINATES(blockDim, ntid)
_GR_COORDINATES(gridDim, nctaid)

__attribute__((nodebug)) constexpr int warpSize = __GPUREPAIR_WARP_SIZE__;

namespace __gpurepair {
_GR_DEVICE unsigned rank_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
_GR_DEVICE unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
}  // namespace __gpurepair

__GPUREPAIR_DECLARE(int, collective_reduce_add, (int scope, unsigned mask, int));

#define _GR_COUNTING_BARRIER(name, reduction, T)                                                                   \
  _GR_BUILTIN int name(int predicate) {                                                                            \
    __syncthreads();                                                                                               \
    return __gpurepair_collective_reduce_##reduction(__GPUREPAIR_BLOCK, __GPUREPAIR_ALL_LANES, T(predicate != 0)); \
  }
_GR_COUNTING_BARRIER(__syncthreads_count, add, int)
_GR_COUNTING_BARRIER(__syncthreads_and, and, bool)
_GR_COUNTING_BARRIER(__syncthreads_or, or, bool)

_GR_BUILTIN void __threadfence_block() { __gpurepair_fence(__GPUREPAIR_BLOCK); }
_GR_BUILTIN void __threadfence() { __gpurepair_fence(__GPUREPAIR_GRID); }
_GR_BUILTIN void __threadfence_system() { __gpurepair_fence(__GPUREPAIR_GRID); }

_GR_BUILTIN void __trap() { __builtin_trap(); }
_GR_BUILTIN void __brkpt() {}
_GR_BUILTIN void __nanosleep(unsigned) {}
_GR_BUILTIN void __prof_trigger(int) {}
_GR_DEVICE long clock() { return __gpurepair_havoc_long("the clock"); }
_GR_BUILTIN long long clock64() { return __gpurepair_havoc_long("the clock"); }

/* A dependent launch orders this kernel against another one, and none of its own threads against each other. */
_GR_BUILTIN void cudaGridDependencySynchronize() {}
_GR_BUILTIN void cudaTriggerProgrammaticLaunchCompletion() {}

_GR_UNSUPPORTED(void, __barrier_sync, "a named barrier")
_GR_UNSUPPORTED(void, __barrier_sync_count, "a named barrier")

#define _GR_CLUSTER(result, name) _GR_UNSUPPORTED(result, name, "a thread block cluster")
_GR_CLUSTER(void, __threadfence_cluster) _GR_CLUSTER(void, __cluster_barrier_arrive)
_GR_CLUSTER(void, __cluster_barrier_arrive_relaxed) _GR_CLUSTER(void, __cluster_barrier_wait)
_GR_CLUSTER(void *, __cluster_map_shared_rank) _GR_CLUSTER(dim3, __clusterDim) _GR_CLUSTER(dim3, __clusterIdx)
_GR_CLUSTER(dim3, __clusterRelativeBlockIdx) _GR_CLUSTER(unsigned, __clusterRelativeBlockRank)
_GR_CLUSTER(unsigned, __clusterSizeInBlocks)

#endif
