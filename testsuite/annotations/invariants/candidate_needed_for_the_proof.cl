//pass
//verify --local_size=32 --num_groups=1

kernel void keep(local int *slots, global int *out, int n)
{
  int me = get_local_id(0);
  slots[me] = me;
  for (int i = 0; __candidate_invariant(slots[me] == 7), __candidate_invariant(slots[me] == me), i < n; i++) {
    out[slots[me]] = me;
    slots[me] = slots[me] % 32;
  }
}
