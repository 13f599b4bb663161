// A value or none, for types that can be copied as bytes.
#pragma once
#include <cuda/std/utility>

namespace cuda::std {

struct nullopt_t { constexpr explicit nullopt_t(int) {} };
static constexpr nullopt_t nullopt{0};

template <class _T> class optional {
    static_assert(is_trivially_copyable_v<_T>, "the simulator's optional holds only trivially copyable types");
    union { char __none; _T __value; };
    bool __full;

public:
    typedef _T value_type;
    constexpr optional(nullopt_t = nullopt) : __none(), __full(false) {}
    template <class _U = _T, class = enable_if_t<is_convertible_v<_U, _T>>>
    constexpr optional(_U&& value) : __value(value), __full(true) {}
    constexpr bool has_value() const { return __full; }
    constexpr explicit operator bool() const { return __full; }
    constexpr _T& value() { return assert(__full), __value; }
    constexpr const _T& value() const { return assert(__full), __value; }
    constexpr _T& operator*() { return value(); }
    constexpr const _T& operator*() const { return value(); }
    constexpr _T* operator->() { return &value(); }
    constexpr const _T* operator->() const { return &value(); }
    constexpr _T value_or(_T other) const { return __full ? __value : other; }
    constexpr void reset() { __full = false; }
    template <class... _A> constexpr _T& emplace(_A&&... parts) { return *(*this = _T(static_cast<_A&&>(parts)...)); }
    friend constexpr bool operator==(const optional& a, const optional& b) { return a && b ? *a == *b : !a == !b; }
    friend constexpr bool operator<(const optional& a, const optional& b) { return b && (!a || *a < *b); }
    __CUSPAN_ORDER(optional)
};
template <class _T> optional(_T) -> optional<_T>;
template <class _T> constexpr optional<_T> make_optional(_T value) { return value; }

}
