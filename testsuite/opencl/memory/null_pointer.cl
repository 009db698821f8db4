//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//null

kernel void sometimes(global int *out, int wanted)
{
  global int *target = wanted ? out : NULL;
  target[get_global_id(0)] = 1;
}
