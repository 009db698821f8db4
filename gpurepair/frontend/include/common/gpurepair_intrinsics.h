/* The bodiless functions through which our CUDA and OpenCL headers reach the IL.
 *
 * The lowering knows a function by its source name alone, and takes the types from the call. So any name below may be
 * declared again at other types: __GPUREPAIR_DECLARE(half, math_sqrt, (half)). Values are scalars or pointers into any
 * address space; OpenCL vectors work too, element by element. Arguments marked "literal" must be constants once every
 * call is inlined.
 *
 * These need nothing from here, since the lowering knows clang's own forms: __nvvm_read_ptx_sreg_*, __syncthreads,
 * __builtin_trap, __builtin_memcpy, __builtin_popcount and its like, __atomic_*, printf,
 * __assert_fail, __assertfail.
 */
#ifndef GPUREPAIR_INTRINSICS_H
#define GPUREPAIR_INTRINSICS_H

#ifdef __OPENCL_C_VERSION__
#define __GPUREPAIR_DECLARE(result, name, parameters) __attribute__((overloadable)) result __gpurepair_##name parameters
#define __GPUREPAIR_TEXT __constant const char *
#define __GPUREPAIR_EACH_SPACE(X, ...) X(__global, __VA_ARGS__) X(__local, __VA_ARGS__) X(__private, __VA_ARGS__)
typedef unsigned long __gpurepair_u64;
typedef long __gpurepair_i64;
#else
#define __GPUREPAIR_DECLARE(result, name, parameters) \
  extern "C++" __attribute__((device)) result __gpurepair_##name parameters
#define __GPUREPAIR_TEXT const char *
#define __GPUREPAIR_EACH_SPACE(X, ...) X(, __VA_ARGS__)
typedef unsigned long long __gpurepair_u64;
typedef long long __gpurepair_i64;
#endif

/* Scopes, always literal. */
#define __GPUREPAIR_WARP 0
#define __GPUREPAIR_BLOCK 1
#define __GPUREPAIR_GRID 2

/* The spaces that a barrier orders: the same bits as CLK_LOCAL_MEM_FENCE and CLK_GLOBAL_MEM_FENCE. */
#define __GPUREPAIR_SHARED 1
#define __GPUREPAIR_GLOBAL 2
#define __GPUREPAIR_ALL_SPACES 3

#define __GPUREPAIR_ALL_LANES 0xffffffffu

/* The launch. An axis past 2 gives 1 for a size and 0 for the others. */
__GPUREPAIR_DECLARE(unsigned, thread, (unsigned axis));
__GPUREPAIR_DECLARE(unsigned, block, (unsigned axis));
__GPUREPAIR_DECLARE(unsigned, block_dim, (unsigned axis));
__GPUREPAIR_DECLARE(unsigned, grid_dim, (unsigned axis));
__GPUREPAIR_DECLARE(unsigned, global_offset, (unsigned axis));
__GPUREPAIR_DECLARE(unsigned, work_dim, (void));
__GPUREPAIR_DECLARE(unsigned, lane, (void));
__GPUREPAIR_DECLARE(unsigned, warp_size, (void));

/* Ordering. A mask counts only at warp scope, and may have 64 bits. */
__GPUREPAIR_DECLARE(void, barrier, (int scope, unsigned spaces, unsigned mask));
__GPUREPAIR_DECLARE(void, fence, (int scope));
__GPUREPAIR_DECLARE(void, site, (int literal_number));

/* Makes the kernel `unknown` if this call can be reached. The text is a noun phrase: "a cluster barrier". */
__GPUREPAIR_DECLARE(void, unsupported, (__GPUREPAIR_TEXT literal_construct));
/* Adds a line to the assumptions, or the warnings, of each kernel that holds the call. */
__GPUREPAIR_DECLARE(void, assumption, (__GPUREPAIR_TEXT literal_text));
__GPUREPAIR_DECLARE(void, warning, (__GPUREPAIR_TEXT literal_text));

/* Any value, afresh each time; the reason is a noun phrase. Whatever follows `havoc_` only tells the types apart. */
__GPUREPAIR_DECLARE(int, havoc_int, (__GPUREPAIR_TEXT literal_reason));
__GPUREPAIR_DECLARE(__gpurepair_i64, havoc_long, (__GPUREPAIR_TEXT literal_reason));
__GPUREPAIR_DECLARE(float, havoc_float, (__GPUREPAIR_TEXT literal_reason));
__GPUREPAIR_DECLARE(double, havoc_double, (__GPUREPAIR_TEXT literal_reason));

/* Accesses whose values are not modelled. A write leaves any values behind, in a local variable too. */
#define __GPUREPAIR_TOUCH(space, name) \
  __GPUREPAIR_DECLARE(void, name, (const volatile space void *pointer, __gpurepair_u64 bytes));
__GPUREPAIR_EACH_SPACE(__GPUREPAIR_TOUCH, touch_read)
__GPUREPAIR_EACH_SPACE(__GPUREPAIR_TOUCH, touch_write)

/* T *scoped(T *, scope) gives the pointer, for one of clang's own atomics to use at that scope. */

/* Atomics: T atomic_OP(T *, operands..., scope) returns the old value, for each OP of operations.ATOMICS.
 * Collectives: T collective_OP(scope, mask, operands...), for each OP of operations.COLLECTIVES, with `_` for `.`. */
