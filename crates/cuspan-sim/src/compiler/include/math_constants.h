// The common constants, under the names that CUDA gives them.
#pragma once

#define CUDART_INF __builtin_inf()
#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN __builtin_nan("")
#define CUDART_NAN_F __builtin_nanf("")
#define CUDART_PI __builtin_acos(-1.0)
#define CUDART_PI_F ((float)CUDART_PI)
#define CUDART_MAX_NORMAL_F __FLT_MAX__
