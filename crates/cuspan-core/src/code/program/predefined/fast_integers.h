// The fast integers of 16 and 32 bits. Under nvcc they are `long` on Linux, and `int` on Windows.
//
// Under NVRTC, CUDA's <cuda/std/cstdint> declares them narrower, and a typedef cannot be replaced. So that header is read first,
// and macros then give the names to our types. From CUDA 13 on it needs C++17, and no older program can include it.
#if __has_include(<cuda/std/cstdint>) && (__cplusplus >= 201703L || __CUDACC_VER_MAJOR__ < 13)
#include <cuda/std/cstdint>
#endif

#ifdef __LP64__
typedef long __cuspan_fast;
typedef unsigned long __cuspan_unsigned_fast;
#define __CUSPAN_FAST_MAX 0x7fffffffffffffffL
#define __CUSPAN_UNSIGNED_FAST_MAX 0xffffffffffffffffUL
#else
typedef int __cuspan_fast;
typedef unsigned __cuspan_unsigned_fast;
#define __CUSPAN_FAST_MAX 0x7fffffff
#define __CUSPAN_UNSIGNED_FAST_MAX 0xffffffffU
#endif
namespace std { using ::__cuspan_fast; using ::__cuspan_unsigned_fast; }
namespace cuda { namespace std { using ::__cuspan_fast; using ::__cuspan_unsigned_fast; } }

#define int_fast16_t __cuspan_fast
#define uint_fast16_t __cuspan_unsigned_fast
#undef INT_FAST16_MAX
#define INT_FAST16_MAX __CUSPAN_FAST_MAX
#undef INT_FAST16_MIN
#define INT_FAST16_MIN (-__CUSPAN_FAST_MAX - 1)
#undef UINT_FAST16_MAX
#define UINT_FAST16_MAX __CUSPAN_UNSIGNED_FAST_MAX

#define int_fast32_t __cuspan_fast
#define uint_fast32_t __cuspan_unsigned_fast
#undef INT_FAST32_MAX
#define INT_FAST32_MAX __CUSPAN_FAST_MAX
#undef INT_FAST32_MIN
#define INT_FAST32_MIN (-__CUSPAN_FAST_MAX - 1)
#undef UINT_FAST32_MAX
#define UINT_FAST32_MAX __CUSPAN_UNSIGNED_FAST_MAX
