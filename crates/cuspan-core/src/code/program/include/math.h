// The compiler has the functions built in. This adds the constants, and the names in `std`.
#ifndef CUSPAN_MATH_H
#define CUSPAN_MATH_H

#ifndef INFINITY
#define INFINITY (1.0f / 0.0f)
#define NAN (-(0.0f / 0.0f))
#endif

#ifndef HUGE_VAL
#define HUGE_VAL ((double)INFINITY)
#define HUGE_VALF INFINITY
#endif

#ifndef M_PI
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#endif

namespace std {
using ::abs; using ::isfinite; using ::isinf; using ::isnan; using ::signbit;
}

#define CUSPAN_BOTH(name) using ::name; using ::name##f;
namespace std {
CUSPAN_BOTH(acos) CUSPAN_BOTH(acosh) CUSPAN_BOTH(asin) CUSPAN_BOTH(asinh) CUSPAN_BOTH(atan)
CUSPAN_BOTH(atan2) CUSPAN_BOTH(atanh) CUSPAN_BOTH(cbrt) CUSPAN_BOTH(ceil) CUSPAN_BOTH(copysign)
CUSPAN_BOTH(cos) CUSPAN_BOTH(cosh) CUSPAN_BOTH(erf) CUSPAN_BOTH(erfc) CUSPAN_BOTH(exp)
CUSPAN_BOTH(exp2) CUSPAN_BOTH(expm1) CUSPAN_BOTH(fabs) CUSPAN_BOTH(fdim) CUSPAN_BOTH(floor)
CUSPAN_BOTH(fma) CUSPAN_BOTH(fmax) CUSPAN_BOTH(fmin) CUSPAN_BOTH(fmod) CUSPAN_BOTH(frexp)
CUSPAN_BOTH(hypot) CUSPAN_BOTH(ldexp) CUSPAN_BOTH(lgamma) CUSPAN_BOTH(llrint)
CUSPAN_BOTH(llround) CUSPAN_BOTH(log) CUSPAN_BOTH(log10) CUSPAN_BOTH(log1p) CUSPAN_BOTH(log2)
CUSPAN_BOTH(logb) CUSPAN_BOTH(lrint) CUSPAN_BOTH(lround) CUSPAN_BOTH(modf) CUSPAN_BOTH(nearbyint)
CUSPAN_BOTH(nextafter) CUSPAN_BOTH(pow) CUSPAN_BOTH(remainder) CUSPAN_BOTH(rint)
CUSPAN_BOTH(round) CUSPAN_BOTH(scalbn) CUSPAN_BOTH(sin) CUSPAN_BOTH(sinh) CUSPAN_BOTH(sqrt)
CUSPAN_BOTH(tan) CUSPAN_BOTH(tanh) CUSPAN_BOTH(tgamma) CUSPAN_BOTH(trunc)
}
#undef CUSPAN_BOTH

#endif
