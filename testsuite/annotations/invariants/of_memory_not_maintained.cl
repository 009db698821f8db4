//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//might not be maintained

kernel void tally(local int *counts, int n)
{
  counts[get_local_id(0)] = 0;
  for (int i = 0; __invariant(counts[get_local_id(0)] == i), i < n; i++)
    counts[get_local_id(0)] += i == 500 ? 2 : 1;
}
