//pass
//verify --local_size=32 --num_groups=1

kernel void tally(local int *counts, int n)
{
  __requires(n >= 0 & n < 100000);
  counts[get_local_id(0)] = 0;
  for (int i = 0; __invariant(counts[get_local_id(0)] == 2 * i), i < n; i++)
    counts[get_local_id(0)] += 2;
  __assert(counts[get_local_id(0)] == 2 * n);
}
