//pass
//verify
//assuming: .*columns

#include <cassert>

__global__ void number(int *out, int columns)
{
  out[blockIdx.x * columns + threadIdx.x] = blockIdx.x;
}

void launch(int *out, int rows, int columns)
{
  assert(columns >= 128);
  number<<<rows, 128>>>(out, columns);
}
