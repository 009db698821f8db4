//pass
//verify --local_size=32 --num_groups=4

kernel void compare(int n)
{
  __assert(__uniform_int(n));
  __assert(__distinct_int(get_global_id(0)));
  __assert(__implies(__same_group, __exclusive(get_local_id(0) == 3)));
  __assert(__all(get_local_id(0) < 32));
}
