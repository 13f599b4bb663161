// The maths functions and intrinsics, mostly from the host's libm.

// Integers count as doubles. A class, such as a half, is left to convert itself to float.
template <class T> constexpr bool __cuspan_is_class = __is_class(T);
template <bool> struct __cuspan_if_number {};
template <> struct __cuspan_if_number<true> { typedef double type; };
template <class... T> using __cuspan_double = typename __cuspan_if_number<(!__cuspan_is_class<T> && ...)>::type;

#define __CUSPAN_OVERLOADS_1(name)                        \
    inline float name(float x) { return name##f(x); }     \
    template <class T> inline __cuspan_double<T> name(T x) { return name((double)x); }
#define __CUSPAN_LIBM_1(name)                             \
    extern "C" double name(double);                       \
    extern "C" float name##f(float); __CUSPAN_OVERLOADS_1(name)
#define __CUSPAN_OVERLOADS_2(name)                                                  \
    inline float name(float x, float y) { return name##f(x, y); }                   \
    template <class T, class U> inline __cuspan_double<T, U> name(T x, U y) { return name((double)x, (double)y); }
#define __CUSPAN_LIBM_2(name)                                                       \
    extern "C" double name(double, double);                                         \
    extern "C" float name##f(float, float); __CUSPAN_OVERLOADS_2(name)
#define __CUSPAN_FORMULA(name, formula)                   \
    inline double name(double x) { return formula; }      \
    inline float name##f(float x) { return name((double)x); } __CUSPAN_OVERLOADS_1(name)

__CUSPAN_LIBM_1(sqrt) __CUSPAN_LIBM_1(cbrt) __CUSPAN_LIBM_1(fabs) __CUSPAN_LIBM_1(exp) __CUSPAN_LIBM_1(exp2)
__CUSPAN_LIBM_1(exp10) __CUSPAN_LIBM_1(expm1) __CUSPAN_LIBM_1(log) __CUSPAN_LIBM_1(log2) __CUSPAN_LIBM_1(log10)
__CUSPAN_LIBM_1(log1p) __CUSPAN_LIBM_1(logb) __CUSPAN_LIBM_1(tan)
__CUSPAN_LIBM_1(asin) __CUSPAN_LIBM_1(acos) __CUSPAN_LIBM_1(atan) __CUSPAN_LIBM_1(sinh) __CUSPAN_LIBM_1(cosh)
__CUSPAN_LIBM_1(tanh) __CUSPAN_LIBM_1(asinh) __CUSPAN_LIBM_1(acosh) __CUSPAN_LIBM_1(atanh) __CUSPAN_LIBM_1(erf)
__CUSPAN_LIBM_1(erfc) __CUSPAN_LIBM_1(tgamma) __CUSPAN_LIBM_1(lgamma) __CUSPAN_LIBM_1(floor) __CUSPAN_LIBM_1(ceil)
__CUSPAN_LIBM_1(trunc) __CUSPAN_LIBM_1(round) __CUSPAN_LIBM_1(rint) __CUSPAN_LIBM_1(nearbyint)
__CUSPAN_LIBM_2(pow) __CUSPAN_LIBM_2(atan2) __CUSPAN_LIBM_2(hypot) __CUSPAN_LIBM_2(fmod) __CUSPAN_LIBM_2(remainder)
__CUSPAN_LIBM_2(fdim) __CUSPAN_LIBM_2(copysign) __CUSPAN_LIBM_2(nextafter)

// A GPU takes whole quarter turns off a float, and rounds the rest to a float. That often decides the last bit.
extern "C" double sin(double), cos(double);
inline float __cuspan_sine(float x, int quarters) {
    if (!(fabs(x) < 1e5f)) return quarters ? cos((double)x) : sin((double)x);
    int turns = rint(x / 1.5707963267948966);
    double rest = (float)(x - turns * 1.5707963267948966);
    double size = (turns + quarters) & 1 ? cos(rest) : sin(turns ? rest : x);
    return (turns + quarters) & 2 ? -size : size;
}
inline float sinf(float x) { return __cuspan_sine(x, 0); } __CUSPAN_OVERLOADS_1(sin)
inline float cosf(float x) { return __cuspan_sine(x, 1); } __CUSPAN_OVERLOADS_1(cos)

__CUSPAN_FORMULA(rsqrt, 1 / sqrt(x))
__CUSPAN_FORMULA(rcbrt, 1 / cbrt(x))
// Reducing the argument first makes the zeros exact.
__CUSPAN_FORMULA(sinpi, x == rint(x) ? 0 * x : sin((x - rint(x)) * (fmod(rint(x), 2.0) ? -1 : 1) * 3.141592653589793))
__CUSPAN_FORMULA(cospi, sin((0.5 - fabs(remainder(x, 2.0))) * 3.141592653589793))
__CUSPAN_FORMULA(normcdf, erfc(-x / sqrt(2.0)) / 2)

// Unlike libm's, these put -0 below +0, and pass over a signalling NaN too.
#define __CUSPAN_EXTREME(T, name, op) \
    inline T name(T x, T y) { return x op y || y != y || (x == y && !__builtin_signbit(x) op !__builtin_signbit(y)) ? x : y; }
__CUSPAN_EXTREME(double, fmin, <) __CUSPAN_EXTREME(float, fminf, <) __CUSPAN_OVERLOADS_2(fmin)
__CUSPAN_EXTREME(double, fmax, >) __CUSPAN_EXTREME(float, fmaxf, >) __CUSPAN_OVERLOADS_2(fmax)
inline float pow(float x, int power) { return pow((double)x, (double)power); }

extern "C" {
double fma(double, double, double), ldexp(double, int), scalbn(double, int), nan(const char*);
float fmaf(float, float, float), ldexpf(float, int), scalbnf(float, int), nanf(const char*);
long lround(double), lroundf(float), lrint(double), lrintf(float);
long long llround(double), llroundf(float), llrint(double), llrintf(float);
}
inline float fma(float x, float y, float z) { return fmaf(x, y, z); }
inline float ldexp(float x, int power) { return ldexpf(x, power); }
inline float scalbn(float x, int power) { return scalbnf(x, power); }

// libm would write through these pointers unseen.
extern "C" double __cuspan_frexp(double, int*) asm("frexp");
#define __CUSPAN_WITH_RESULTS(T, f)                                                                         \
    inline void sincos##f(T x, T* sine, T* cosine) { *sine = sin(x), *cosine = cos(x); }                    \
    inline void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); }              \
    inline T modf##f(T x, T* whole) { return copysign(x == (*whole = trunc(x)) ? 0 : x - trunc(x), x); }    \
    inline T frexp##f(T x, int* power) { int own; T rest = __cuspan_frexp(x, &own); return *power = own, rest; }
