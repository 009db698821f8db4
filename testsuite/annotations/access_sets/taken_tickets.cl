//pass
//verify --local_size=32 --num_groups=4

kernel void drain(global uint *next, global char *done, int n)
{
  for (int i = 0;
       __global_invariant(__write_implies(done, __atomic_has_taken_value(next, 0, __write_offset_bytes(done)))),
       i < n; i++)
    done[atomic_inc(next)] = get_local_id(0);
}
