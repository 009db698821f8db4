//pass
//verify --local_size=32 --num_groups=1

kernel void bounds(int x, uchar c)
{
  __assert(add_sat(c, (uchar)200) >= 200);
  __assert(x < 256 | convert_uchar_sat(x) == 255);
  __assert(abs_diff(x, x) == 0);
}
