// Each kernel races as this file launches it, which a careless reading of the host code would miss.
#include <assert.h>
#include <string.h>

#include <utility>

#define LAUNCH(kernel, threads) kernel<<<1, threads>>>(A)
#ifdef __CUDA_ARCH__
#define ON_THE_HOST 1
#else
#define ON_THE_HOST 2
#endif

int poke(), *sizes();
void unseen(int &), keep(int *);
int setting = 1;
const int ONE = 1;
enum { FIRST = 1, SECOND };
namespace wide { const int ONE = 2; }
namespace odd { int min(int a, int b) { return b; } }
struct Grower { int &size; ~Grower() { size++; } };
struct Plan { int threads; void widen() { threads++; } void operator+=(int more) { threads += more; } };
struct Sizer { virtual int size() { return 1; } };
struct Wider : Sizer { int size() override { return 2; } };
template <class T> struct Traits { static const int threads = 1; };
template <> struct Traits<float> { static const int threads = 2; };
template <class T> int threads_for() { return 1; }
template <> int threads_for<float>() { return 2; }
template <class F> void call(F function) { function(); }
template <class K> void launch_two(K kernel, int *A) { kernel<<<1, 2>>>(A); }
void grow(int &size) { size++; }
void configure(int size) { setting = size; }
int size_for(int) { return 1; }
int size_for(double) { return 2; }
int with_default(int size = 2) { return size; }

__device__ void alone(int *A) { A[0]++; }
__device__ void apart(int *from, int *to) { to[threadIdx.x] = from[threadIdx.x + 1] + 1; }

__global__ void assigned_later(int *A) { alone(A); }
void run_assigned_later(int *A, int n) {
  int threads = 1; threads = 32; assigned_later<<<1, threads>>>(A);
}

__global__ void assigned_in_a_branch(int *A) { alone(A); }
void run_assigned_in_a_branch(int *A, int n) {
  int threads = 1; if (n > 4) threads = 2; assigned_in_a_branch<<<1, threads>>>(A);
}

__global__ void grown_in_a_loop(int *A) { alone(A); }
void run_grown_in_a_loop(int *A, int n) {
  for (int threads = 1; threads < 64; threads *= 2) grown_in_a_loop<<<1, threads>>>(A);
}

__global__ void grown_after_the_launch(int *A) { alone(A); }
void run_grown_after_the_launch(int *A, int n) {
  int threads = 1; while (n--) { grown_after_the_launch<<<1, threads>>>(A); threads++; }
}

__global__ void grown_by_a_jump(int *A) { alone(A); }
void run_grown_by_a_jump(int *A, int n) {
  int threads = 1; again: grown_by_a_jump<<<1, threads>>>(A); if (threads++ < n) goto again;
}

__global__ void changed_through_a_pointer(int *A) { alone(A); }
void run_changed_through_a_pointer(int *A, int n) {
  int threads = 1, *where = &threads; *where = 2; changed_through_a_pointer<<<1, threads>>>(A);
}

__global__ void changed_through_a_reference(int *A) { alone(A); }
void run_changed_through_a_reference(int *A, int n) {
  int threads = 1; int &same = threads; same = 2; changed_through_a_reference<<<1, threads>>>(A);
}

__global__ void changed_by_a_callee(int *A) { alone(A); }
void run_changed_by_a_callee(int *A, int n) {
  int threads = 1; grow(threads); changed_by_a_callee<<<1, threads>>>(A);
}

__global__ void changed_by_a_stranger(int *A) { alone(A); }
void run_changed_by_a_stranger(int *A, int n) {
  int threads = 1; unseen(threads); changed_by_a_stranger<<<1, threads>>>(A);
}

__global__ void changed_later_by_a_stranger(int *A) { alone(A); }
void run_changed_later_by_a_stranger(int *A, int n) {
  int threads; keep(&threads); threads = 1; poke(); changed_later_by_a_stranger<<<1, threads>>>(A);
}

__global__ void changed_by_a_lambda(int *A) { alone(A); }
void run_changed_by_a_lambda(int *A, int n) {
  int threads = 1; auto more = [&] { threads++; }; more(); changed_by_a_lambda<<<1, threads>>>(A);
}

__global__ void changed_by_a_lambda_passed_on(int *A) { alone(A); }
void run_changed_by_a_lambda_passed_on(int *A, int n) {
  int threads = 1; auto more = [&] { threads++; }; threads = 1; call(more); changed_by_a_lambda_passed_on<<<1, threads>>>(A);
}

