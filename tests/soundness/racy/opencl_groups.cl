// block 64, grid 2
// Each kernel has a defect that our model of OpenCL's fences, work-group functions or printf could lose.
#define THREAD ((int)get_local_id(0))
#define GLOBAL ((int)get_global_id(0))

kernel void string_printed(global char *A) {
  A[GLOBAL] = 'a';
  printf("%v2d %s", (int2)1, A);
}
kernel void image_fence_for_a_buffer(global int *A) {
  A[GLOBAL] = 1;
  barrier(CLK_IMAGE_MEM_FENCE);
  A[GLOBAL ^ 1] = 2;
}
kernel void barrier_with_the_scope_of_a_sub_group(global int *A) {
  A[GLOBAL] = 1;
  work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_sub_group);
  A[GLOBAL ^ 32] = 2;
}
kernel void barrier_with_the_scope_of_a_work_item(global int *A) {
  A[GLOBAL] = 1;
  sub_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_work_item);
  A[GLOBAL ^ 1] = 2;
}
kernel void some_work_items_reduce(global int *A) {
  if (THREAD & 1) A[GLOBAL] = work_group_reduce_add(1);
}
kernel void some_work_items_broadcast(global int *A) {
  if (THREAD < 5) A[GLOBAL] = work_group_broadcast(THREAD, 0);
}
kernel void reduction_orders_nothing(global int *A, local int *S) {
  S[THREAD] = 1;
  int sum = work_group_reduce_add(1);
  A[GLOBAL] = sum + S[THREAD ^ 1];
}
kernel void part_of_a_sub_group_reduces(global int *A) {
  if (THREAD & 1) A[GLOBAL] = sub_group_reduce_add(1);
  A[GLOBAL] += 1;
}
kernel void part_of_a_sub_group_broadcasts(global int *A) {
  if (THREAD < 5) A[GLOBAL] = sub_group_broadcast(THREAD, 0);
  A[GLOBAL] += 1;
}
