// What the two 16-bit float types share. Each operation is done in double and rounded once.
#pragma once

// A format with `fraction` bits after the point, and the rest of 15 for the exponent.
template <int fraction> struct __cuspan_format {
    static constexpr int bias = (1 << (14 - fraction)) - 1, infinity = 0x7FFF >> fraction << fraction;

    static unsigned short narrow(double x) {
        if (x != x) return 0x7FFF;
        int sign = signbit(x) ? 0x8000 : 0;
        int power = (int)(__double_as_longlong(x) >> 52 & 0x7FF) - 1023;
        if (power > bias) return sign | infinity;
        power = max(power, 1 - bias);
        // The leading one carries into the exponent, and so does rounding up.
        return sign | (((power + bias - 1) << fraction) + (int)rint(ldexp(fabs(x), fraction - power)));
    }

    static float widen(unsigned short bits) {
        int rest = bits & 0x7FFF, exponent = max(rest >> fraction, 1);
        float size = rest > infinity    ? __builtin_nanf("")
                     : rest == infinity ? __builtin_inff()
                                        : ldexpf(rest - ((exponent - 1) << fraction), exponent - bias - fraction);
        return bits & 0x8000 ? -size : size;
    }
};

#define __CUSPAN_NARROW_FROM(T, From) T(From x) : __x(__format::narrow(x)) {}

#define __CUSPAN_NARROW_ARITHMETIC(T, T2, name, op)                                 \
    inline T operator op(const T& x, const T& y) { return (double)x op (double)y; } \
    inline T2 operator op(const T2& a, const T2& b) { return {a.x op b.x, a.y op b.y}; } \
    inline T& operator op##=(T& x, const T& y) { return x = x op y; }               \
    inline T2& operator op##=(T2& x, const T2& y) { return x = x op y; }            \
    inline T name(T x, T y) { return x op y; }                                      \
    inline T2 name##2(T2 x, T2 y) { return x op y; }

#define __CUSPAN_NARROW_COMPARISON(T, name, op)                                     \
    inline bool operator op(const T& x, const T& y) { return (float)x op (float)y; } \
    inline bool name(T x, T y) { return x == x && y == y && x op y; }

#define __CUSPAN_NARROW_FUNCTION(T, T2, name)                                       \
    inline T h##name(T x) { return name((double)x); }                               \
    inline T2 h2##name(T2 a) { return {h##name(a.x), h##name(a.y)}; }

#define __CUSPAN_NARROW_ATOMIC(T)                                                   \
    inline __CUSPAN_UNCHECKED T atomicAdd(T* address, T value) {                    \
        __cuspan_access(address, sizeof(T), __cuspan_atomic);                       \
        T old = *address;                                                           \
        *address = old + value;                                                     \
        return old;                                                                 \
    }

