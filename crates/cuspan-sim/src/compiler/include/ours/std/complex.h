// Complex numbers, by the textbook's formulas: infinities and NaN get no special care.
#pragma once
#include <cuda/std/cmath>

namespace cuda::std {

template <class _T> class __align__(2 * sizeof(_T)) complex {
    _T __re, __im;

public:
    typedef _T value_type;
    constexpr complex(_T re = _T(), _T im = _T()) : __re(re), __im(im) {}
    template <class _U> constexpr complex(const complex<_U>& z) : __re(z.real()), __im(z.imag()) {}
    constexpr _T real() const { return __re; }
    constexpr _T imag() const { return __im; }
    constexpr void real(_T re) { __re = re; }
    constexpr void imag(_T im) { __im = im; }

    constexpr complex operator+() const { return *this; }
    constexpr complex operator-() const { return {-__re, -__im}; }
    friend constexpr complex operator+(complex a, complex b) { return {a.__re + b.__re, a.__im + b.__im}; }
    friend constexpr complex operator-(complex a, complex b) { return {a.__re - b.__re, a.__im - b.__im}; }
    friend constexpr complex operator*(complex a, complex b) {
        return {a.__re * b.__re - a.__im * b.__im, a.__re * b.__im + a.__im * b.__re};
    }
    friend constexpr complex operator*(complex a, _T by) { return {a.__re * by, a.__im * by}; }
    friend constexpr complex operator*(_T by, complex a) { return a * by; }
    friend constexpr complex operator/(complex a, _T by) { return {a.__re / by, a.__im / by}; }
    // Dividing through by the larger part keeps the squares from overflowing.
    friend constexpr complex operator/(complex a, complex b) {
        if (fabs(b.__re) < fabs(b.__im)) a = {a.__im, -a.__re}, b = {b.__im, -b.__re};
        _T slope = b.__im / b.__re;
        return a * complex(1, -slope) / (b.__re + b.__im * slope);
    }
    friend constexpr bool operator==(complex a, complex b) { return a.__re == b.__re && a.__im == b.__im; }
    friend constexpr bool operator!=(complex a, complex b) { return !(a == b); }
#define __CUSPAN_IN_PLACE(op) template <class _U> constexpr complex& operator op##=(const _U& other) { return *this = *this op other; }
    __CUSPAN_IN_PLACE(+) __CUSPAN_IN_PLACE(-) __CUSPAN_IN_PLACE(*) __CUSPAN_IN_PLACE(/)
};

#define __CUSPAN_OF_COMPLEX(Result, name, ...)                             \
    template <class _T> constexpr Result name(const complex<_T>& z) {      \
        [[maybe_unused]] _T x = z.real(), y = z.imag();                    \
        return __VA_ARGS__;                                                \
    }
template <class _T> complex<_T> polar(const _T& size, const _T& angle = _T()) {
    return {size * cos(angle), size * sin(angle)};
}
__CUSPAN_OF_COMPLEX(_T, real, x)
__CUSPAN_OF_COMPLEX(_T, imag, y)
__CUSPAN_OF_COMPLEX(_T, abs, hypot(x, y))
__CUSPAN_OF_COMPLEX(_T, arg, atan2(y, x))
__CUSPAN_OF_COMPLEX(_T, norm, x * x + y * y)
__CUSPAN_OF_COMPLEX(complex<_T>, conj, {x, -y})
__CUSPAN_OF_COMPLEX(complex<_T>, exp, polar(exp(x), y))
__CUSPAN_OF_COMPLEX(complex<_T>, log, {log(abs(z)), arg(z)})
__CUSPAN_OF_COMPLEX(complex<_T>, log10, log(z) / log(_T(10)))
__CUSPAN_OF_COMPLEX(complex<_T>, sqrt, polar(sqrt(abs(z)), arg(z) / 2))
__CUSPAN_OF_COMPLEX(complex<_T>, sin, {sin(x) * cosh(y), cos(x) * sinh(y)})
__CUSPAN_OF_COMPLEX(complex<_T>, cos, {cos(x) * cosh(y), -sin(x) * sinh(y)})
__CUSPAN_OF_COMPLEX(complex<_T>, tan, sin(z) / cos(z))
__CUSPAN_OF_COMPLEX(complex<_T>, sinh, {sinh(x) * cos(y), cosh(x) * sin(y)})
__CUSPAN_OF_COMPLEX(complex<_T>, cosh, {cosh(x) * cos(y), sinh(x) * sin(y)})
__CUSPAN_OF_COMPLEX(complex<_T>, tanh, fabs(x) > 20 ? complex<_T>(copysign(_T(1), x)) : sinh(z) / cosh(z))
template <class _T> complex<_T> pow(const complex<_T>& z, const type_identity_t<complex<_T>>& power) {
    return z == _T(0) ? complex<_T>(power == _T(0)) : exp(power * log(z));
}

}
