// IEEE half precision, under the names that CUDA gives it.
#ifndef __CUDA_FP16_H__
#define __CUDA_FP16_H__
#define __CUDA_FP16_TYPES_EXIST__

#define __CUSPAN_TYPE(after) __half##after
#define __CUSPAN_NAMED(before, after) before##half##after
#define __CUSPAN_FRACTION 10
#ifdef __CUDA_NO_HALF_CONVERSIONS__
#define __CUSPAN_NO_CONVERSIONS
#endif
#ifdef __CUDA_NO_HALF_OPERATORS__
#define __CUSPAN_NO_OPERATORS
#endif
#ifdef __CUDA_NO_HALF2_OPERATORS__
#define __CUSPAN_NO_PAIR_OPERATORS
#endif
#include <cuspan/narrow.h>

typedef __half half, nv_half, __nv_half;
typedef __half2 half2, nv_half2, __nv_half2;
typedef __half_raw __nv_half_raw;
typedef __half2_raw __nv_half2_raw;

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(1)
#define CUDART_ONE_FP16 __ushort_as_half(0x3C00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define CUDART_INF_FP16 __ushort_as_half(0x7C00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7FFF)

#endif
