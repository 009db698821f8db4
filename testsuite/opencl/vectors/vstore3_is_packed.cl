//pass
//verify --local_size=32 --num_groups=4

kernel void widen(global float *points)
{
  float3 p = vload3(get_global_id(0), points);
  vstore3(p.zxy * 2.0f, get_global_id(0), points);
}
