// Arrays of a fixed size.
#pragma once
#include <cuda/std/algorithm>

// The members that follow from `data` and `size`.
#define __CUSPAN_ELEMENTS(Element, qualifier)                                         \
    constexpr Element* begin() qualifier { return data(); }                           \
    constexpr Element* end() qualifier { return data() + size(); }                    \
    constexpr Element& front() qualifier { return (*this)[0]; }                       \
    constexpr Element& back() qualifier { return (*this)[size() - 1]; }               \
    constexpr Element& at(size_t index) qualifier { return (*this)[index]; }          \
    constexpr Element& operator[](size_t index) qualifier { return std::__cuspan_check_index(index, size()), data()[index]; }
#define __CUSPAN_ELEMENT_TYPES                                                        \
    typedef remove_cv_t<_T> value_type;                                               \
    typedef size_t size_type;                                                         \
    typedef _T &reference, *pointer, *iterator;                                       \
    typedef const _T &const_reference, *const_pointer, *const_iterator;

namespace cuda::std {

constexpr void __cuspan_check_index(size_t index, size_t size) {
    if (index >= size) __cuspan_fail(__cuspan_index, "indexes outside an array or a span", __FILE__, __LINE__);
}

template <class _T, size_t _N> struct array {
    __CUSPAN_ELEMENT_TYPES
    _T __elements[_N ? _N : 1];

    constexpr _T* data() { return __elements; }
    constexpr const _T* data() const { return __elements; }
    constexpr size_t size() const { return _N; }
    constexpr size_t max_size() const { return _N; }
    constexpr bool empty() const { return _N == 0; }
    __CUSPAN_ELEMENTS(_T, ) __CUSPAN_ELEMENTS(const _T, const)
    constexpr const _T* cbegin() const { return begin(); }
    constexpr const _T* cend() const { return end(); }
    constexpr void fill(const _T& value) { std::fill(begin(), end(), value); }
    constexpr void swap(array& other) { std::swap(__elements, other.__elements); }
    friend constexpr bool operator==(const array& a, const array& b) { return std::equal(a.begin(), a.end(), b.begin()); }
    friend constexpr bool operator<(const array& a, const array& b) {
        return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end());
    }
    __CUSPAN_ORDER(array)

    template <size_t _I> constexpr _T& __element() const { return const_cast<_T&>(__elements[_I]); }
};
template <class _T, class... _A> array(_T, _A...) -> array<_T, 1 + sizeof...(_A)>;
template <class _T, size_t _N> struct tuple_size<array<_T, _N>> : integral_constant<size_t, _N> {};
template <size_t _I, class _T, size_t _N> struct tuple_element<_I, array<_T, _N>> : enable_if<(_I < _N), _T> {};

}

__CUSPAN_BINDS((array<_T, _N>), class _T, size_t _N)
