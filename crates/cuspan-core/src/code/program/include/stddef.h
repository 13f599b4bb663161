// The compiler has `size_t`, `ptrdiff_t` and `NULL` built in.
#ifndef CUSPAN_STDDEF_H
#define CUSPAN_STDDEF_H

namespace std {
using ::size_t; using ::ptrdiff_t;
typedef decltype(nullptr) nullptr_t;
}

#ifndef offsetof
#ifdef __GNUC__
#define offsetof(type, member) __builtin_offsetof(type, member)
#else
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
#endif
#endif

#endif
