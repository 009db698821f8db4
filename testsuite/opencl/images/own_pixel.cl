//pass
//verify --local_size=8,8 --num_groups=4,4

constant sampler_t nearest = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

kernel void invert(read_only image2d_t in, write_only image2d_t out)
{
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  if (at.x < get_image_width(in))
    write_imagef(out, at, 1.0f - read_imagef(in, nearest, at + 1));
}
