#include <cuda_fp16.h>

extern "C" __global__ void square(__half* x) { x[threadIdx.x] = __hmul(x[threadIdx.x], x[threadIdx.x]); }
