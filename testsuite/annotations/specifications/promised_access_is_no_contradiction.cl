//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//race on row

void __spec_update(global int *row)
{
  __ensures(__read(row) & __write(row));
  __reads_from(row);
  __writes_to(row);
}

kernel void update(global int *row)
{
  __spec_update(row);
}
