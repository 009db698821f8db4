//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//invariant

kernel void count(int n)
{
  for (int i = 0; __invariant(i > 0), i < n; i++) {
  }
}
