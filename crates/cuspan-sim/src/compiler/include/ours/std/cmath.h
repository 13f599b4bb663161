// The built-in maths functions, under their names in `cuda::std`.
#pragma once
#include <cuda/std/limits>

#ifndef INFINITY
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#endif
#ifndef HUGE_VAL
#define HUGE_VAL __builtin_inf()
#define HUGE_VALF __builtin_inff()
#endif

#define __CUSPAN_BOTH(name) using ::name, ::name##f;
#define __CUSPAN_FOUR(a, b, c, d) __CUSPAN_BOTH(a) __CUSPAN_BOTH(b) __CUSPAN_BOTH(c) __CUSPAN_BOTH(d)
namespace cuda::std {
using ::abs, ::isfinite, ::isinf, ::isnan, ::signbit;
__CUSPAN_FOUR(sin, cos, tan, atan2) __CUSPAN_FOUR(asin, acos, atan, hypot) __CUSPAN_FOUR(sinh, cosh, tanh, sqrt)
__CUSPAN_FOUR(asinh, acosh, atanh, cbrt) __CUSPAN_FOUR(exp, exp2, expm1, pow) __CUSPAN_FOUR(log, log2, log10, log1p)
__CUSPAN_FOUR(erf, erfc, lgamma, tgamma) __CUSPAN_FOUR(floor, ceil, trunc, round) __CUSPAN_FOUR(rint, nearbyint, fmod,
    remainder)
__CUSPAN_FOUR(lrint, llrint, lround, llround) __CUSPAN_FOUR(fabs, fmin, fmax, fdim) __CUSPAN_FOUR(frexp, ldexp, modf, scalbn)
__CUSPAN_FOUR(fma, copysign, nextafter, logb) __CUSPAN_BOTH(nan)

template <class _T> constexpr bool isnormal(_T x) { return __builtin_isnormal(x); }
template <class _T> constexpr _T lerp(_T from, _T to, _T part) { return part == 1 ? to : from + part * (to - from); }
}
