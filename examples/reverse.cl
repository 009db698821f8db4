// OpenCL with the wrong fence flag: the barrier orders global memory, and the race is in local memory.
//
//   gpurepair examples/reverse.cl --local_size=64 --num_groups=4 --diff

__kernel void reverse(__global const float* in, __global float* out)
{
  __local float staged[64];
  staged[get_local_id(0)] = in[get_global_id(0)];
  barrier(CLK_GLOBAL_MEM_FENCE);
  out[get_global_id(0)] = staged[63 - get_local_id(0)];
}
