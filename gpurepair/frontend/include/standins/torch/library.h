#include <gpurepair_torch.h>
