//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=4 -std=CL2.0
//race on count

kernel void tally(global atomic_int *count)
{
  atomic_fetch_add_explicit(count, 1, memory_order_relaxed, memory_scope_work_group);
}
