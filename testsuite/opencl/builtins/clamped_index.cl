//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//write-write race on out\[30\]

kernel void edge(global int *out)
{
  int i = get_local_id(0);
  out[clamp(i, 0, 30)] = i;
}
