//pass
//verify --local_size=32 --num_groups=1 --no-infer --k-induction-depth=2 --solver cvc4 --boogie-opt=/trace --keep-temps --asymmetric-asserts --classic

kernel void own(global int *out)
{
  out[get_global_id(0)] = 1;
}