#define __GPUREPAIR_ATOMIC(space, T, op) __GPUREPAIR_DECLARE(T, atomic_##op, (volatile space T *, T, int scope));
#define __GPUREPAIR_MOVES_IN(space, T)                                  \
  __GPUREPAIR_DECLARE(T, atomic_load, (const volatile space T *, int scope)); \
  __GPUREPAIR_ATOMIC(space, T, exchange) __GPUREPAIR_ATOMIC(space, T, add)    \
  __GPUREPAIR_DECLARE(T, atomic_cas, (volatile space T *, T expected, T desired, int scope));
#define __GPUREPAIR_SHUFFLE(T, mode) \
  __GPUREPAIR_DECLARE(T, collective_shuffle_##mode, (int scope, unsigned mask, T value, int lane, int width));
#define __GPUREPAIR_REDUCTION(T, op)                                             \
  __GPUREPAIR_DECLARE(T, collective_reduce_##op, (int scope, unsigned mask, T)); \
  __GPUREPAIR_EACH_SPACE(__GPUREPAIR_ATOMIC, T, op)
#define __GPUREPAIR_MOVES(T)                                                      \
  __GPUREPAIR_EACH_SPACE(__GPUREPAIR_MOVES_IN, T)                                 \
  __GPUREPAIR_SHUFFLE(T, index) __GPUREPAIR_SHUFFLE(T, up)                        \
  __GPUREPAIR_SHUFFLE(T, down) __GPUREPAIR_SHUFFLE(T, xor)                        \
  __GPUREPAIR_DECLARE(unsigned, collective_match_any, (int scope, unsigned mask, T));

/* Each of these declares a type's atomics and collectives. A header pays only for the types that it uses. */
#define __GPUREPAIR_INTEGER_TYPE(T)                                                                      \
  __GPUREPAIR_MOVES(T) __GPUREPAIR_REDUCTION(T, add)                                                     \
  __GPUREPAIR_REDUCTION(T, smin) __GPUREPAIR_REDUCTION(T, smax)                                          \
  __GPUREPAIR_REDUCTION(T, umin) __GPUREPAIR_REDUCTION(T, umax)                                          \
  __GPUREPAIR_REDUCTION(T, and) __GPUREPAIR_REDUCTION(T, or) __GPUREPAIR_REDUCTION(T, xor)               \
  __GPUREPAIR_EACH_SPACE(__GPUREPAIR_ATOMIC, T, sub) __GPUREPAIR_EACH_SPACE(__GPUREPAIR_ATOMIC, T, nand) \
  __GPUREPAIR_EACH_SPACE(__GPUREPAIR_ATOMIC, T, inc) __GPUREPAIR_EACH_SPACE(__GPUREPAIR_ATOMIC, T, dec)
#define __GPUREPAIR_FLOAT_TYPE(T)                                                                  \
  __GPUREPAIR_MOVES(T) __GPUREPAIR_EACH_SPACE(__GPUREPAIR_ATOMIC, T, fsub)                         \
  __GPUREPAIR_REDUCTION(T, fadd) __GPUREPAIR_REDUCTION(T, fmin) __GPUREPAIR_REDUCTION(T, fmax)

__GPUREPAIR_DECLARE(unsigned, collective_ballot, (int scope, unsigned mask, bool));
__GPUREPAIR_DECLARE(unsigned, collective_activemask, (int scope, unsigned mask));
__GPUREPAIR_DECLARE(bool, collective_reduce_and, (int scope, unsigned mask, bool));
__GPUREPAIR_DECLARE(bool, collective_reduce_or, (int scope, unsigned mask, bool));
__GPUREPAIR_DECLARE(int, collective_opaque_uniform, (int scope, unsigned mask));

/* Copies that end later. */
#ifdef __OPENCL_C_VERSION__
/* Returns the event that it was given, or a new one for 0. */
__GPUREPAIR_DECLARE(event_t, copy_group, (__local void *to, const __global void *from, unsigned long bytes, event_t));
__GPUREPAIR_DECLARE(event_t, copy_group, (__global void *to, const __local void *from, unsigned long bytes, event_t));
__GPUREPAIR_DECLARE(void, wait_event, (event_t));
#else
__GPUREPAIR_DECLARE(void, copy_async, (void *to, const void *from, __gpurepair_u64 bytes));
/* As above, with a number for an event. */
__GPUREPAIR_DECLARE(int, copy_group, (void *to, const void *from, __gpurepair_u64 bytes, int event));
__GPUREPAIR_DECLARE(void, wait_event, (int event));
__GPUREPAIR_DECLARE(void, commit, (void));
__GPUREPAIR_DECLARE(void, wait, (int literal_pending));
#endif

/* Claims: claim_KIND(condition), for each ClaimKind of the IL, and claim_KIND_everywhere, which also binds threads that
 * do not get there. A literal message may follow the condition. */
__GPUREPAIR_DECLARE(void, claim_assert, (bool));
__GPUREPAIR_DECLARE(void, claim_assert, (bool, __GPUREPAIR_TEXT literal_message));
__GPUREPAIR_DECLARE(void, claim_assume, (bool));

/* Pure operations, declared where they are needed, at the types needed:
 *
 *   op_NAME        NAME of operations.OPERATIONS:        __GPUREPAIR_DECLARE(unsigned, op_umulhi, (unsigned, unsigned));
 *                  the SPECIFICATION ones too:           __GPUREPAIR_DECLARE(bool, op_has_read, (const void *));
 *                  A conversion's result type may follow two underscores: op_fptosi__int, op_bitcast__float.
 *   math_NAME      math.NAME, the C library's function:  __GPUREPAIR_DECLARE(float, math_rsqrt, (float));
 *   function_NAME  function.NAME, some function of its arguments, the same for all threads.
 */

#endif
