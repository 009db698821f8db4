//xfail:ASSERTION_ERROR
//repair --local_size=32 --num_groups=1

kernel void ids(void)
{
  __assert(get_local_id(0) != 5);
}
