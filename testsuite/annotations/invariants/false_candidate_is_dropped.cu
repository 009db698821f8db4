//pass
//verify --blockDim=32 --gridDim=1

__global__ void count(int n)
{
  for (int i = 0; __candidate_invariant(i == 7), __candidate_invariant(i >= 0), i < n; i++) {
  }
}
