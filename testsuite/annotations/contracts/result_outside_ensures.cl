//xfail:GPUVERIFYVCGEN_ERROR
//verify --local_size=32 --num_groups=1
//belong in __ensures

kernel void confused(void)
{
  __assert(__return_val_int() == 0);
}
