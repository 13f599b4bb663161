// The compiler has `size_t`, `ptrdiff_t` and `NULL` built in.
#ifndef CUSPAN_STDDEF_H
#define CUSPAN_STDDEF_H

namespace std {
using ::size_t; using ::ptrdiff_t;
typedef decltype(nullptr) nullptr_t;
}

#if !defined(offsetof) && defined(__has_builtin)
#if __has_builtin(__builtin_offsetof)
#define offsetof(type, member) __builtin_offsetof(type, member)
#endif
#endif

#ifndef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
#endif

#endif
