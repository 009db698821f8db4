//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1 --vcgen-op=/checkArrays:safe,racy
//race on racy

kernel void mixed(global int *racy, global int *safe)
{
  racy[0] = get_local_id(0);
  safe[get_local_id(0)] = 1;
}
