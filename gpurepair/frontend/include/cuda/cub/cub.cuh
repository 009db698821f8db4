/* CUB's block and warp collectives. Each uses its temporary storage and barriers as CUB's does: it writes, waits,
 * reads, and returns with no barrier, so that using the storage again without one is a race. */
#ifndef GPUREPAIR_CUB_CUH
#define GPUREPAIR_CUB_CUH

#define CUB_VERSION 300001
#define CUB_MAJOR_VERSION 3
#define CUB_MINOR_VERSION 0

#include <cuda/functional>
#include <cuda/std/limits>
#include <cuda_bf16.h>

#include "model/basics.cuh"
#include "model/reduce.cuh"
#include "model/scan.cuh"
#include "model/exchange.cuh"
#include "model/sort.cuh"

#endif
