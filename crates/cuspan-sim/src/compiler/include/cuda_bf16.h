// bfloat16, under the names that CUDA gives it.
#pragma once
#include <cuspan_narrow.h>

__CUSPAN_NARROW(__nv_bfloat16, __nv_bfloat162, bfloat16, 7)
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
