// The rarer maths functions. Those that libm lacks are worked out in double.

__CUSPAN_LIBM_1(j0) __CUSPAN_LIBM_1(j1) __CUSPAN_LIBM_1(y0) __CUSPAN_LIBM_1(y1)
extern "C" {
double jn(int, double), yn(int, double), scalbln(double, long);
float jnf(int, float), ynf(int, float), scalblnf(float, long);
int ilogb(double), ilogbf(float);
}
inline int ilogb(float x) { return ilogbf(x); }

// Far out, `exp` overflows, and the asymptotic series is exact to a double.
inline double __cuspan_erfcx(double x) {
    if (!(x >= 25)) return x < -27 ? __builtin_inf() : exp(x * x) * (1 + fma(x, x, -__dmul_rn(x, x))) * erfc(x);
    double sum = 1;
    for (int odd = 15; odd > 0; odd -= 2) sum = 1 - odd * sum / (2 * x * x);
    return sum / x * 0.5641895835477563;
}
// Newton's method on the logarithm, which is concave, so it closes in from above.
inline double __cuspan_erfcinv(double y) {
    if (y > 1) return -__cuspan_erfcinv(2 - y);
    if (!(y > 0)) return y == 0 ? __builtin_inf() : __builtin_nan("");
    double x = sqrt(-log(y));
    for (int step = 0; step < 10; step++) x += (log(__cuspan_erfcx(x)) - x * x - log(y)) * __cuspan_erfcx(x) * 0.886226925452758;
    return x;
}
inline double __cuspan_erfinv(double y) {
    if (!(fabs(y) < 0.5)) return copysign(__cuspan_erfcinv(1 - fabs(y)), y);
    double x = y;
    for (int step = 0; step < 6; step++) x -= (erf(x) - y) * exp(x * x) * 0.886226925452758;
    return copysign(x, y);
}
inline double __cuspan_bessel_i(int order, double x) {
    double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; k < 1000 && fabs(term) > 1e-17 * fabs(sum); k++) sum += term *= x * x / (4.0 * k * (k + order));
    return isnan(x) ? x : sum;
}
__CUSPAN_FORMULA(erfcx, __cuspan_erfcx(x))
__CUSPAN_FORMULA(erfinv, __cuspan_erfinv(x))
__CUSPAN_FORMULA(erfcinv, fabs(1 - x) < 0.5 ? erfinv(1 - x) : __cuspan_erfcinv(x))
__CUSPAN_FORMULA(normcdfinv, -1.4142135623730951 * erfcinv(2 * x))
__CUSPAN_FORMULA(cyl_bessel_i0, __cuspan_bessel_i(0, x))
__CUSPAN_FORMULA(cyl_bessel_i1, __cuspan_bessel_i(1, x))

extern "C" double __cuspan_remquo(double, double, int*) asm("remquo");
#define __CUSPAN_LENGTHS(T, f)                                                                    \
    inline T rhypot##f(T x, T y) { return 1 / hypot((double)x, y); }                              \
    inline T norm3d##f(T x, T y, T z) { return hypot(hypot((double)x, y), z); }                   \
    inline T norm4d##f(T x, T y, T z, T w) { return hypot(hypot((double)x, y), hypot((double)z, w)); } \
    inline T rnorm3d##f(T x, T y, T z) { return 1 / norm3d(x, y, z); }                            \
    inline T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d(x, y, z, w); }                    \
    inline T norm##f(int count, const T* all) {                                                   \
        double length = 0;                                                                        \
        for (int at = 0; at < count; at++) length = hypot(length, all[at]);                       \
        return length;                                                                            \
    }                                                                                             \
    inline T rnorm##f(int count, const T* all) { return 1 / norm##f(count, all); }                \
    inline T remquo##f(T x, T y, int* quotient) { int own = 0; T rest = __cuspan_remquo(x, y, &own); return *quotient = own, rest; }
__CUSPAN_LENGTHS(double, ) __CUSPAN_LENGTHS(float, f)
