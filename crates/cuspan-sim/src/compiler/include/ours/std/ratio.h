// Fractions as types.
#pragma once
#include <cuda/std/numeric>

namespace cuda::std {

template <intmax_t _Num, intmax_t _Den = 1> struct ratio {
    static constexpr intmax_t num = (_Den < 0 ? -_Num : _Num) / std::gcd(_Num, _Den),
        den = (_Den < 0 ? -_Den : _Den) / std::gcd(_Num, _Den);
    typedef ratio<num, den> type;
};
template <class _A, class _B>
using ratio_add = typename ratio<_A::num * _B::den + _B::num * _A::den, _A::den * _B::den>::type;
template <class _A, class _B> using ratio_subtract = ratio_add<_A, ratio<-_B::num, _B::den>>;
template <class _A, class _B> using ratio_multiply = typename ratio<_A::num * _B::num, _A::den * _B::den>::type;
template <class _A, class _B> using ratio_divide = ratio_multiply<_A, ratio<_B::den, _B::num>>;
typedef ratio<1, 1000000000> nano;
typedef ratio<1, 1000000> micro;
typedef ratio<1, 1000> milli;
typedef ratio<1000> kilo;
typedef ratio<1000000> mega;
typedef ratio<1000000000> giga;

}
