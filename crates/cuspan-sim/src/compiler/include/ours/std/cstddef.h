// Sizes, bytes, and the functions on raw memory.
#pragma once

namespace cuda::std {
using ::size_t, ::ptrdiff_t, ::memcpy, ::memset, ::abs, ::labs, ::llabs;
typedef decltype(nullptr) nullptr_t;
typedef long double max_align_t;
enum class byte : unsigned char {};
template <class _T> constexpr _T to_integer(byte x) { return _T(x); }
}

#ifndef offsetof
#define offsetof(type, member) __builtin_offsetof(type, member)
#endif
