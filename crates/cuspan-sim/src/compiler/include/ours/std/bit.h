// The bits of a value.
#pragma once
#include <cuda/std/type_traits>

namespace cuda::std {

enum class endian { little, big, native = little };

template <class _To, class _T> constexpr _To bit_cast(const _T& x) noexcept { return __builtin_bit_cast(_To, x); }
template <class _T> constexpr int popcount(_T x) { return __builtin_popcountll(x); }
template <class _T> constexpr int bit_width(_T x) { return x ? 64 - __builtin_clzll(x) : 0; }
template <class _T> constexpr int countl_zero(_T x) { return 8 * sizeof(_T) - std::bit_width(x); }
template <class _T> constexpr int countr_zero(_T x) { return x ? __builtin_ctzll(x) : 8 * sizeof(_T); }
template <class _T> constexpr int countl_one(_T x) { return std::countl_zero(_T(~x)); }
template <class _T> constexpr int countr_one(_T x) { return std::countr_zero(_T(~x)); }
template <class _T> constexpr bool has_single_bit(_T x) { return std::popcount(x) == 1; }
template <class _T> constexpr _T bit_floor(_T x) { return x ? _T(1) << (std::bit_width(x) - 1) : 0; }
template <class _T> constexpr _T bit_ceil(_T x) { return x > 1 ? _T(1) << std::bit_width(_T(x - 1)) : 1; }
template <class _T> constexpr _T rotl(_T x, int by) {
    return x << (by & (8 * sizeof(_T) - 1)) | x >> (-by & (8 * sizeof(_T) - 1));
}
template <class _T> constexpr _T rotr(_T x, int by) { return std::rotl(x, -by); }
template <class _T> constexpr _T byteswap(_T x) { return __builtin_bswap64(x) >> (64 - 8 * sizeof(_T)); }

}
