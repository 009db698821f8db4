//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1 --check-array-bounds --kernel-arrays=fill,124

kernel void fill(global int *out)
{
  out[get_global_id(0)] = 1;
}
