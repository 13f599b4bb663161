// Integers of exact width. CUDA's own headers make the 64-bit ones `long long`, and these must agree.
#ifndef CUSPAN_STDINT_H
#define CUSPAN_STDINT_H

#define CUSPAN_INTEGERS(name, type) \
    typedef signed type name;       \
    typedef unsigned type u##name;  \
    namespace std { using ::name; using ::u##name; }
#define CUSPAN_WIDTH(bits, type)               \
    CUSPAN_INTEGERS(int##bits##_t, type)       \
    CUSPAN_INTEGERS(int_least##bits##_t, type)
CUSPAN_WIDTH(8, char)
CUSPAN_WIDTH(16, short)
CUSPAN_WIDTH(32, int)
CUSPAN_WIDTH(64, long long)
// The fast integers of 16 and 32 bits come from predefined/fast_integers.h.
CUSPAN_INTEGERS(int_fast8_t, char)
CUSPAN_INTEGERS(int_fast64_t, long long)
CUSPAN_INTEGERS(intptr_t, long long)
CUSPAN_INTEGERS(intmax_t, long long)
#undef CUSPAN_WIDTH
#undef CUSPAN_INTEGERS

#ifndef INT8_MAX
#define INT8_MAX 127
#define INT8_MIN (-INT8_MAX - 1)
#define UINT8_MAX 255
#define INT16_MAX 32767
#define INT16_MIN (-INT16_MAX - 1)
#define UINT16_MAX 65535
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define UINT32_MAX 4294967295U
#define INT64_MAX 9223372036854775807LL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 18446744073709551615ULL
#endif

#ifndef INTPTR_MAX
#define INTPTR_MAX INT64_MAX
#define INTPTR_MIN INT64_MIN
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MAX INT64_MAX
#define INTMAX_MIN INT64_MIN
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MAX INT64_MAX
#define PTRDIFF_MIN INT64_MIN
#endif

#ifndef INT_LEAST8_MAX
#define INT_LEAST8_MAX INT8_MAX
#define INT_LEAST8_MIN INT8_MIN
#define UINT_LEAST8_MAX UINT8_MAX
#define INT_LEAST16_MAX INT16_MAX
#define INT_LEAST16_MIN INT16_MIN
#define UINT_LEAST16_MAX UINT16_MAX
#define INT_LEAST32_MAX INT32_MAX
#define INT_LEAST32_MIN INT32_MIN
#define UINT_LEAST32_MAX UINT32_MAX
#define INT_LEAST64_MAX INT64_MAX
#define INT_LEAST64_MIN INT64_MIN
#define UINT_LEAST64_MAX UINT64_MAX
#define INT_FAST8_MAX INT8_MAX
#define INT_FAST8_MIN INT8_MIN
#define UINT_FAST8_MAX UINT8_MAX
#define INT_FAST64_MAX INT64_MAX
#define INT_FAST64_MIN INT64_MIN
#define UINT_FAST64_MAX UINT64_MAX
#endif

#if !defined(WCHAR_MAX) && defined(__LP64__)
#define WCHAR_MAX INT32_MAX
#define WCHAR_MIN INT32_MIN
#endif

#ifndef SIZE_MAX
#define SIZE_MAX UINT64_MAX
#endif

#ifndef INT8_C
#define INT8_C(value) value
#define UINT8_C(value) value
#define INT16_C(value) value
#define UINT16_C(value) value
#define INT32_C(value) value
#define UINT32_C(value) value##U
#define INT64_C(value) value##LL
#define UINT64_C(value) value##ULL
#define INTMAX_C(value) value##LL
#define UINTMAX_C(value) value##ULL
#endif

#endif
