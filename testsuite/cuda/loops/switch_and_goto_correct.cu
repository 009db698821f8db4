//pass
//verify --blockDim=32 --gridDim=2

__global__ void classify(const int *in, int *out)
{
  int i = blockIdx.x * blockDim.x + threadIdx.x, steps = 0, value = in[i];
  do {
    switch (value & 3) {
    case 0:
      goto done;
    case 1:
      value -= 1;
      break;
    default:
      value >>= 1;
    }
  } while (++steps < 100);
done:
  out[i] = steps;
}
