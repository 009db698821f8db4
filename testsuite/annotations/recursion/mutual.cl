//pass
//verify --local_size=32 --num_groups=1 --no-inline

uint odd(uint n);

uint even(uint n)
{
  __ensures((uint)__return_val_int() <= 1);
  return n == 0 ? 1 : odd(n - 1);
}

uint odd(uint n)
{
  __ensures((uint)__return_val_int() <= 1);
  return n == 0 ? 0 : even(n - 1);
}

kernel void pairs(global int *out, uint n)
{
  out[2 * get_local_id(0) + even(n + get_local_id(0))] = get_local_id(0);
}
