//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//write-write race on out

kernel void spill(global int *out)
{
  vstore4((int4)(get_local_id(0)), 0, out + 3 * get_local_id(0));
}
