//pass
//verify --local_size=32 --num_groups=1 --invariants-as-candidates

kernel void rows(global int *out, int pitch)
{
  __requires(pitch == 1);
  for (int i = 0; __invariant(i == 9), i < pitch; i++)
    out[pitch > 1 ? 0 : get_local_id(0)] = get_local_id(0);
}
