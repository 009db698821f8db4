//pass
//verify --local_size=32 --num_groups=1

kernel void columns(global int *out, uint rows)
{
  __requires(rows < 1000);
  for (uint row = 0;
       __invariant(row <= rows),
       __global_invariant(__write_implies(out, __write_offset_bytes(out) / sizeof(int) % 32 == get_local_id(0))),
       row < rows; row++)
    out[32 * row + get_local_id(0)] = row;
}
