// bfloat16, under the names that CUDA gives it.
#ifndef __CUDA_BF16_H__
#define __CUDA_BF16_H__
#define __CUDA_BF16_TYPES_EXIST__
#include <cuda_fp16.h>

#define __CUSPAN_TYPE(after) __nv_bfloat16##after
#define __CUSPAN_NAMED(before, after) before##bfloat16##after
#define __CUSPAN_FRACTION 7
#define __CUSPAN_FROM_HALF
#ifdef __CUDA_NO_BFLOAT16_CONVERSIONS__
#define __CUSPAN_NO_CONVERSIONS
#endif
#ifdef __CUDA_NO_BFLOAT16_OPERATORS__
#define __CUSPAN_NO_OPERATORS
#endif
#ifdef __CUDA_NO_BFLOAT162_OPERATORS__
#define __CUSPAN_NO_PAIR_OPERATORS
#endif
#include <cuspan/narrow.h>

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

inline __half::__half(__nv_bfloat16 x) : __x(__float2half(__bfloat162float(x)).__x) {}

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3F80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7F7F)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7F80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7FFF)

#endif
