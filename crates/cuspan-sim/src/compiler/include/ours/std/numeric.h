// Sums over a range, and common divisors.
#pragma once
#include <cuda/std/algorithm>

namespace cuda::std {

__CUSPAN_OVER(class _T, class _F = plus<>) _T accumulate(_It at, _It end, _T total, _F add = {}) {
    for (; at != end; ++at) total = add(total, *at);
    return total;
}
__CUSPAN_OVER(class _T = typename iterator_traits<_It>::value_type, class _F = plus<>)
_T reduce(_It at, _It end, _T total = {}, _F add = {}) {
    return std::accumulate(at, end, total, add);
}
__CUSPAN_OVER(class _Other, class _T) _T inner_product(_It at, _It end, _Other other, _T total) {
    while (at != end) total = total + *at++ * *other++;
    return total;
}
__CUSPAN_OVER(class _Out, class _F = plus<>) _Out partial_sum(_It at, _It end, _Out out, _F add = {}) {
    if (at == end) return out;
    auto total = *at;
    for (*out++ = total; ++at != end;) *out++ = total = add(total, *at);
    return out;
}
__CUSPAN_OVER(class _T) void iota(_It at, _It end, _T value) { for (; at != end; ++value) *at++ = value; }
template <class _T, class _U> constexpr common_type_t<_T, _U> gcd(_T a, _U b) {
    common_type_t<_T, _U> x = a < 0 ? -a : a, y = b < 0 ? -b : b;
    while (y) x = std::exchange(y, x % y);
    return x;
}
template <class _T, class _U> constexpr common_type_t<_T, _U> lcm(_T a, _U b) {
    return a && b ? (a < 0 ? -a : a) / std::gcd(a, b) * (b < 0 ? -b : b) : 0;
}

}
