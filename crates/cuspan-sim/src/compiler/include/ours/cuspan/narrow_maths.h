// Arithmetic, comparisons and functions for the type that `narrow.h` is defining. A program can turn the operators and
// conversions off, so nothing here uses them.

// Each defines a function of `x`, `y` and `z` as doubles, and its form for pairs.
#define __CUSPAN_OF_1(name, pair, result)                                                            \
    inline _One name(_One a) { double x = a.__value(); return __CUSPAN_ROUND(result, _rn); }         \
    inline _Two pair(_Two a) { return {name(a.x), name(a.y)}; }
#define __CUSPAN_OF_2(name, pair, result)                                                                     \
    inline _One name(_One a, _One b) { double x = a.__value(), y = b.__value(); return __CUSPAN_ROUND(result, _rn); } \
    inline _Two pair(_Two a, _Two b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define __CUSPAN_OF_3(name, pair, result)                                                            \
    inline _One name(_One a, _One b, _One c) {                                                       \
        double x = __cuspan_sticky_sum((double)a.__value() * b.__value(), c.__value());              \
        return __CUSPAN_ROUND(result, _rn);                                                          \
    }                                                                                                \
    inline _Two pair(_Two a, _Two b, _Two c) { return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)}; }

#define __CUSPAN_ARITHMETIC(name, op)                                                                \
    __CUSPAN_OF_2(name, name##2, x op y) __CUSPAN_OF_2(name##_rn, name##2_rn, x op y)                \
    __CUSPAN_OF_2(name##_sat, name##2_sat, min(max(x op y, 0.0), 1.0))
__CUSPAN_ARITHMETIC(__hadd, +) __CUSPAN_ARITHMETIC(__hsub, -) __CUSPAN_ARITHMETIC(__hmul, *)
__CUSPAN_OF_2(__hdiv, __h2div, x / y)
__CUSPAN_OF_2(__hmin, __hmin2, min(x, y))
__CUSPAN_OF_2(__hmax, __hmax2, max(x, y))
__CUSPAN_OF_2(__hmin_nan, __hmin2_nan, isnan(x) || isnan(y) ? x + y : min(x, y))
__CUSPAN_OF_2(__hmax_nan, __hmax2_nan, isnan(x) || isnan(y) ? x + y : max(x, y))
__CUSPAN_OF_3(__hfma, __hfma2, x)
__CUSPAN_OF_3(__hfma_sat, __hfma2_sat, min(max(x, 0.0), 1.0))
__CUSPAN_OF_3(__hfma_relu, __hfma2_relu, x <= 0 ? 0 : x)
__CUSPAN_OF_1(__hneg, __hneg2, -x)
__CUSPAN_OF_1(__habs, __habs2, fabs(x))
__CUSPAN_OF_1(hrcp, h2rcp, 1 / x)
__CUSPAN_OF_1(htanh_approx, h2tanh_approx, tanh(x))
#define __CUSPAN_FUNCTION(name) __CUSPAN_OF_1(h##name, h2##name, name(x))
__CUSPAN_FUNCTION(sqrt) __CUSPAN_FUNCTION(rsqrt) __CUSPAN_FUNCTION(sin) __CUSPAN_FUNCTION(cos) __CUSPAN_FUNCTION(tanh)
__CUSPAN_FUNCTION(exp) __CUSPAN_FUNCTION(exp2) __CUSPAN_FUNCTION(exp10)
__CUSPAN_FUNCTION(log) __CUSPAN_FUNCTION(log2) __CUSPAN_FUNCTION(log10)
__CUSPAN_FUNCTION(floor) __CUSPAN_FUNCTION(ceil) __CUSPAN_FUNCTION(rint) __CUSPAN_FUNCTION(trunc)

inline _Two __hcmadd(_Two a, _Two b, _Two c) {
    return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

// Pairs are compared into ones and zeros, into a mask, or into whether both hold.
#define __CUSPAN_COMPARISON(name, holds)                                                             \
    inline bool __h##name(_One a, _One b) { float x = a.__value(), y = b.__value(); return holds; }  \
    inline _Two __h##name##2(_Two a, _Two b) {                                                       \
        return __CUSPAN_NAMED(__floats2, 2_rn)(__h##name(a.x, b.x), __h##name(a.y, b.y));            \
    }                                                                                                \
    inline unsigned __h##name##2_mask(_Two a, _Two b) {                                              \
        return __h##name(a.x, b.x) * 0xFFFFu | __h##name(a.y, b.y) * 0xFFFF0000u;                    \
    }                                                                                                \
    inline bool __hb##name##2(_Two a, _Two b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define __CUSPAN_COMPARISONS(name, op)                                                               \
    __CUSPAN_COMPARISON(name, !__builtin_isunordered(x, y) && x op y)                                \
    __CUSPAN_COMPARISON(name##u, __builtin_isunordered(x, y) || x op y)
__CUSPAN_COMPARISONS(eq, ==) __CUSPAN_COMPARISONS(ne, !=) __CUSPAN_COMPARISONS(lt, <)
__CUSPAN_COMPARISONS(le, <=) __CUSPAN_COMPARISONS(gt, >) __CUSPAN_COMPARISONS(ge, >=)

inline bool __hisnan(_One x) { return isnan(x.__value()); }
inline _Two __hisnan2(_Two a) { return __hneu2(a, a); }
inline int __hisinf(_One x) { return !isinf(x.__value()) ? 0 : x.__x & 0x8000 ? -1 : 1; }

#define __CUSPAN_OPERATOR(T, op, name)                                              \
    inline T operator op(const T& x, const T& y) { return name(x, y); }             \
    inline T& operator op##=(T& x, const T& y) { return x = name(x, y); }
#define __CUSPAN_STEP(T, op, name, one)                                             \
    inline T& operator op(T& x) { return x = name(x, one); }                        \
    inline T operator op(T& x, int) { T old = x; return op x, old; }
#define __CUSPAN_RELATION(T, op, name) inline bool operator op(const T& x, const T& y) { return name(x, y); }
#define __CUSPAN_OPERATORS(T, two, both, divide, one)                                                            \
    __CUSPAN_OPERATOR(T, +, __hadd##two) __CUSPAN_OPERATOR(T, -, __hsub##two)                                    \
    __CUSPAN_OPERATOR(T, *, __hmul##two) __CUSPAN_OPERATOR(T, /, divide)                                         \
    __CUSPAN_STEP(T, ++, __hadd##two, one) __CUSPAN_STEP(T, --, __hsub##two, one)                                \
    inline T operator+(const T& x) { return x; }                                                                 \
    inline T operator-(const T& x) { return __hneg##two(x); }                                                    \
    __CUSPAN_RELATION(T, ==, both##eq##two) __CUSPAN_RELATION(T, !=, both##neu##two)                             \
    __CUSPAN_RELATION(T, <, both##lt##two) __CUSPAN_RELATION(T, <=, both##le##two)                               \
    __CUSPAN_RELATION(T, >, both##gt##two) __CUSPAN_RELATION(T, >=, both##ge##two)
#ifndef __CUSPAN_NO_OPERATORS
__CUSPAN_OPERATORS(_One, , __h, __hdiv, __CUSPAN_ROUND(1, _rn))
#endif
#ifndef __CUSPAN_NO_PAIR_OPERATORS
__CUSPAN_OPERATORS(_Two, 2, __hb, __h2div, __CUSPAN_NAMED(__float2, 2_rn)(1))
#endif

// As templates, these give way to the stand-ins that programs define for older GPUs.
template <class = void> inline _One atomicAdd(_One* address, _One value) {
    return __cuspan_update(address, value, [](_One old, _One more) { return __hadd(old, more); });
}
template <class = void> inline _Two atomicAdd(_Two* address, _Two value) {
    return __cuspan_update(address, value, [](_Two old, _Two more) { return __hadd2(old, more); });
}
