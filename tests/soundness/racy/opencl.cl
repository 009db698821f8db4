// block 64, grid 2
// Each kernel has a defect that our model of OpenCL could lose.
#define THREAD ((int)get_local_id(0))
#define GLOBAL ((int)get_global_id(0))

kernel void local_fence_for_global_memory(global int *A) {
  A[GLOBAL] = 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  A[GLOBAL ^ 1] = 2;
}
kernel void global_fence_for_local_memory(local int *S) {
  S[THREAD] = 1;
  barrier(CLK_GLOBAL_MEM_FENCE);
  S[THREAD ^ 1] = 2;
}
kernel void fence_chosen_by_an_argument(local int *S, int flags) {
  S[THREAD] = 1;
  barrier(flags & 3);
  S[THREAD ^ 1] = 2;
}
kernel void fence_is_no_barrier(local int *S) {
  S[THREAD] = 1;
  mem_fence(CLK_LOCAL_MEM_FENCE);
  S[THREAD ^ 1] = 2;
}
kernel void stale_value_behind_the_wrong_fence(global int *A, local int *S) {
  S[THREAD] = THREAD;
  barrier(CLK_GLOBAL_MEM_FENCE);
  A[GLOBAL - THREAD + S[63 - THREAD]] = 1;
}
kernel void dimension_from_an_argument(global int *A, uint axis) { A[get_global_id(axis)] = GLOBAL; }
kernel void dimension_beyond_the_launch(global int *A) { A[get_global_id(7)] = GLOBAL; }
kernel void shift_goes_round(global int *A) { A[GLOBAL >> 33] = GLOBAL; }
kernel void vector_store(global int *A) { vstore4((int4)GLOBAL, 0, A + 3 * GLOBAL); }
kernel void vector_load(global int *A) { A[3 * GLOBAL] = vload3(GLOBAL, A + 1).z; }
kernel void half_store(global half *A) { vstore_half((float)GLOBAL, GLOBAL / 2, A); }
kernel void one_component(global int4 *A) { A[GLOBAL / 2].y = GLOBAL; }
kernel void component_and_whole(global int4 *A) {
  if (GLOBAL == 0) A[0].xz = (int2)(1, 2);
  if (GLOBAL == 1) A[1] = A[0];
}
kernel void vector_test_gives_minus_one(global int *A) { A[1 + GLOBAL + ((int2)(GLOBAL & 1) == (int2)1).x] = GLOBAL; }
kernel void saturated_index(global int *A) { A[convert_char_sat(2 * GLOBAL)] = GLOBAL; }
kernel void short_product(global int *A) { A[mad24(GLOBAL / 2, 1, 0)] = GLOBAL; }
kernel void cosine_into_memory(global float *A) { sincos((float)GLOBAL, A); }
kernel void whole_part_into_memory(global float *A) { fract((float)GLOBAL, A); }
kernel void image(write_only image2d_t picture) { write_imagei(picture, (int2)(THREAD, 0), (int4)GLOBAL); }
kernel void atomic_and_a_store(global int *A) {
  if (GLOBAL) atomic_inc(A);
  else A[0] = 0;
}
kernel void ticket_of_a_group(global int *A) {
  local int counter;
  A[atomic_inc(&counter)] = GLOBAL;
}
kernel void copy_not_waited_for(global int *A, global const int *D, local int *S) {
  event_t event = async_work_group_copy(S, D, 64, 0);
  barrier(CLK_LOCAL_MEM_FENCE);
  A[GLOBAL] = S[THREAD];
  wait_group_events(1, &event);
}
kernel void wrong_copy_waited_for(global int *A, global const int *D, local int *S) {
  event_t events[2] = {async_work_group_copy(S, D, 64, 0), async_work_group_copy(S + 64, D, 64, 0)};
  wait_group_events(1, events);
  A[GLOBAL] = S[64 + THREAD];
}
kernel void copy_of_an_earlier_iteration_waited_for(global int *A, global const int *D, local int *S, int n) {
  event_t earlier = async_work_group_copy(S, D, 64, 0);
  for (int i = 1; i < n; i++) {
    event_t later = async_work_group_copy(S + 64 * i, D, 64, 0);
    wait_group_events(1, &earlier);
    if (i > 2) A[GLOBAL] += S[64 * i + THREAD];
    earlier = later;
  }
}
kernel void copy_of_what_is_being_written(global int *A, local int *S) {
  S[THREAD] = THREAD;
  event_t event = async_work_group_copy(A + 64 * get_group_id(0), S, 64, 0);
  wait_group_events(1, &event);
}
kernel void groups_copy_to_one_place(global int *A, local int *S) {
  event_t event = async_work_group_copy(A, S, 64, 0);
  wait_group_events(1, &event);
}
kernel void strided_copy(global int *A, local int *S) {
  event_t event = async_work_group_strided_copy(A + 64 * get_group_id(0), S, 64, 2, 0);
  wait_group_events(1, &event);
}
