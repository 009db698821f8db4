//pass
//verify --local_size=32 --num_groups=4

void __spec_clear(global int *row)
{
  __ensures(__write_implies(row, __write_offset_bytes(row) / sizeof(int) == get_global_id(0)));
  __ensures(row[get_global_id(0)] == 0);
  __writes_to(row);
}

kernel void reset(global int *row)
{
  __spec_clear(row);
  __assert(row[get_global_id(0)] == 0);
}
