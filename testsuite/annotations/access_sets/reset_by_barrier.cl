//pass
//verify --local_size=32 --num_groups=1

kernel void phases(local int *tile)
{
  __assert(__no_write(tile));
  tile[get_local_id(0)] = 1;
  __assert(__write_implies(tile, __write_offset_bytes(tile) == sizeof(int) * get_local_id(0)));
  __assert(__no_read(tile));
  barrier(CLK_LOCAL_MEM_FENCE);
  __assert(__no_write(tile) & __ptr_offset_bytes(tile + 3) == 12);
}
