// Views of arrays.
#pragma once
#include <cuda/std/array>

namespace cuda::std {

constexpr size_t dynamic_extent = -1;

// A span is a kernel's argument at times, so one of a fixed extent is only its pointer, as on a GPU.
template <size_t _N> struct __cuspan_extent {
    constexpr __cuspan_extent(size_t) {}
    constexpr size_t size() const { return _N; }
};
template <> struct __cuspan_extent<dynamic_extent> {
    size_t __size;
    constexpr __cuspan_extent(size_t size) : __size(size) {}
    constexpr size_t size() const { return __size; }
};

template <class _T, size_t _N = dynamic_extent> class span {
    _T* __first;
    [[no_unique_address]] __cuspan_extent<_N> __extent;

public:
    __CUSPAN_ELEMENT_TYPES
    typedef _T element_type;
    static constexpr size_t extent = _N;

    constexpr span() : __first(nullptr), __extent(0) {}
    template <class _End> constexpr span(_T* first, _End end) : __first(first), __extent(0) {
        if constexpr (is_pointer_v<_End>) __extent = end - first;
        else __extent = end;
    }
    template <class _All, class = decltype(std::data(declval<_All&>()))>
    constexpr span(_All&& all) : span(std::data(all), std::size(all)) {}

    constexpr _T* data() const { return __first; }
    constexpr size_t size() const { return __extent.size(); }
    constexpr size_t size_bytes() const { return size() * sizeof(_T); }
    constexpr bool empty() const { return size() == 0; }
    __CUSPAN_ELEMENTS(_T, const)
    constexpr span<_T> first(size_t count) const { return {data(), count}; }
    constexpr span<_T> last(size_t count) const { return {end() - count, count}; }
    constexpr span<_T> subspan(size_t start, size_t count = dynamic_extent) const {
        return {data() + start, count == dynamic_extent ? size() - start : count};
    }
};
template <class _T, class _End> span(_T*, _End) -> span<_T>;
template <class _T, size_t _N> span(_T (&)[_N]) -> span<_T, _N>;
template <class _T, size_t _N> span(array<_T, _N>&) -> span<_T, _N>;
template <class _T, size_t _N> span(const array<_T, _N>&) -> span<const _T, _N>;

}
