// A 16-bit float type and its pair, with their conversions. It is read once for each type, after the macros that say
// which, and forgets those again.
#include <cuspan/formats.h>

#define _One __CUSPAN_TYPE()
#define _Two __CUSPAN_TYPE(2)
#define __CUSPAN_ROUND(x, mode) _One(__CUSPAN_TYPE(_raw){__cuspan_narrow(x, __CUSPAN_FRACTION, __cuspan##mode)})

struct __nv_bfloat16;
struct __CUSPAN_TYPE(_raw) { unsigned short x; };
struct __align__(4) __CUSPAN_TYPE(2_raw) { unsigned short x, y; };

struct _One {
    unsigned short __x;
    _One() = default;
    constexpr _One(const __CUSPAN_TYPE(_raw)& raw) : __x(raw.x) {}
    _One& operator=(const __CUSPAN_TYPE(_raw)& raw) { return __x = raw.x, *this; }
    void operator=(const __CUSPAN_TYPE(_raw)& raw) volatile { __x = raw.x; }
    operator __CUSPAN_TYPE(_raw)() const { return {__x}; }
    operator __CUSPAN_TYPE(_raw)() const volatile { return {__x}; }
    float __value() const { return __cuspan_widen(__x, __CUSPAN_FRACTION); }
#ifdef __CUSPAN_FROM_HALF
    explicit _One(__half x) : _One(__CUSPAN_ROUND(x.__value(), _rn)) {}
#else
    explicit inline _One(__nv_bfloat16 x);
#endif
#ifndef __CUSPAN_NO_CONVERSIONS
    _One(float x) : _One(__CUSPAN_ROUND(x, _rn)) {}
    _One(double x) : _One(__CUSPAN_ROUND(x, _rn)) {}
    operator float() const { return __value(); }
    constexpr operator bool() const { return __x & 0x7FFF; }
#define __CUSPAN_TO(T) operator T() const { return __cuspan_saturate<T>(__value()); }
#define __CUSPAN_WITH(T) __CUSPAN_TO(T) _One(T x) : _One(__CUSPAN_ROUND(__cuspan_sticky_integer(x), _rn)) {}
    __CUSPAN_TO(char) __CUSPAN_TO(signed char) __CUSPAN_TO(unsigned char)
    __CUSPAN_WITH(short) __CUSPAN_WITH(int) __CUSPAN_WITH(long) __CUSPAN_WITH(long long)
    __CUSPAN_WITH(unsigned short) __CUSPAN_WITH(unsigned) __CUSPAN_WITH(unsigned long) __CUSPAN_WITH(unsigned long long)
#endif
};

struct __align__(4) _Two {
    _One x, y;
    _Two() = default;
    constexpr _Two(const _One& low, const _One& high) : x(low), y(high) {}
    constexpr _Two(const __CUSPAN_TYPE(2_raw)& raw) : x(__CUSPAN_TYPE(_raw){raw.x}), y(__CUSPAN_TYPE(_raw){raw.y}) {}
    operator __CUSPAN_TYPE(2_raw)() const { return {x.__x, y.__x}; }
};

