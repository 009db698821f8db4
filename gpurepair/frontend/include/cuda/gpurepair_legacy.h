/* The prelude of kernels written for GPUVerify, which expect its additions and know nothing of the C library. */
#include "gpurepair_device.h"

#include "../legacy/prelude.h"
