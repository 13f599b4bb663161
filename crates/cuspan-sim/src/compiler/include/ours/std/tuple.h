// Tuples.
#pragma once
#include <cuda/std/utility>

namespace cuda::std {

template <size_t _I, class _T> struct __cuspan_leaf { _T value; };
template <size_t _I, class _T> constexpr _T& __cuspan_pick(const __cuspan_leaf<_I, _T>& leaf) {
    return const_cast<__cuspan_leaf<_I, _T>&>(leaf).value;
}
template <size_t _I, class _T> type_identity<_T> __cuspan_type_at(const __cuspan_leaf<_I, _T>*);

template <class _Indices, class... _A> struct __cuspan_leaves;
template <size_t... _I, class... _A> struct __cuspan_leaves<index_sequence<_I...>, _A...> : __cuspan_leaf<_I, _A>... {
    constexpr __cuspan_leaves() : __cuspan_leaf<_I, _A>()... {}
    template <class... _B>
    constexpr __cuspan_leaves(true_type, _B&&... values)
        : __cuspan_leaf<_I, _A>{static_cast<_A>(static_cast<_B&&>(values))}... {}
    template <class _Other>
    constexpr __cuspan_leaves(false_type, const _Other& other)
        : __cuspan_leaves(true_type(), other.template __element<_I>()...) {}

    template <size_t _At> constexpr auto& __element() const { return std::__cuspan_pick<_At>(*this); }
    template <class _Other> constexpr void __assign(const _Other& other) {
        ((__element<_I>() = other.template __element<_I>()), ...);
    }
    template <class _Other> constexpr bool __equals(const _Other& other) const {
        return ((__element<_I>() == other.template __element<_I>()) && ...);
    }
    constexpr bool __precedes(const __cuspan_leaves& other) const {
        bool less = false;
        (void)(((less = __element<_I>() < other.__element<_I>()) || other.__element<_I>() < __element<_I>()) || ...);
        return less;
    }
};

template <class... _A> class tuple : public __cuspan_leaves<index_sequence_for<_A...>, _A...> {
    typedef __cuspan_leaves<index_sequence_for<_A...>, _A...> leaves;

public:
    constexpr tuple() {}
    tuple(const tuple&) = default;
    template <class... _B, enable_if_t<(is_constructible_v<_A, _B> && ...), int> = 0>
    constexpr tuple(_B&&... values) : leaves(true_type(), static_cast<_B&&>(values)...) {}
    template <class... _B, enable_if_t<sizeof...(_B) == sizeof...(_A), int> = 0>
    constexpr tuple(const tuple<_B...>& other) : leaves(false_type(), other) {}
    template <class _T, class _U> constexpr tuple(const pair<_T, _U>& other) : leaves(false_type(), other) {}
    constexpr tuple& operator=(const tuple& other) { return this->__assign(other), *this; }
    template <class... _B> constexpr tuple& operator=(const tuple<_B...>& other) { return this->__assign(other), *this; }
    template <class _T, class _U> constexpr tuple& operator=(const pair<_T, _U>& other) {
        return this->__assign(other), *this;
    }
    template <class... _B> constexpr bool operator==(const tuple<_B...>& other) const { return this->__equals(other); }
    friend constexpr bool operator<(const tuple& a, const tuple& b) { return a.__precedes(b); }
    __CUSPAN_ORDER(tuple)
};
template <class... _A> tuple(_A...) -> tuple<_A...>;
template <class... _A> struct tuple_size<tuple<_A...>> : integral_constant<size_t, sizeof...(_A)> {};
template <size_t _I, class... _A>
struct tuple_element<_I, tuple<_A...>> : decltype(std::__cuspan_type_at<_I>((tuple<_A...>*)nullptr)) {};

template <class _T, size_t _I> constexpr _T& get(__cuspan_leaf<_I, _T>& leaf) { return leaf.value; }
template <class _T, size_t _I> constexpr const _T& get(const __cuspan_leaf<_I, _T>& leaf) { return leaf.value; }
template <class... _A> constexpr tuple<_A...> make_tuple(_A... values) { return {static_cast<_A&&>(values)...}; }
template <class... _A> constexpr tuple<_A&...> tie(_A&... places) { return {places...}; }
template <class... _A> constexpr tuple<_A&&...> forward_as_tuple(_A&&... values) { return {static_cast<_A&&>(values)...}; }

struct __cuspan_ignore { template <class _T> constexpr void operator=(const _T&) const {} };
static constexpr __cuspan_ignore ignore{};

template <class _F, class _T, size_t... _I>
constexpr decltype(auto) __cuspan_apply(_F& function, _T&& all, index_sequence<_I...>) {
    return function(std::get<_I>(static_cast<_T&&>(all))...);
}
template <class _F, class _T> constexpr decltype(auto) apply(_F&& function, _T&& all) {
    return std::__cuspan_apply(function, static_cast<_T&&>(all),
        make_index_sequence<tuple_size_v<remove_reference_t<_T>>>());
}

template <class _T, class _U, size_t... _I, size_t... _J>
constexpr auto __cuspan_join(const _T& a, const _U& b, index_sequence<_I...>, index_sequence<_J...>) {
    return tuple<tuple_element_t<_I, _T>..., tuple_element_t<_J, _U>...>(std::get<_I>(a)..., std::get<_J>(b)...);
}
template <class _T, class... _A> constexpr auto tuple_cat(const _T& first, const _A&... others) {
    auto rest = [&] {
        if constexpr (sizeof...(_A) == 0) return tuple<>();
        else return tuple_cat(others...);
    }();
    return std::__cuspan_join(first, rest, make_index_sequence<tuple_size_v<_T>>(),
        make_index_sequence<tuple_size_v<decltype(rest)>>());
}

}

__CUSPAN_BINDS((tuple<_A...>), class... _A)
