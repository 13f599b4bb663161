// Arithmetic and conversions that round towards zero, up or down, as the host's processor does in that mode.

extern "C" int __cuspan_set_rounding(int) asm("fesetround");
#ifdef __aarch64__
enum { __cuspan_host_ru = 0x400000, __cuspan_host_rd = 0x800000, __cuspan_host_rz = 0xC00000 };
#else
enum { __cuspan_host_rd = 0x400, __cuspan_host_ru = 0x800, __cuspan_host_rz = 0xC00 };
#endif

// Being volatile keeps the operation between the two changes of mode.
#define __CUSPAN_DIRECTED(Result, name, mode, result, ...)           \
    inline __CUSPAN_UNCHECKED Result name##mode(__VA_ARGS__) {       \
        __cuspan_set_rounding(__cuspan_host##mode);                  \
        volatile Result rounded = result;                            \
        __cuspan_set_rounding(0);                                    \
        return rounded;                                              \
    }
#define __CUSPAN_DIRECTED_REAL(T, letter, Real, fused, mode)                               \
    __CUSPAN_DIRECTED(T, __##letter##add, mode, x + y, volatile T x, T y)                  \
    __CUSPAN_DIRECTED(T, __##letter##sub, mode, x - y, volatile T x, T y)                  \
    __CUSPAN_DIRECTED(T, __##letter##mul, mode, x * y, volatile T x, T y)                  \
    __CUSPAN_DIRECTED(T, __##letter##div, mode, x / y, volatile T x, T y)                  \
    __CUSPAN_DIRECTED(T, __##letter##rcp, mode, 1 / x, volatile T x)                       \
    __CUSPAN_DIRECTED(T, __##letter##sqrt, mode, sqrt(x), volatile T x)                    \
    __CUSPAN_DIRECTED(T, __##fused, mode, fused(x, y, z), volatile T x, T y, T z)          \
    __CUSPAN_DIRECTED(T, __ll2##Real, mode, x, volatile long long x)                       \
    __CUSPAN_DIRECTED(T, __ull2##Real, mode, x, volatile unsigned long long x)
#define __CUSPAN_DIRECTION(mode)                                                           \
    __CUSPAN_DIRECTED_REAL(float, f, float, fmaf, mode)                                    \
    __CUSPAN_DIRECTED_REAL(double, d, double, fma, mode)                                   \
    __CUSPAN_DIRECTED(float, __int2float, mode, x, volatile int x)                         \
    __CUSPAN_DIRECTED(float, __uint2float, mode, x, volatile unsigned x)                   \
    __CUSPAN_DIRECTED(float, __double2float, mode, x, volatile double x)                   \
    inline float __fmaf_ieee##mode(float x, float y, float z) { return __fmaf##mode(x, y, z); }
__CUSPAN_DIRECTION(_rz) __CUSPAN_DIRECTION(_ru) __CUSPAN_DIRECTION(_rd)
