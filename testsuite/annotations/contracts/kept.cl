//pass
//verify --local_size=32 --num_groups=1 --no-inline

int bump(int *counter, int step)
{
  __requires(step > 0 && step < 10);
  __ensures(__return_val_int() == step + 1);
  __ensures(*counter == __old_int(*counter) + step);
  *counter += step;
  step++;
  return step;
}

kernel void count(global int *out)
{
  int total = 3;
  out[get_global_id(0)] = bump(&total, 4);
}