__CUSPAN_WITH_RESULTS(double, ) __CUSPAN_WITH_RESULTS(float, ) __CUSPAN_WITH_RESULTS(float, f)

template <class T> inline bool isnan(T x) { return __builtin_isnan((double)x); }
template <class T> inline bool isinf(T x) { return __builtin_isinf((double)x); }
template <class T> inline bool isfinite(T x) { return __builtin_isfinite((double)x); }
template <class T> inline bool signbit(T x) { return __builtin_signbit((double)x); }
#define __CUSPAN_CLASSES(T, f)                                 \
    inline int __isnan##f(T x) { return isnan(x); }            \
    inline int __isinf##f(T x) { return isinf(x); }            \
    inline int __finite##f(T x) { return isfinite(x); }        \
    inline int __signbit##f(T x) { return signbit(x); }
__CUSPAN_CLASSES(double, ) __CUSPAN_CLASSES(float, f)

#define __CUSPAN_EXTREMES(Result, T, U)                                               \
    inline Result min(T x, U y) { return (Result)x < (Result)y ? x : y; }             \
    inline Result max(T x, U y) { return (Result)x > (Result)y ? x : y; }
#define __CUSPAN_INTEGERS(T)                                                          \
    __CUSPAN_EXTREMES(T, T, T) __CUSPAN_EXTREMES(unsigned T, unsigned T, unsigned T)  \
    __CUSPAN_EXTREMES(unsigned T, T, unsigned T) __CUSPAN_EXTREMES(unsigned T, unsigned T, T) \
    inline T abs(T x) { return x < 0 ? -x : x; }
#define __CUSPAN_REAL_EXTREMES(T, U)                             \
    inline auto min(T x, U y) { return fmin(x, y); }             \
    inline auto max(T x, U y) { return fmax(x, y); }
__CUSPAN_INTEGERS(int) __CUSPAN_INTEGERS(long) __CUSPAN_INTEGERS(long long)
__CUSPAN_REAL_EXTREMES(float, float) __CUSPAN_REAL_EXTREMES(double, double)
__CUSPAN_REAL_EXTREMES(float, double) __CUSPAN_REAL_EXTREMES(double, float)
inline float abs(float x) { return fabsf(x); }
inline double abs(double x) { return fabs(x); }
inline long labs(long x) { return abs(x); }
inline long long llabs(long long x) { return abs(x); }

