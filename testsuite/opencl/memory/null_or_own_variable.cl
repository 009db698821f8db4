//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//null pointer access

kernel void optional(int wanted)
{
  int result;
  int *target = wanted ? &result : NULL;
  *target = 1;
}
