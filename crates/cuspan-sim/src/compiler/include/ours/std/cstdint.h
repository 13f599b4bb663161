// Integers of exact width. As under NVRTC, those of 64 bits are `long long`.
#pragma once

#define __CUSPAN_INTEGER(name, type) \
    typedef signed type name;        \
    typedef unsigned type u##name;   \
    namespace cuda::std { using ::name, ::u##name; }
#define __CUSPAN_WIDTH(bits, type) \
    __CUSPAN_INTEGER(int##bits##_t, type) __CUSPAN_INTEGER(int_least##bits##_t, type) __CUSPAN_INTEGER(int_fast##bits##_t, type)
__CUSPAN_WIDTH(8, char) __CUSPAN_WIDTH(16, short) __CUSPAN_WIDTH(32, int) __CUSPAN_WIDTH(64, long long)
__CUSPAN_INTEGER(intptr_t, long long) __CUSPAN_INTEGER(intmax_t, long long)

#ifndef INT8_MAX
#define INT8_MAX 0x7F
#define INT8_MIN (-0x80)
#define UINT8_MAX 0xFF
#define INT16_MAX 0x7FFF
#define INT16_MIN (-0x8000)
#define UINT16_MAX 0xFFFF
#define INT32_MAX 0x7FFFFFFF
#define INT32_MIN (-INT32_MAX - 1)
#define UINT32_MAX 0xFFFFFFFFU
#define INT64_MAX 0x7FFFFFFFFFFFFFFFLL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 0xFFFFFFFFFFFFFFFFULL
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
#endif
