// Operators as objects.
#pragma once
#include <cuda/std/utility>

#define __CUSPAN_OPERATION(name, Result, result)                                                                  \
    template <class _T = void> struct name { constexpr Result operator()(const _T& x, const _T& y) const { return result; } }; \
    template <> struct name<void> {                                                                               \
        template <class _T, class _U> constexpr auto operator()(const _T& x, const _U& y) const { return result; } \
    };
#define __CUSPAN_PREFIX(name, Result, op)                                                                         \
    template <class _T = void> struct name { constexpr Result operator()(const _T& x) const { return op x; } };   \
    template <> struct name<void> { template <class _T> constexpr auto operator()(const _T& x) const { return op x; } };

namespace cuda::std {

__CUSPAN_OPERATION(plus, _T, x + y) __CUSPAN_OPERATION(minus, _T, x - y) __CUSPAN_OPERATION(multiplies, _T, x * y)
__CUSPAN_OPERATION(divides, _T, x / y) __CUSPAN_OPERATION(modulus, _T, x % y)
__CUSPAN_OPERATION(bit_and, _T, x & y) __CUSPAN_OPERATION(bit_or, _T, x | y) __CUSPAN_OPERATION(bit_xor, _T, x ^ y)
__CUSPAN_OPERATION(equal_to, bool, x == y) __CUSPAN_OPERATION(not_equal_to, bool, x != y)
__CUSPAN_OPERATION(less, bool, x < y) __CUSPAN_OPERATION(less_equal, bool, x <= y)
__CUSPAN_OPERATION(greater, bool, x > y) __CUSPAN_OPERATION(greater_equal, bool, x >= y)
__CUSPAN_OPERATION(logical_and, bool, x && y) __CUSPAN_OPERATION(logical_or, bool, x || y)
__CUSPAN_PREFIX(negate, _T, -) __CUSPAN_PREFIX(bit_not, _T, ~) __CUSPAN_PREFIX(logical_not, bool, !)

struct identity { template <class _T> constexpr _T&& operator()(_T&& x) const { return static_cast<_T&&>(x); } };
template <class _F, class... _A> constexpr decltype(auto) invoke(_F&& function, _A&&... arguments) {
    return static_cast<_F&&>(function)(static_cast<_A&&>(arguments)...);
}

template <class _T> struct reference_wrapper {
    _T* __target;
    constexpr reference_wrapper(_T& target) : __target(&target) {}
    constexpr operator _T&() const { return *__target; }
    constexpr _T& get() const { return *__target; }
    template <class... _A> constexpr decltype(auto) operator()(_A&&... arguments) const {
        return get()(static_cast<_A&&>(arguments)...);
    }
};
template <class _T> constexpr reference_wrapper<_T> ref(_T& target) { return target; }
template <class _T> constexpr reference_wrapper<const _T> cref(const _T& target) { return target; }

}

namespace cuda {
template <class _T, class _U> constexpr std::common_type_t<_T, _U> __cuspan_extreme(const _T& x, const _U& y, bool takes_y) {
    // Among floats, a NaN is passed over.
    if constexpr (std::is_floating_point_v<_T>) takes_y |= x != x;
    return takes_y ? y : x;
}
__CUSPAN_OPERATION(minimum, _T, __cuspan_extreme(x, y, y < x))
__CUSPAN_OPERATION(maximum, _T, __cuspan_extreme(x, y, x < y))
}
