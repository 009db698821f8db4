//pass
//verify --blockDim=32x8 --gridDim=4x4 --requires=image.pitch>=128

struct Image {
  float *pixels;
  int pitch;
  __device__ float &at(int x, int y) { return pixels[y * pitch + x]; }
};

__constant__ float gain[3];

__global__ void brighten(Image image)
{
  image.at(blockIdx.x * 32 + threadIdx.x, blockIdx.y * 8 + threadIdx.y) *= gain[threadIdx.x % 3];
}
