// Rounding to and from the small float formats. A double holds all their values, so each result is rounded once.
#pragma once

enum __cuspan_rounding { __cuspan_rn, __cuspan_rz, __cuspan_ru, __cuspan_rd };

inline double __cuspan_two_to(int power) { return __longlong_as_double((power + 1023LL) << 52); }

// The code of a magnitude in a format whose exponent has no upper end.
inline int __cuspan_encode(double size, int bias, int fraction, __cuspan_rounding mode) {
    int power = min(max((int)(__double_as_longlong(size) >> 52) - 1023, 1 - bias), 200);
    double steps = min(size * __cuspan_two_to(fraction - power), 1e6);
    steps = mode == __cuspan_rn ? __builtin_rint(steps) : mode == __cuspan_ru ? __builtin_ceil(steps) : steps;
    // The leading one carries into the exponent, and so does rounding up.
    return ((power + bias - 1) << fraction) + (int)steps;
}

inline float __cuspan_decode(int code, int bias, int fraction) {
    int exponent = max(code >> fraction, 1);
    return (code - ((exponent - 1) << fraction)) * __cuspan_two_to(exponent - bias - fraction);
}

// A 16-bit format has `fraction` bits after the point, and the rest of 15 for the exponent.
inline __CUSPAN_UNCHECKED unsigned short __cuspan_narrow(double x, int fraction, __cuspan_rounding mode) {
    int infinity = 0x7FFF >> fraction << fraction, sign = signbit(x) ? 0x8000 : 0;
    if (!isfinite(x)) return isnan(x) ? 0x7FFF : sign | infinity;
    if (mode == __cuspan_ru || mode == __cuspan_rd) mode = (mode == __cuspan_ru) == !sign ? __cuspan_ru : __cuspan_rz;
    int code = __cuspan_encode(__builtin_fabs(x), (1 << (14 - fraction)) - 1, fraction, mode);
    return sign | min(code, infinity - (mode == __cuspan_rz));
}

inline __CUSPAN_UNCHECKED float __cuspan_widen(unsigned short bits, int fraction) {
    if (fraction == 7) return __uint_as_float((unsigned)bits << 16);
    int code = bits & 0x7FFF;
    if (code > 0x7C00) return __uint_as_float(0x7FFFFFFF);
    float size = code == 0x7C00 ? __builtin_inff() : __cuspan_decode(code, 15, fraction);
    return bits & 0x8000 ? -size : size;
}

// These two give a double whose last bit is set if it is inexact, which then rounds as the exact value would.
inline __CUSPAN_UNCHECKED double __cuspan_sticky_integer(__int128 x) {
    bool fits = x < (1LL << 53) && x > -(1LL << 53);
    return fits ? (double)(long long)x : (long long)(x >> 12 | ((x & 0xFFF) != 0)) * 4096.0;
}
inline __CUSPAN_UNCHECKED double __cuspan_sticky_sum(double x, double y) {
    double sum = x + y, part = sum - x, lost = (x - (sum - part)) + (y - part);
    long long bits = __double_as_longlong(sum);
    if (!isfinite(sum) || lost == 0 || bits & 1) return sum;
    return __longlong_as_double(bits + ((lost < 0) == (sum < 0) ? 1 : -1));
}