#define __CUSPAN_UNARY(Result, name, T, result) inline Result name(T x) { return result; }
#define __CUSPAN_BINARY(T, name, result) inline T name(T x, T y) { return result; }

#define __CUSPAN_FAST(name) __CUSPAN_UNARY(float, __##name, float, name(x))
__CUSPAN_FAST(expf) __CUSPAN_FAST(exp10f) __CUSPAN_FAST(logf) __CUSPAN_FAST(log2f) __CUSPAN_FAST(log10f)
__CUSPAN_FAST(sinf) __CUSPAN_FAST(cosf) __CUSPAN_FAST(tanf) __CUSPAN_FAST(tanhf)
__CUSPAN_UNARY(float, __saturatef, float, fminf(fmaxf(x, 0), 1))
__CUSPAN_UNARY(float, __frsqrt_rn, float, rsqrtf(x))
__CUSPAN_BINARY(float, __powf, powf(x, y))
__CUSPAN_BINARY(float, __fdividef, x / y)
__CUSPAN_BINARY(float, fdividef, x / y)
__CUSPAN_BINARY(double, fdivide, x / y)
inline void __sincosf(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }

// These promise one rounding each, so they must stay out of reach of fused multiply-add.
template <class T> __attribute__((noipa)) T __cuspan_rounded(T x) { return x; }
#define __CUSPAN_ROUNDED(T, letter)                                                           \
    __CUSPAN_BINARY(T, __##letter##add_rn, __cuspan_rounded(x) + __cuspan_rounded(y))         \
    __CUSPAN_BINARY(T, __##letter##sub_rn, __cuspan_rounded(x) - __cuspan_rounded(y))         \
    __CUSPAN_BINARY(T, __##letter##mul_rn, __cuspan_rounded(x * y))                           \
    __CUSPAN_BINARY(T, __##letter##div_rn, x / y)                                             \
    __CUSPAN_UNARY(T, __##letter##rcp_rn, T, 1 / x) __CUSPAN_UNARY(T, __##letter##sqrt_rn, T, sqrt(x))
__CUSPAN_ROUNDED(float, f) __CUSPAN_ROUNDED(double, d)
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline float __fmaf_ieee_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

#define __CUSPAN_BITS(Result, name, T) __CUSPAN_UNARY(Result, name, T, __builtin_bit_cast(Result, x))
__CUSPAN_BITS(int, __float_as_int, float) __CUSPAN_BITS(unsigned, __float_as_uint, float)
__CUSPAN_BITS(float, __int_as_float, int) __CUSPAN_BITS(float, __uint_as_float, unsigned)
__CUSPAN_BITS(long long, __double_as_longlong, double) __CUSPAN_BITS(double, __longlong_as_double, long long)
__CUSPAN_UNARY(int, __double2hiint, double, __double_as_longlong(x) >> 32)
__CUSPAN_UNARY(int, __double2loint, double, __double_as_longlong(x))
inline double __hiloint2double(int high, int low) { return __longlong_as_double((long long)high << 32 | (unsigned)low); }

// A GPU turns NaN into 0, or into the top bit alone where either type has 64 bits.
template <class T, class Real> inline T __cuspan_saturate(Real x) {
    constexpr T top = T(1ull << (8 * sizeof(T) - 1)), least = T(-1) < 0 ? top : 0, greatest = T(~least);
    if (x != x) return sizeof(T) == 8 || sizeof(Real) == 8 ? top : 0;
    return x <= least ? least : x >= greatest ? greatest : T(x);
}
#define __CUSPAN_CONVERSIONS(Real, name, T)                                           \
    __CUSPAN_UNARY(T, __##Real##2##name##_rn, Real, __cuspan_saturate<T>(rint(x)))    \
    __CUSPAN_UNARY(T, __##Real##2##name##_rz, Real, __cuspan_saturate<T>(trunc(x)))   \
    __CUSPAN_UNARY(T, __##Real##2##name##_rd, Real, __cuspan_saturate<T>(floor(x)))   \
    __CUSPAN_UNARY(T, __##Real##2##name##_ru, Real, __cuspan_saturate<T>(ceil(x)))    \
    __CUSPAN_UNARY(Real, __##name##2##Real##_rn, T, x)
#define __CUSPAN_ALL_CONVERSIONS(Real)                                                \
    __CUSPAN_CONVERSIONS(Real, int, int) __CUSPAN_CONVERSIONS(Real, uint, unsigned)   \
    __CUSPAN_CONVERSIONS(Real, ll, long long) __CUSPAN_CONVERSIONS(Real, ull, unsigned long long)
__CUSPAN_ALL_CONVERSIONS(float) __CUSPAN_ALL_CONVERSIONS(double)
__CUSPAN_UNARY(float, __double2float_rn, double, x)

__CUSPAN_UNARY(int, __popc, unsigned, __builtin_popcount(x))
__CUSPAN_UNARY(int, __popcll, unsigned long long, __builtin_popcountll(x))
__CUSPAN_UNARY(unsigned short, __nv_bswap16, unsigned short, __builtin_bswap16(x))
__CUSPAN_UNARY(unsigned, __nv_bswap32, unsigned, __builtin_bswap32(x))
__CUSPAN_UNARY(unsigned long long, __nv_bswap64, unsigned long long, __builtin_bswap64(x))
__CUSPAN_UNARY(int, __clz, int, x ? __builtin_clz(x) : 32)
__CUSPAN_UNARY(int, __clzll, long long, x ? __builtin_clzll(x) : 64)
__CUSPAN_UNARY(int, __ffs, int, __builtin_ffs(x))
__CUSPAN_UNARY(int, __ffsll, long long, __builtin_ffsll(x))
__CUSPAN_BINARY(int, __mulhi, (long long)x * y >> 32)
__CUSPAN_BINARY(unsigned, __umulhi, (unsigned long long)x * y >> 32)
__CUSPAN_BINARY(long long, __mul64hi, (__int128)x * y >> 64)
__CUSPAN_BINARY(unsigned long long, __umul64hi, (unsigned __int128)x * y >> 64)
__CUSPAN_BINARY(int, __mul24, (x << 8 >> 8) * (y << 8 >> 8))
__CUSPAN_BINARY(unsigned, __umul24, (x & 0xFFFFFF) * (y & 0xFFFFFF))
__CUSPAN_BINARY(unsigned, umin, min(x, y))
__CUSPAN_BINARY(unsigned, umax, max(x, y))
__CUSPAN_BINARY(long long, llmin, min(x, y))
__CUSPAN_BINARY(long long, llmax, max(x, y))
__CUSPAN_BINARY(unsigned long long, ullmin, min(x, y))
__CUSPAN_BINARY(unsigned long long, ullmax, max(x, y))
__CUSPAN_BINARY(int, __hadd, ((long long)x + y) >> 1)
__CUSPAN_BINARY(int, __rhadd, ((long long)x + y + 1) >> 1)
__CUSPAN_BINARY(unsigned, __uhadd, ((long long)x + y) >> 1)
__CUSPAN_BINARY(unsigned, __urhadd, ((long long)x + y + 1) >> 1)
inline unsigned __sad(int x, int y, unsigned sum) { return sum + max(x, y) - min(x, y); }
inline unsigned __usad(unsigned x, unsigned y, unsigned sum) { return sum + max(x, y) - min(x, y); }

inline unsigned long long __brevll(unsigned long long x) {
    unsigned long long reversed = 0;
    for (int bit = 0; bit < 64; bit++) reversed |= (x >> bit & 1) << (63 - bit);
    return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choices) {
    unsigned long long bytes = (unsigned long long)high << 32 | low;
    unsigned picked = 0;
    for (int at = 0; at < 4; at++) picked |= (bytes >> 8 * (choices >> 4 * at & 7) & 0xFF) << 8 * at;
    return picked;
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
    return ((unsigned long long)high << 32 | low) << (by & 31) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
    return ((unsigned long long)high << 32 | low) >> (by & 31);
}
inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) {
    return by < 32 ? __funnelshift_l(low, high, by) : low;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) {
    return by < 32 ? __funnelshift_r(low, high, by) : high;
}

// The place of the `offset`-th set bit, counting from `base` up or down.
inline unsigned __fns(unsigned mask, unsigned base, int offset) {
    if (offset == 0) return mask >> base & 1 ? base : ~0u;
    for (int left = abs(offset); base < 32; base += offset > 0 ? 1 : -1) {
        if (mask >> base & 1 && --left == 0) return base;
    }
    return ~0u;
}
