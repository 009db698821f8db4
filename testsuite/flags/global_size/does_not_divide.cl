//xfail:COMMAND_LINE_ERROR
//verify --local_size=[8,4] --global_size=[32,6]
//Dimension 1 of global size

kernel void shape(void)
{
  __assert(get_work_dim() == 2 & get_num_groups(0) == 4 & get_global_size(1) == 6);
}
