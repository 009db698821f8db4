//pass
//verify --blockDim=32 --gridDim=1

struct texture {
  int uchar;
};

__device__ float2 operator+(float2 a, float2 b) { return make_float2(a.x + b.x, a.y + b.y); }

__global__ void modern(float2 *out, texture lerp)
{
  __requires(lerp.uchar == 1);
  out[threadIdx.x * lerp.uchar] = out[threadIdx.x] + out[threadIdx.x];
}
