// `numeric_limits`, for the built-in types and the small floats.
#pragma once
#include <cuda/std/climits>
#include <cuda/std/type_traits>

struct __half;
struct __nv_bfloat16;

namespace cuda::std {

enum float_round_style {
    round_indeterminate = -1, round_toward_zero, round_to_nearest, round_toward_infinity, round_toward_neg_infinity
};

// These also serve a type that has no limits.
template <class _T, bool __is = is_integral_v<_T>> struct __cuspan_integer_limits {
    static constexpr bool is_specialized = __is, is_integer = __is, is_exact = __is, is_bounded = __is,
                          is_signed = __is && is_signed_v<_T>,
                          is_modulo = __is && !is_signed && !is_same_v<_T, bool>, is_iec559 = false, has_infinity = false,
                          has_quiet_NaN = false, has_signaling_NaN = false;
    static constexpr int radix = 2 * __is, digits = !__is ? 0 : is_same_v<_T, bool> ? 1 : 8 * sizeof(_T) - is_signed,
                         digits10 = digits * 301 / 1000, max_digits10 = 0,
                         min_exponent = 0, max_exponent = 0, min_exponent10 = 0, max_exponent10 = 0;
    static constexpr float_round_style round_style = round_toward_zero;
    static constexpr _T max() noexcept {
        if constexpr (__is) return _T(~(unsigned __int128)0 >> (128 - digits));
        return _T();
    }
    static constexpr _T min() noexcept {
        if constexpr (is_signed) return -max() - 1;
        return _T();
    }
    static constexpr _T lowest() noexcept { return min(); }
#define __CUSPAN_NONE(name) static constexpr _T name() noexcept { return _T(); }
    __CUSPAN_NONE(epsilon) __CUSPAN_NONE(round_error) __CUSPAN_NONE(infinity) __CUSPAN_NONE(quiet_NaN)
    __CUSPAN_NONE(signaling_NaN) __CUSPAN_NONE(denorm_min)
};

// All follows from the size of an IEEE format, and its bits after the point.
template <class _T, class _Bits, int __fraction> struct __cuspan_float_limits {
    static constexpr bool is_specialized = true, is_integer = false, is_exact = false, is_bounded = true, is_signed = true,
                          is_modulo = false, is_iec559 = __fraction != 7, has_infinity = true, has_quiet_NaN = true,
                          has_signaling_NaN = true;
    static constexpr int radix = 2, digits = __fraction + 1, digits10 = __fraction * 301 / 1000,
                         max_digits10 = 2 + digits * 301 / 1000,
                         max_exponent = 1 << (8 * sizeof(_Bits) - __fraction - 2), min_exponent = 3 - max_exponent,
                         max_exponent10 = max_exponent * 30103 / 100000,
                         min_exponent10 = (min_exponent - 1) * 30103 / 100000;
    static constexpr float_round_style round_style = round_to_nearest;
    static constexpr _T __made(_Bits exponent, _Bits more) {
        return __builtin_bit_cast(_T, _Bits((exponent << __fraction) + more));
    }
    static constexpr _T min() noexcept { return __made(1, 0); }
    static constexpr _T denorm_min() noexcept { return __made(0, 1); }
    static constexpr _T max() noexcept { return __made(2 * max_exponent - 1, -1); }
    static constexpr _T lowest() noexcept { return __made(4 * max_exponent - 1, -1); }
    static constexpr _T epsilon() noexcept { return __made(max_exponent - digits, 0); }
    static constexpr _T round_error() noexcept { return __made(max_exponent - 2, 0); }
    static constexpr _T infinity() noexcept { return __made(2 * max_exponent - 1, 0); }
    static constexpr _T quiet_NaN() noexcept { return __made(2 * max_exponent - 1, _Bits(1) << (__fraction - 1)); }
    static constexpr _T signaling_NaN() noexcept { return __made(2 * max_exponent - 1, _Bits(1) << (__fraction - 2)); }
};

template <class _T> struct numeric_limits : __cuspan_integer_limits<_T> {};
template <class _T> struct numeric_limits<const _T> : numeric_limits<_T> {};
template <class _T> struct numeric_limits<volatile _T> : numeric_limits<_T> {};
template <class _T> struct numeric_limits<const volatile _T> : numeric_limits<_T> {};
template <> struct numeric_limits<float> : __cuspan_float_limits<float, unsigned, 23> {};
template <> struct numeric_limits<double> : __cuspan_float_limits<double, unsigned long long, 52> {};
template <> struct numeric_limits<__half> : __cuspan_float_limits<__half, unsigned short, 10> {};
template <> struct numeric_limits<__nv_bfloat16> : __cuspan_float_limits<__nv_bfloat16, unsigned short, 7> {};

}
