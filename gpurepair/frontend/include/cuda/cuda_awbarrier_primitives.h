#ifndef GPUREPAIR_CUDA_AWBARRIER_PRIMITIVES_H
#define GPUREPAIR_CUDA_AWBARRIER_PRIMITIVES_H

typedef unsigned long long __mbarrier_t, __mbarrier_token_t;

#define _GR_MBARRIER(result, name) _GR_UNSUPPORTED(result, __mbarrier_##name, "an mbarrier")
_GR_MBARRIER(void, init) _GR_MBARRIER(void, inval) _GR_MBARRIER(bool, test_wait) _GR_MBARRIER(bool, try_wait)
_GR_MBARRIER(bool, test_wait_parity) _GR_MBARRIER(bool, try_wait_parity) _GR_MBARRIER(__mbarrier_token_t, arrive)
_GR_MBARRIER(__mbarrier_token_t, arrive_and_drop)

#endif
