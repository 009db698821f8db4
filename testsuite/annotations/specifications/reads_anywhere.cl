//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//race on row

void __spec_scan(global int *row)
{
  __reads_from(row);
}

kernel void update(global int *row)
{
  __spec_scan(row);
  row[get_global_id(0)] = get_global_id(0);
}
