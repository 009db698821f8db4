//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//race on count

kernel void tally(global int *count, global int *seen)
{
  atomic_add(count, 2);
  seen[get_global_id(0)] = *count;
}
