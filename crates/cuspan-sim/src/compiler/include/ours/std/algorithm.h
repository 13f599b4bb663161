// The algorithms that one thread runs over a short range.
#pragma once
#include <cuda/std/functional>
#include <cuda/std/iterator>

#define __CUSPAN_OVER(...) template <class _It, __VA_ARGS__> constexpr
#define __CUSPAN_ORDERED template <class _It, class _Less = less<>> constexpr

namespace cuda::std {

template <class _T, class _Less = less<>> constexpr const _T& min(const _T& a, const _T& b, _Less before = {}) {
    return before(b, a) ? b : a;
}
template <class _T, class _Less = less<>> constexpr const _T& max(const _T& a, const _T& b, _Less before = {}) {
    return before(a, b) ? b : a;
}
template <class _T> constexpr const _T& clamp(const _T& x, const _T& low, const _T& high) {
    return x < low ? low : high < x ? high : x;
}
template <class _T> constexpr pair<const _T&, const _T&> minmax(const _T& a, const _T& b) {
    return {b < a ? b : a, b < a ? a : b};
}

__CUSPAN_ORDERED _It min_element(_It at, _It end, _Less before = {}) {
    _It best = at;
    for (; at != end; ++at) best = before(*at, *best) ? at : best;
    return best;
}
__CUSPAN_ORDERED _It max_element(_It at, _It end, _Less before = {}) {
    return std::min_element(at, end, [&](const auto& a, const auto& b) { return before(b, a); });
}
template <class _T> constexpr _T min(initializer_list<_T> all) { return *std::min_element(all.begin(), all.end()); }
template <class _T> constexpr _T max(initializer_list<_T> all) { return *std::max_element(all.begin(), all.end()); }

__CUSPAN_OVER(class _F) _F for_each(_It at, _It end, _F function) { for (; at != end; ++at) function(*at); return function; }
__CUSPAN_OVER(class _F) _It find_if(_It at, _It end, _F holds) { while (at != end && !holds(*at)) ++at; return at; }
__CUSPAN_OVER(class _F) _It find_if_not(_It at, _It end, _F holds) { while (at != end && holds(*at)) ++at; return at; }
__CUSPAN_OVER(class _T) _It find(_It at, _It end, const _T& value) { while (at != end && !(*at == value)) ++at; return at; }
__CUSPAN_OVER(class _F) bool all_of(_It at, _It end, _F holds) { return std::find_if_not(at, end, holds) == end; }
__CUSPAN_OVER(class _F) bool any_of(_It at, _It end, _F holds) { return std::find_if(at, end, holds) != end; }
__CUSPAN_OVER(class _F) bool none_of(_It at, _It end, _F holds) { return std::find_if(at, end, holds) == end; }
__CUSPAN_OVER(class _F) ptrdiff_t count_if(_It at, _It end, _F holds) {
    ptrdiff_t count = 0;
    for (; at != end; ++at) count += bool(holds(*at));
    return count;
}
__CUSPAN_OVER(class _T) ptrdiff_t count(_It at, _It end, const _T& value) {
    return std::count_if(at, end, [&](const auto& x) { return x == value; });
}
__CUSPAN_OVER(class _Other) bool equal(_It at, _It end, _Other other) {
    return std::all_of(at, end, [&](const auto& x) { return x == *other++; });
}
__CUSPAN_OVER(class _Other) bool lexicographical_compare(_It at, _It end, _Other other, _Other other_end) {
    for (; at != end && other != other_end; ++at, ++other) {
        if (*at < *other || *other < *at) return *at < *other;
    }
    return other != other_end;
}

__CUSPAN_OVER(class _T) void fill(_It at, _It end, const _T& value) { for (; at != end; ++at) *at = value; }
__CUSPAN_OVER(class _T) _It fill_n(_It at, ptrdiff_t count, const _T& value) {
    for (; count > 0; count--) *at++ = value; return at;
}
__CUSPAN_OVER(class _F) void generate(_It at, _It end, _F make) { for (; at != end; ++at) *at = make(); }
__CUSPAN_OVER(class _Out) _Out copy(_It at, _It end, _Out out) { while (at != end) *out++ = *at++; return out; }
__CUSPAN_OVER(class _Out) _Out copy_n(_It at, ptrdiff_t count, _Out out) {
    for (; count > 0; count--) *out++ = *at++; return out;
}
__CUSPAN_OVER(class _Out) _Out copy_backward(_It first, _It at, _Out out) { while (at != first) *--out = *--at; return out; }
__CUSPAN_OVER(class _Out, class _F) _Out copy_if(_It at, _It end, _Out out, _F holds) {
    for (; at != end; ++at) if (holds(*at)) *out++ = *at;
    return out;
}
__CUSPAN_OVER(class _Out, class _F) _Out transform(_It at, _It end, _Out out, _F change) {
    while (at != end) *out++ = change(*at++); return out;
}
__CUSPAN_OVER(class _Other, class _Out, class _F) _Out transform(_It at, _It end, _Other other, _Out out, _F combine) {
    while (at != end) *out++ = combine(*at++, *other++);
    return out;
}
template <class _It> constexpr void reverse(_It at, _It end) { while (at != end && at != --end) std::swap(*at++, *end); }

__CUSPAN_OVER(class _F) _It partition_point(_It at, _It end, _F holds) {
    while (at != end) {
        _It middle = at + (end - at) / 2;
        holds(*middle) ? at = middle + 1 : end = middle;
    }
    return at;
}
__CUSPAN_OVER(class _T, class _Less = less<>) _It lower_bound(_It at, _It end, const _T& value, _Less before = {}) {
    return std::partition_point(at, end, [&](const auto& x) { return before(x, value); });
}
__CUSPAN_OVER(class _T, class _Less = less<>) _It upper_bound(_It at, _It end, const _T& value, _Less before = {}) {
    return std::partition_point(at, end, [&](const auto& x) { return !before(value, x); });
}
__CUSPAN_OVER(class _T, class _Less = less<>) bool binary_search(_It at, _It end, const _T& value, _Less before = {}) {
    return (at = std::lower_bound(at, end, value, before)) != end && !before(value, *at);
}
__CUSPAN_ORDERED bool is_sorted(_It at, _It end, _Less before = {}) {
    for (; end - at > 1; ++at) if (before(at[1], *at)) return false;
    return true;
}
__CUSPAN_ORDERED void sort(_It first, _It end, _Less before = {}) {
    for (_It next = first; next != end; ++next) {
        for (_It at = next; at != first && before(*at, at[-1]); --at) std::swap(*at, at[-1]);
    }
}

}