__global__ void changed_before_a_lambda_runs(int *A) { alone(A); }
void run_changed_before_a_lambda_runs(int *A, int n) {
  int threads = 1; auto run = [&] { changed_before_a_lambda_runs<<<1, threads>>>(A); }; threads = 2; run();
}

__global__ void changed_after_a_lambda_copied_it(int *A) { alone(A); }
void run_changed_after_a_lambda_copied_it(int *A, int n) {
  int threads = 2; auto run = [=] { changed_after_a_lambda_copied_it<<<1, threads>>>(A); }; threads = 1; run();
}

__global__ void changed_by_swap(int *A) { alone(A); }
void run_changed_by_swap(int *A, int n) {
  int threads = 1, other = 2; std::swap(threads, other); changed_by_swap<<<1, threads>>>(A);
}

__global__ void changed_by_a_copy(int *A) { alone(A); }
void run_changed_by_a_copy(int *A, int n) {
  int threads = 1, other = 2; memcpy(&threads, &other, 4); changed_by_a_copy<<<1, threads>>>(A);
}

__global__ void changed_in_a_condition(int *A) { alone(A); }
void run_changed_in_a_condition(int *A, int n) {
  int threads = 1; if (n && ++threads) poke(); changed_in_a_condition<<<1, threads>>>(A);
}

__global__ void changed_in_a_choice(int *A) { alone(A); }
void run_changed_in_a_choice(int *A, int n) {
  int threads = 1, other = 1; (n ? threads : other) = 2; changed_in_a_choice<<<1, threads>>>(A);
}

__global__ void changed_in_a_switch(int *A) { alone(A); }
void run_changed_in_a_switch(int *A, int n) {
  int threads = 1; switch (n) { case 0: threads = 2; case 1: changed_in_a_switch<<<1, threads>>>(A); }
}

__global__ void changed_before_a_break(int *A) { alone(A); }
void run_changed_before_a_break(int *A, int n) {
  int threads = 1; for (;;) { threads = 2; if (n) break; threads = 1; if (poke()) break; } changed_before_a_break<<<1, threads>>>(A);
}

__global__ void changed_before_a_throw(int *A) { alone(A); }
void run_changed_before_a_throw(int *A, int n) {
  int threads = 1; try { threads = 2; poke(); threads = 1; } catch (...) {} changed_before_a_throw<<<1, threads>>>(A);
}

__global__ void changed_by_a_destructor(int *A) { alone(A); }
void run_changed_by_a_destructor(int *A, int n) {
  int threads = 1; { Grower on_leaving{threads}; } changed_by_a_destructor<<<1, threads>>>(A);
}

__global__ void changed_by_a_method(int *A) { alone(A); }
void run_changed_by_a_method(int *A, int n) {
  Plan plan; plan.threads = 1; plan.widen(); changed_by_a_method<<<1, plan.threads>>>(A);
}

__global__ void changed_by_an_operator(int *A) { alone(A); }
void run_changed_by_an_operator(int *A, int n) {
  Plan plan; plan.threads = 1; plan += 1; changed_by_an_operator<<<1, plan.threads>>>(A);
}

__global__ void changed_through_another_pointer(int *A) { alone(A); }
void run_changed_through_another_pointer(int *A, int n) {
  Plan plan, *same = &plan; plan.threads = 1; same->threads = 2; changed_through_another_pointer<<<1, plan.threads>>>(A);
}

__global__ void changed_in_a_range(int *A) { alone(A); }
void run_changed_in_a_range(int *A, int n) {
  int sizes[2] = {1, 1}; for (int &size : sizes) size = 2; changed_in_a_range<<<1, sizes[0]>>>(A);
}

__global__ void changed_at_any_index(int *A) { alone(A); }
void run_changed_at_any_index(int *A, int n) {
  int sizes[2] = {1, 1}; sizes[n] = 2; changed_at_any_index<<<1, sizes[0]>>>(A);
}

__global__ void changed_through_a_union(int *A) { alone(A); }
void run_changed_through_a_union(int *A, int n) {
  union { int threads; char bytes[4]; } u; u.threads = 1; u.bytes[0] = 2; changed_through_a_union<<<1, u.threads>>>(A);
}

__global__ void static_grows(int *A) { alone(A); }
void run_static_grows(int *A, int n) {
  static int threads = 1; static_grows<<<1, threads++>>>(A);
}

__global__ void global_changed_elsewhere(int *A) { alone(A); }
void run_global_changed_elsewhere(int *A, int n) {
  global_changed_elsewhere<<<1, setting>>>(A);
}

