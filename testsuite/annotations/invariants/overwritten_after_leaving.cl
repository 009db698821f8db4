//xfail:NOT_ALL_VERIFIED
//verify --local_size=2 --num_groups=1

// Work-item 0 leaves at once, with its invariant true. The other then breaks it.
kernel void late(local int *cells, int n)
{
  int me = get_local_id(0);
  cells[me] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = 0; __invariant(__implies(me == 0, cells[0] == 0)), i < me * n; i++)
    cells[0] = 5;
  barrier(CLK_LOCAL_MEM_FENCE);
  __assert(me != 0 | cells[0] == 0);
}
