//xfail:NOT_ALL_VERIFIED
//verify --local_size=2 --num_groups=1

kernel void halves(global int4 *v)
{
  if (get_local_id(0) == 0)
    v[0].x = 1;
  else
    v[0].w = 2;
}