__global__ void global_changed_by_a_stranger(int *A) { alone(A); }
void run_global_changed_by_a_stranger(int *A, int n) {
  setting = 1; poke(); global_changed_by_a_stranger<<<1, setting>>>(A);
}

__global__ void shadowed(int *A) { alone(A); }
void run_shadowed(int *A, int n) {
  int threads = 2; { int threads = 1; (void)threads; } shadowed<<<1, threads>>>(A);
}

__global__ void shadowing_a_constant(int *A) { alone(A); }
void run_shadowing_a_constant(int *A, int n) {
  int ONE = 2; shadowing_a_constant<<<1, ONE>>>(A);
}

__global__ void constant_of_another_namespace(int *A) { alone(A); }
void run_constant_of_another_namespace(int *A, int n) {
  using namespace wide; constant_of_another_namespace<<<1, wide::ONE>>>(A);
}

__global__ void second_dimension(int *A) { alone(A); }
void run_second_dimension(int *A, int n) {
  dim3 block(1); block.y = 2; second_dimension<<<1, block>>>(A);
}

__global__ void comma_is_no_dim3(int *A) { alone(A); }
void run_comma_is_no_dim3(int *A, int n) {
  dim3 block = (1, 2); comma_is_no_dim3<<<1, block>>>(A);
}

__global__ void third_dimension_of_the_grid(int *A) { alone(A); }
void run_third_dimension_of_the_grid(int *A, int n) {
  third_dimension_of_the_grid<<<dim3(1, 1, 2), 1>>>(A);
}

__global__ void narrowed(int *A) { alone(A); }
void run_narrowed(int *A, int n) {
  unsigned char threads = 258; if (threads < 100) narrowed<<<1, threads>>>(A);
}

__global__ void unsigned_wraps(int *A) { alone(A); }
void run_unsigned_wraps(int *A, int n) {
  unsigned size = 0; unsigned_wraps<<<1, size - 1 > 5 ? 2 : 1>>>(A);
}

__global__ void signed_meets_unsigned(int *A) { alone(A); }
void run_signed_meets_unsigned(int *A, int n) {
  int below = -1; signed_meets_unsigned<<<1, below < 1u ? 1 : 2>>>(A);
}

__global__ void floating(int *A) { alone(A); }
void run_floating(int *A, int n) {
  floating<<<1, (int)(3 / 2.0 * 1.5)>>>(A);
}

__global__ void float_variable(int *A) { alone(A); }
void run_float_variable(int *A, int n) {
  float share = 3; float_variable<<<1, (int)(share / 2 * 2) - 1>>>(A);
}

__global__ void truth_value(int *A) { alone(A); }
void run_truth_value(int *A, int n) {
  bool many = 2; truth_value<<<1, 3 - many>>>(A);
}

__global__ void octal(int *A) { alone(A); }
void run_octal(int *A, int n) {
  octal<<<1, 11 - 011>>>(A);
}

__global__ void sizeof_an_array(int *A) { alone(A); }
void run_sizeof_an_array(int *A, int n) {
  short cells[3]; sizeof_an_array<<<1, sizeof cells / 3>>>(A);
}

__global__ void overload(int *A) { alone(A); }
void run_overload(int *A, int n) {
  overload<<<1, size_for(1.0)>>>(A);
}

__global__ void default_argument(int *A) { alone(A); }
void run_default_argument(int *A, int n) {
  default_argument<<<1, with_default()>>>(A);
}

__global__ void specialisation(int *A) { alone(A); }
void run_specialisation(int *A, int n) {
  specialisation<<<1, Traits<float>::threads>>>(A);
}

__global__ void function_specialisation(int *A) { alone(A); }
void run_function_specialisation(int *A, int n) {
  function_specialisation<<<1, threads_for<float>()>>>(A);
}

__global__ void enumerator(int *A) { alone(A); }
void run_enumerator(int *A, int n) {
  enumerator<<<1, SECOND>>>(A);
}

__global__ void own_min(int *A) { alone(A); }
void run_own_min(int *A, int n) {
  own_min<<<1, odd::min(1, 2)>>>(A);
}

__global__ void virtual_size(int *A) { alone(A); }
void run_virtual_size(int *A, int n) {
  Wider wider; Sizer &sizer = wider; virtual_size<<<1, sizer.size()>>>(A);
}

__global__ void second_launch(int *A) { alone(A); }
void run_second_launch(int *A, int n) {
  second_launch<<<1, 1>>>(A); second_launch<<<1, 2>>>(A);
}

