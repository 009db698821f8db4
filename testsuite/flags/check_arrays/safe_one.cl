//pass
//verify --local_size=32 --num_groups=1 --vcgen-opt=/checkArrays:safe
//unrefuted

kernel void mixed(global int *racy, global int *safe)
{
  racy[0] = get_local_id(0);
  safe[get_local_id(0)] = 1;
}
