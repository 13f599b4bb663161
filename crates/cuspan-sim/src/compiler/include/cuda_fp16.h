// IEEE half precision, under the names that CUDA gives it.
#pragma once
#include <cuspan_narrow.h>

__CUSPAN_NARROW(__half, __half2, half, 10)
typedef __half half;
typedef __half2 half2;