__global__ void through_the_runtime(int *A) { alone(A); }
void run_through_the_runtime(int *A, int n) {
  through_the_runtime<<<1, 1>>>(A); void *arguments[] = {&A}; cudaLaunchKernel((void *)through_the_runtime, dim3(1), dim3(2), arguments, 0, 0);
}

__global__ void through_a_pointer(int *A) { alone(A); }
void run_through_a_pointer(int *A, int n) {
  through_a_pointer<<<1, 1>>>(A); auto kernel = through_a_pointer; kernel<<<1, 2>>>(A);
}

__global__ void through_a_template(int *A) { alone(A); }
void run_through_a_template(int *A, int n) {
  through_a_template<<<1, 1>>>(A); launch_two(through_a_template, A);
}

__global__ void through_a_macro(int *A) { alone(A); }
void run_through_a_macro(int *A, int n) {
  through_a_macro<<<1, 1>>>(A); LAUNCH(through_a_macro, 2);
}

__global__ void guard_that_only_warns(int *A) { alone(A); }
void run_guard_that_only_warns(int *A, int n) {
  if (n != 1) poke(); guard_that_only_warns<<<1, n>>>(A);
}

__global__ void guard_in_a_branch(int *A) { alone(A); }
void run_guard_in_a_branch(int *A, int n) {
  if (poke()) { if (n != 1) return; } guard_in_a_branch<<<1, n>>>(A);
}

__global__ void guard_before_a_change(int *A) { alone(A); }
void run_guard_before_a_change(int *A, int n) {
  assert(n == 1); n++; guard_before_a_change<<<1, n>>>(A);
}

__global__ void guard_that_returns_from_a_lambda(int *A) { alone(A); }
void run_guard_that_returns_from_a_lambda(int *A, int n) {
  [&] { if (n != 1) return; }(); guard_that_returns_from_a_lambda<<<1, n>>>(A);
}

__global__ void guard_that_is_caught(int *A) { alone(A); }
void run_guard_that_is_caught(int *A, int n) {
  try { if (n != 1) throw 1; } catch (int) {} guard_that_is_caught<<<1, n>>>(A);
}

__global__ void guard_after_the_launch(int *A) { alone(A); }
void run_guard_after_the_launch(int *A, int n) {
  guard_after_the_launch<<<1, n>>>(A); assert(n == 1);
}

__global__ void guard_in_a_loop_that_may_not_run(int *A) { alone(A); }
void run_guard_in_a_loop_that_may_not_run(int *A, int n) {
  for (int i = 0; i < poke(); i++) if (n != 1) return; guard_in_a_loop_that_may_not_run<<<1, n>>>(A);
}

__global__ void two_calls_differ(int *A) { alone(A); }
void run_two_calls_differ(int *A, int n) {
  int first = poke(), second = poke(); two_calls_differ<<<1, 1 + first - second>>>(A);
}

__global__ void cell_read_twice(int *A) { alone(A); }
void run_cell_read_twice(int *A, int n) {
  int first = sizes()[0]; poke(); cell_read_twice<<<1, 1 + sizes()[0] - first>>>(A);
}

__global__ void only_on_the_host(int *A) { alone(A); }
void run_only_on_the_host(int *A, int n) {
  only_on_the_host<<<1, ON_THE_HOST>>>(A);
}

__global__ void same_pointer(int *from, int *to) { apart(from, to); }
void run_same_pointer(int *A, int n) {
  same_pointer<<<1, 32>>>(A, A);
}

__global__ void copied_pointer(int *from, int *to) { apart(from, to); }
void run_copied_pointer(int *A, int n) {
  int *B = A; copied_pointer<<<1, 32>>>(A, B);
}

__global__ void pointer_and_offset(int *from, int *to) { apart(from, to); }
void run_pointer_and_offset(int *A, int n) {
  pointer_and_offset<<<1, 32>>>(A, A + 2);
}

__global__ void address_of_an_element(int *from, int *to) { apart(from, to); }
void run_address_of_an_element(int *A, int n) {
  address_of_an_element<<<1, 32>>>(A, &A[n]);
}

__global__ void cast_pointer(int *from, int *to) { apart(from, to); }
void run_cast_pointer(int *A, int n) {
  cast_pointer<<<1, 32>>>(A, (int *)(void *)A);
}

__global__ void chosen_pointer(int *from, int *to) { apart(from, to); }
void run_chosen_pointer(int *A, int n) {
  int *B = sizes(); chosen_pointer<<<1, 32>>>(A, n ? A : B);
}

