//xfail:CLANG_ERROR
//verify --local_size=32 --num_groups=1

kernel void overwrite(constant int *table)
{
  table[get_global_id(0)] = 1;
}
