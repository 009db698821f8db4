//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1 --no-inline
//postcondition

int halve(int x)
{
  __requires(x > 0);
  __ensures(__return_val_int() > 0);
  return x >> 1;
}

kernel void call(global int *out)
{
  out[get_global_id(0)] = halve(40);
}
