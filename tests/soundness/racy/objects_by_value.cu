// An argument with a copy constructor or a destructor is passed to the launch by its address.
struct Copied {
  float* data;
  int count;
  Copied(float* start, int n) : data(start), count(n) {}
  __host__ __device__ Copied(const Copied& other) : data(other.data), count(other.count) {}
};
struct Destroyed {
  float* data;
  int count;
  __host__ __device__ ~Destroyed() {}
};
__global__ void copied(Copied view) {
  if (threadIdx.x < view.count) view.data[threadIdx.x / 2] += 1;
}
__global__ void destroyed(Destroyed view) {
  if (threadIdx.x < view.count) view.data[threadIdx.x / 2] += 1;
}
__global__ void from_outside(Copied view) {
  if (threadIdx.x < view.count) view.data[0] += 1;
}
void run(float* data, Copied* outside) {
  copied<<<1, 64>>>(Copied(data, 64));
  destroyed<<<1, 64>>>(Destroyed{data, 64});
  void* arguments[] = {outside};
  cudaLaunchKernel((void*)from_outside, 1, 64, arguments, 0, 0);
}
