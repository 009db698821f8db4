//pass
//verify --local_size=32 --num_groups=1 -DTYPE=uint

#define JOIN(a, b) a##b
#define CONVERT(type) JOIN(convert_, type)

kernel void own(global int *out)
{
  out[CONVERT(TYPE)(get_local_id(0))] = 1 + get_local_id(0);
}
