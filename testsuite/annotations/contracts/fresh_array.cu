//pass
//verify --blockDim=32 --gridDim=1

struct Buffers {
  int *in, *out;
};

__global__ void pull(Buffers b)
{
  __requires_fresh_array(b.in);
  __requires_fresh_array(b.out);
  b.out[threadIdx.x] = b.in[threadIdx.x + 1];
}
