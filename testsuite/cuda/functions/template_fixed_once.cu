//pass
//
//mirror<int, 32>: repaired
//mirror<double, 64>: repaired
//Number of changes required: 1\.

template <typename T, int N> __global__ void mirror(T *data)
{
  __shared__ T staged[N];
  staged[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = staged[N - 1 - threadIdx.x];
}

void launch(int *integers, double *reals)
{
  mirror<int, 32><<<1, 32>>>(integers);
  mirror<double, 64><<<1, 64>>>(reals);
}
