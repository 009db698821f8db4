//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//invariant

kernel void twice(global int *out, int n)
{
  uint me = get_local_id(0);
  for (int i = 0; i < n; i++)
    out[me] += i;
  for (int i = 0; i < n; i++)
    out[me + 32] -= i;
  __function_wide_invariant(__write_implies(out, __write_offset_bytes(out) / sizeof(int) == me));
}
