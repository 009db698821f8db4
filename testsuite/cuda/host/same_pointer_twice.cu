//xfail:NOT_ALL_VERIFIED
//verify
//Confirmed

__global__ void shift(const int *in, int *out)
{
  out[threadIdx.x] = in[threadIdx.x + 1];
}

void launch(int *data)
{
  shift<<<1, 64>>>(data, data);
}
