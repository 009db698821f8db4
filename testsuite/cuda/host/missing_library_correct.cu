//pass
//verify
//relu: verified

#include <torch/extension.h>

__global__ void relu(float *values, int n)
{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    values[i] = fmaxf(values[i], 0);
}

void relu_(torch::Tensor values)
{
  TORCH_CHECK(values.is_contiguous(), "not contiguous");
  int n = values.numel();
  relu<<<(n + 255) / 256, 256>>>(values.data_ptr<float>(), n);
}
