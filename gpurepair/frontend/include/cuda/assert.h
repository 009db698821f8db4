/* One assert for host and device. Like any assert.h, it may be included again after NDEBUG has changed. */
#undef assert
#if defined(__GPUREPAIR_KEEP_NAMES__)
#define assert assert
#elif defined(NDEBUG)
#define assert(...) ((void)0)
#else
#define assert(...) \
  __gpurepair_assert(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__)
#endif
