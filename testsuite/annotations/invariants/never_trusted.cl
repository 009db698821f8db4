//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1

kernel void collide(global int *out, int n)
{
  uint at = get_local_id(0);
  for (int i = 0; __invariant(at == get_local_id(0)), i < n; i++) {
    out[at] = get_local_id(0);
    at /= 2;
  }
}