#define __CUSPAN_WITH_INTEGER(to, from, T, mode, whole)                                               \
    inline T __CUSPAN_NAMED(__, to##mode)(_One x) { return __cuspan_saturate<T>(whole(x.__value())); } \
    inline _One __CUSPAN_NAMED(from, mode)(T x) { return __CUSPAN_ROUND(__cuspan_sticky_integer(x), mode); }
#define __CUSPAN_IN_MODE(mode, whole)                                                        \
    inline _One __CUSPAN_NAMED(__float2, mode)(float x) { return __CUSPAN_ROUND(x, mode); }  \
    __CUSPAN_WITH_INTEGER(2short, __short2, short, mode, whole)                              \
    __CUSPAN_WITH_INTEGER(2ushort, __ushort2, unsigned short, mode, whole)                   \
    __CUSPAN_WITH_INTEGER(2int, __int2, int, mode, whole)                                    \
    __CUSPAN_WITH_INTEGER(2uint, __uint2, unsigned, mode, whole)                             \
    __CUSPAN_WITH_INTEGER(2ll, __ll2, long long, mode, whole)                                \
    __CUSPAN_WITH_INTEGER(2ull, __ull2, unsigned long long, mode, whole)
__CUSPAN_IN_MODE(_rn, rintf) __CUSPAN_IN_MODE(_rz, truncf) __CUSPAN_IN_MODE(_ru, ceilf) __CUSPAN_IN_MODE(_rd, floorf)

inline _One __CUSPAN_NAMED(__float2, )(float x) { return __CUSPAN_ROUND(x, _rn); }
inline _One __CUSPAN_NAMED(__double2, )(double x) { return __CUSPAN_ROUND(x, _rn); }
inline float __CUSPAN_NAMED(__, 2float)(_One x) { return x.__value(); }
inline signed char __CUSPAN_NAMED(__, 2char_rz)(_One x) { return __cuspan_saturate<signed char>(x.__value()); }
inline unsigned char __CUSPAN_NAMED(__, 2uchar_rz)(_One x) { return __cuspan_saturate<unsigned char>(x.__value()); }
inline unsigned short __CUSPAN_NAMED(__, _as_ushort)(_One x) { return x.__x; }
inline short __CUSPAN_NAMED(__, _as_short)(_One x) { return x.__x; }
inline _One __CUSPAN_NAMED(__ushort_as_, )(unsigned short bits) { return __CUSPAN_TYPE(_raw){bits}; }
inline _One __CUSPAN_NAMED(__short_as_, )(short bits) { return __CUSPAN_TYPE(_raw){(unsigned short)bits}; }

inline _Two __CUSPAN_NAMED(make_, 2)(_One x, _One y) { return {x, y}; }
inline _Two __CUSPAN_NAMED(__halves2, 2)(_One x, _One y) { return {x, y}; }
#ifdef __CUSPAN_FROM_HALF
inline _Two __bfloat162bfloat162(_One x) { return {x, x}; }
#else
inline _Two __half2half2(_One x) { return {x, x}; }
#endif
inline _Two __CUSPAN_NAMED(__floats2, 2_rn)(float x, float y) { return {__CUSPAN_ROUND(x, _rn), __CUSPAN_ROUND(y, _rn)}; }
inline _Two __CUSPAN_NAMED(__float2, 2_rn)(float x) { return __CUSPAN_NAMED(__floats2, 2_rn)(x, x); }
inline _Two __CUSPAN_NAMED(__float22, 2_rn)(float2 a) { return __CUSPAN_NAMED(__floats2, 2_rn)(a.x, a.y); }
inline float2 __CUSPAN_NAMED(__, 22float2)(_Two a) { return {a.x.__value(), a.y.__value()}; }
inline _One __CUSPAN_NAMED(__low2, )(_Two a) { return a.x; }
inline _One __CUSPAN_NAMED(__high2, )(_Two a) { return a.y; }
inline _Two __CUSPAN_NAMED(__low2, 2)(_Two a) { return {a.x, a.x}; }
inline _Two __CUSPAN_NAMED(__high2, 2)(_Two a) { return {a.y, a.y}; }
inline _Two __CUSPAN_NAMED(__lows2, 2)(_Two a, _Two b) { return {a.x, b.x}; }
inline _Two __CUSPAN_NAMED(__highs2, 2)(_Two a, _Two b) { return {a.y, b.y}; }
inline _Two __lowhigh2highlow(_Two a) { return {a.y, a.x}; }
inline float __low2float(_Two a) { return a.x.__value(); }
inline float __high2float(_Two a) { return a.y.__value(); }

#include <cuspan/narrow_maths.h>

#undef _One
#undef _Two
#undef __CUSPAN_TYPE
#undef __CUSPAN_NAMED
#undef __CUSPAN_FRACTION
#undef __CUSPAN_NO_CONVERSIONS
#undef __CUSPAN_NO_OPERATORS
#undef __CUSPAN_NO_PAIR_OPERATORS
