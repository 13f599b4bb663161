// Moving and swapping, sequences of indices, and pairs.
#pragma once
#include <cuda/std/type_traits>

namespace cuda::std {

using ::std::initializer_list;
#ifdef __CUSPAN_NO_MOVE
template <class _T>
constexpr remove_reference_t<_T>&& move(_T&& x) noexcept { return static_cast<remove_reference_t<_T>&&>(x); }
template <class _T, class _U> constexpr _T&& forward(_U&& x) noexcept { return static_cast<_T&&>(x); }
#else
using ::std::forward, ::std::move;
#endif

template <class _T> constexpr const _T& as_const(_T& x) noexcept { return x; }
template <class _T> constexpr _T* addressof(_T& x) noexcept { return __builtin_addressof(x); }
template <class _T> constexpr underlying_type_t<_T> to_underlying(_T x) noexcept { return underlying_type_t<_T>(x); }
[[noreturn]] inline void unreachable() { __builtin_unreachable(); }
template <class _T, class _U = _T> constexpr _T exchange(_T& place, _U&& value) {
    _T old = static_cast<_T&&>(place);
    place = static_cast<_U&&>(value);
    return old;
}
template <class _T> constexpr void swap(_T& a, _T& b) { b = std::exchange(a, static_cast<_T&&>(b)); }
template <class _T, size_t _N> constexpr void swap(_T (&a)[_N], _T (&b)[_N]) {
    for (size_t at = 0; at < _N; at++) swap(a[at], b[at]);
}

template <class _T, _T... _I> struct integer_sequence {
    typedef _T value_type;
    static constexpr size_t size() noexcept { return sizeof...(_I); }
};
template <class _T, _T _N> using make_integer_sequence = integer_sequence<_T, __integer_pack(_N)...>;
template <size_t... _I> using index_sequence = integer_sequence<size_t, _I...>;
template <size_t _N> using make_index_sequence = make_integer_sequence<size_t, _N>;
template <class... _A> using index_sequence_for = make_index_sequence<sizeof...(_A)>;

template <class _T> struct tuple_size;
template <size_t _I, class _T> struct tuple_element;
template <class _T> struct tuple_size<const _T> : tuple_size<_T> {};
template <size_t _I, class _T> struct tuple_element<_I, const _T> : add_const<typename tuple_element<_I, _T>::type> {};
template <class _T> constexpr size_t tuple_size_v = tuple_size<_T>::value;
template <size_t _I, class _T> using tuple_element_t = typename tuple_element<_I, _T>::type;

// The comparisons that follow from `==` and `<`, inside a class.
#define __CUSPAN_ORDER(Self)                                                             \
    friend constexpr bool operator!=(const Self& a, const Self& b) { return !(a == b); } \
    friend constexpr bool operator>(const Self& a, const Self& b) { return b < a; }      \
    friend constexpr bool operator<=(const Self& a, const Self& b) { return !(b < a); }  \
    friend constexpr bool operator>=(const Self& a, const Self& b) { return !(a < b); }

template <class _T, class _U> struct pair {
    typedef _T first_type;
    typedef _U second_type;
    _T first;
    _U second;
    constexpr pair() : first(), second() {}
    template <class _A = _T, class _B = _U>
    constexpr pair(_A&& a, _B&& b) : first(static_cast<_A&&>(a)), second(static_cast<_B&&>(b)) {}
    template <class _A, class _B> constexpr pair(const pair<_A, _B>& other) : first(other.first), second(other.second) {}
    constexpr void swap(pair& other) { std::swap(*this, other); }
    friend constexpr bool operator==(const pair& a, const pair& b) { return a.first == b.first && a.second == b.second; }
    friend constexpr bool operator<(const pair& a, const pair& b) {
        return a.first < b.first || (!(b.first < a.first) && a.second < b.second);
    }
    __CUSPAN_ORDER(pair)

    template <size_t _I> constexpr auto& __element() const {
        if constexpr (_I == 0) return const_cast<pair*>(this)->first;
        else return const_cast<pair*>(this)->second;
    }
};
template <class _T, class _U> pair(_T, _U) -> pair<_T, _U>;
template <class _T, class _U> constexpr pair<_T, _U> make_pair(_T a, _U b) {
    return {static_cast<_T&&>(a), static_cast<_U&&>(b)};
}
template <class _T, class _U> struct tuple_size<pair<_T, _U>> : integral_constant<size_t, 2> {};
template <size_t _I, class _T, class _U> struct tuple_element<_I, pair<_T, _U>> : conditional<_I == 0, _T, _U> {};

// For pairs, tuples and arrays. The element is as constant as the whole, and moves if that does.
template <size_t _I, class _T, class = decltype(declval<_T>().template __element<_I>())>
constexpr decltype(auto) get(_T&& whole) {
    typedef tuple_element_t<_I, remove_reference_t<_T>> element;
    return static_cast<conditional_t<is_lvalue_reference_v<_T>, element&, element&&>>(whole.template __element<_I>());
}

}

// Structured bindings look in `std`.
namespace std {
template <class _T> struct tuple_size;
template <size_t _I, class _T> struct tuple_element;
template <class _T> struct tuple_size<const _T> : tuple_size<_T> {};
template <size_t _I, class _T>
struct tuple_element<_I, const _T> { typedef const typename tuple_element<_I, _T>::type type; };
}
#define __CUSPAN_OURS(...) ::cuda::std::__VA_ARGS__
#define __CUSPAN_BINDS(Whole, ...)                                                                                       \
    template <__VA_ARGS__> struct std::tuple_size<__CUSPAN_OURS Whole> : cuda::std::tuple_size<__CUSPAN_OURS Whole> {};  \
    template <size_t _I, __VA_ARGS__>                                                                                    \
    struct std::tuple_element<_I, __CUSPAN_OURS Whole> : cuda::std::tuple_element<_I, __CUSPAN_OURS Whole> {};
__CUSPAN_BINDS((pair<_T, _U>), class _T, class _U)
