//pass
//verify --local_size=32 --num_groups=1

kernel void hop(global int *out, global const int *steps, int n)
{
  uint at = get_local_id(0);
  for (int i = 0; __invariant(at % 32 == get_local_id(0)), i < n; i++) {
    out[at] = get_local_id(0);
    at = steps[i] > 0 ? (at * 33) % 4096 : at % 64;
  }
}
