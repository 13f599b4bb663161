// The ends of a range, and steps within one.
#pragma once
#include <cuda/std/utility>

namespace cuda::std {

template <class _T> constexpr auto begin(_T& all) -> decltype(all.begin()) { return all.begin(); }
template <class _T> constexpr auto end(_T& all) -> decltype(all.end()) { return all.end(); }
template <class _T> constexpr auto size(const _T& all) -> decltype(all.size()) { return all.size(); }
template <class _T> constexpr auto data(_T& all) -> decltype(all.data()) { return all.data(); }
template <class _T, size_t _N> constexpr _T* begin(_T (&all)[_N]) { return all; }
template <class _T, size_t _N> constexpr _T* end(_T (&all)[_N]) { return all + _N; }
template <class _T, size_t _N> constexpr size_t size(const _T (&)[_N]) { return _N; }
template <class _T, size_t _N> constexpr _T* data(_T (&all)[_N]) { return all; }

template <class _It> constexpr ptrdiff_t distance(_It first, _It last) { return last - first; }
template <class _It> constexpr _It next(_It at, ptrdiff_t by = 1) { return at + by; }
template <class _It> constexpr _It prev(_It at, ptrdiff_t by = 1) { return at - by; }
template <class _It> constexpr void advance(_It& at, ptrdiff_t by) { at += by; }

template <class _It> struct iterator_traits {
    typedef decltype(*declval<_It>()) reference;
    typedef remove_cvref_t<reference> value_type;
    typedef add_pointer_t<reference> pointer;
    typedef ptrdiff_t difference_type;
};

}