__global__ void pointer_in_a_field(int *from, int *to) { apart(from, to); }
void run_pointer_in_a_field(int *A, int n) {
  struct { int *from, *to; } both = {A, A}; pointer_in_a_field<<<1, 32>>>(both.from, both.to);
}

__global__ void wrapper_called_twice(int *A) { alone(A); }
static void wrapper(int *A, int threads) { wrapper_called_twice<<<1, threads>>>(A); }
void run_wrapper(int *A) {
  wrapper(A, 1);
  wrapper(A, 2);
}

__global__ void wrapper_passed_on(int *A) { alone(A); }
static void passed_on(int *A, int threads) { wrapper_passed_on<<<1, threads>>>(A); }
void schedule(void (*)(int *, int));
void run_passed_on(int *A) {
  passed_on(A, 1);
  schedule(passed_on);
}

__global__ void wrapper_that_recurs(int *A) { alone(A); }
static void recurring(int *A, int threads) {
  wrapper_that_recurs<<<1, threads>>>(A);
  if (threads < 4) recurring(A, threads + 1);
}
void run_recurring(int *A) { recurring(A, 1); }

__global__ void wrapper_given_one_pointer(int *from, int *to) { apart(from, to); }
static void in_place(int *from, int *to) { wrapper_given_one_pointer<<<1, 32>>>(from, to); }
void run_in_place(int *A) { in_place(A, A); }

template <int SIZE> __global__ void second_instance(int *A) { A[threadIdx.x % SIZE] = threadIdx.x; }
void run_second_instance(int *A) {
  second_instance<32><<<1, 32>>>(A);
  second_instance<16 * 2><<<1, 64>>>(A);
}

__global__ void arguments_in_another_order(int *A, int size, int other) { A[threadIdx.x % size] = threadIdx.x; }
void run_arguments_in_another_order(int *A, int size, int other) {
  assert(size >= 32 && other > 0);
  arguments_in_another_order<<<1, 32>>>(A, other, size);
}

__global__ void argument_narrowed(int *A, unsigned char size) { A[threadIdx.x % (size + 1)] = threadIdx.x; }
void run_argument_narrowed(int *A, int n) {
  if (n >= 32) argument_narrowed<<<1, 32>>>(A, n);
}

__global__ void default_of_a_kernel(int *A, int size = 4) { A[threadIdx.x % size] = threadIdx.x; }
void run_default_of_a_kernel(int *A) {
  default_of_a_kernel<<<1, 32>>>(A, 32);
  default_of_a_kernel<<<1, 32>>>(A);
}

int *front, *back;
struct Buffers { int *from, *to; };

__global__ void global_pointer_set_in_a_loop(int *from, int *to) { apart(from, to); }
void run_global_pointer_set_in_a_loop(int n) {
  for (int i = 0; i < n; i++) { global_pointer_set_in_a_loop<<<1, 32>>>(front, back); back = front; }
}

__global__ void heap_pointer_set_in_a_loop(int *from, int *to) { apart(from, to); }
void run_heap_pointer_set_in_a_loop(Buffers *both) {
  while (poke()) { heap_pointer_set_in_a_loop<<<1, 32>>>(both->from, both->to); both->to = both->from; }
}

__global__ void fields_of_an_argument(Buffers both) { apart(both.from, both.to); }
void run_fields_of_an_argument(int *A, int *B) {
  Buffers both{A, B}; while (poke()) { fields_of_an_argument<<<1, 32>>>(both); both = {A, both.from}; }
}

__global__ void every_pair_of_a_table(int *from, int *to) { apart(from, to); }
void run_every_pair_of_a_table(int *A, int *B) {
  int *table[] = {A, B};
  for (int i = 0; i < 2; i++) for (int j = 0; j < 2; j++) every_pair_of_a_table<<<1, 32>>>(table[i], table[j]);
}

__global__ void pointer_from_a_helper(int *from, int *to) { apart(from, to); }
static int *row(int *matrix, int index) { return matrix + index; }
void run_pointer_from_a_helper(int *A, int n) {
  pointer_from_a_helper<<<1, 32>>>(A, row(A, n));
}

__global__ void method_given_one_pointer(int *from, int *to) { apart(from, to); }
struct Stage { void forward(int *from, int *to) { method_given_one_pointer<<<1, 32>>>(from, to); } };
void run_method_given_one_pointer(int *A) {
  Stage stage; stage.forward(A, A);
}