// `word` is how the type is spelled in function names.
#define __CUSPAN_NARROW(T, T2, word, fraction)                                                          \
    struct T##_raw { unsigned short x; };                                                               \
    struct T {                                                                                          \
        typedef __cuspan_format<fraction> __format;                                                     \
        unsigned short __x;                                                                             \
        T() = default;                                                                                  \
        constexpr T(T##_raw raw) : __x(raw.x) {}                                                        \
        __CUSPAN_NARROW_FROM(T, float) __CUSPAN_NARROW_FROM(T, double)                                  \
        __CUSPAN_NARROW_FROM(T, int) __CUSPAN_NARROW_FROM(T, unsigned)                                  \
        __CUSPAN_NARROW_FROM(T, long) __CUSPAN_NARROW_FROM(T, unsigned long)                            \
        __CUSPAN_NARROW_FROM(T, long long) __CUSPAN_NARROW_FROM(T, unsigned long long)                  \
        operator float() const { return __format::widen(__x); }                                         \
        operator T##_raw() const { return {__x}; }                                                      \
    };                                                                                                  \
    struct __align__(4) T2 {                                                                            \
        T x, y;                                                                                         \
        T2() = default;                                                                                 \
        T2(T x, T y) : x(x), y(y) {}                                                                    \
    };                                                                                                  \
    inline T __float2##word(float x) { return x; }                                                      \
    inline T __float2##word##_rn(float x) { return x; }                                                 \
    inline T __double2##word(double x) { return x; }                                                    \
    inline T __int2##word##_rn(int x) { return x; }                                                     \
    inline T __uint2##word##_rn(unsigned x) { return x; }                                               \
    inline float __##word##2float(T x) { return x; }                                                    \
    inline int __##word##2int_rn(T x) { return __float2int_rn(x); }                                     \
    inline int __##word##2int_rz(T x) { return __float2int_rz(x); }                                     \
    inline unsigned short __##word##_as_ushort(T x) { return x.__x; }                                   \
    inline short __##word##_as_short(T x) { return x.__x; }                                             \
    inline T __ushort_as_##word(unsigned short bits) { return T##_raw{bits}; }                          \
    inline T __short_as_##word(short bits) { return __ushort_as_##word(bits); }                         \
    inline T2 make_##word##2(T x, T y) { return {x, y}; }                                               \
    inline T2 __halves2##word##2(T x, T y) { return {x, y}; }                                           \
    inline T2 __##word##2##word##2(T x) { return {x, x}; }                                              \
    inline T2 __float2##word##2_rn(float x) { return {x, x}; }                                          \
    inline T2 __floats2##word##2_rn(float x, float y) { return {x, y}; }                                \
    inline T2 __float22##word##2_rn(float2 a) { return {a.x, a.y}; }                                    \
    inline float2 __##word##22float2(T2 a) { return {a.x, a.y}; }                                       \
    inline T __low2##word(T2 a) { return a.x; }                                                         \
    inline T __high2##word(T2 a) { return a.y; }                                                        \
    inline T2 __low2##word##2(T2 a) { return {a.x, a.x}; }                                              \
    inline T2 __high2##word##2(T2 a) { return {a.y, a.y}; }                                             \
    inline T2 __lowhigh2highlow(T2 a) { return {a.y, a.x}; }                                            \
    inline float __low2float(T2 a) { return a.x; }                                                      \
    inline float __high2float(T2 a) { return a.y; }                                                     \
    __CUSPAN_NARROW_ARITHMETIC(T, T2, __hadd, +) __CUSPAN_NARROW_ARITHMETIC(T, T2, __hsub, -)           \
    __CUSPAN_NARROW_ARITHMETIC(T, T2, __hmul, *) __CUSPAN_NARROW_ARITHMETIC(T, T2, __hdiv, /)           \
    __CUSPAN_NARROW_COMPARISON(T, __heq, ==) __CUSPAN_NARROW_COMPARISON(T, __hne, !=)                   \
    __CUSPAN_NARROW_COMPARISON(T, __hlt, <) __CUSPAN_NARROW_COMPARISON(T, __hle, <=)                    \
    __CUSPAN_NARROW_COMPARISON(T, __hgt, >) __CUSPAN_NARROW_COMPARISON(T, __hge, >=)                    \
    inline T2 __h2div(T2 a, T2 b) { return a / b; }                                                     \
    inline T operator-(const T& x) { return -(float)x; }                                                \
    inline T2 operator-(const T2& a) { return {-a.x, -a.y}; }                                           \
    inline T __hneg(T x) { return -x; }                                                                 \
    inline T2 __hneg2(T2 a) { return -a; }                                                              \
    inline T __habs(T x) { return fabsf(x); }                                                           \
    inline T2 __habs2(T2 a) { return {__habs(a.x), __habs(a.y)}; }                                      \
    inline T __hmin(T x, T y) { return fminf(x, y); }                                                   \
    inline T __hmax(T x, T y) { return fmaxf(x, y); }                                                   \
    inline T2 __hmin2(T2 a, T2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }                      \
    inline T2 __hmax2(T2 a, T2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }                      \
    inline T __hfma(T x, T y, T z) { return fma((double)x, (double)y, (double)z); }                     \
    inline T2 __hfma2(T2 a, T2 b, T2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }      \
    inline bool __hisnan(T x) { return x != x; }                                                        \
    inline int __hisinf(T x) { return !isinf(x) ? 0 : signbit(x) ? -1 : 1; }                            \
    inline T hrcp(T x) { return 1 / (double)x; }                                                        \
    __CUSPAN_NARROW_FUNCTION(T, T2, sqrt) __CUSPAN_NARROW_FUNCTION(T, T2, rsqrt)                        \
    __CUSPAN_NARROW_FUNCTION(T, T2, exp) __CUSPAN_NARROW_FUNCTION(T, T2, exp2)                          \
    __CUSPAN_NARROW_FUNCTION(T, T2, log) __CUSPAN_NARROW_FUNCTION(T, T2, log2)                          \
    __CUSPAN_NARROW_FUNCTION(T, T2, sin) __CUSPAN_NARROW_FUNCTION(T, T2, cos)                           \
    __CUSPAN_NARROW_FUNCTION(T, T2, floor) __CUSPAN_NARROW_FUNCTION(T, T2, ceil)                        \
    __CUSPAN_NARROW_FUNCTION(T, T2, rint) __CUSPAN_NARROW_FUNCTION(T, T2, trunc)                        \
    __CUSPAN_NARROW_ATOMIC(T) __CUSPAN_NARROW_ATOMIC(T2)
