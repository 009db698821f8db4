//xfail:NOT_ALL_VERIFIED
//verify --local_size=8,8 --num_groups=1,1
//write-write race on out

kernel void shrink(write_only image2d_t out)
{
  write_imageui(out, (int2)(get_global_id(0) / 2, get_global_id(1)), (uint4)(get_global_id(0)));
}
