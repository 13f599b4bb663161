#include <cuda_bf16.h>
#include <cuda_fp16.h>

extern "C" __global__ void mix(const __half* x, __half by, __nv_bfloat16 plus, __nv_bfloat16* y) {
    float product = __half2float(x[threadIdx.x]) * __half2float(by);
    y[threadIdx.x] = __float2bfloat16(product + __bfloat162float(plus));
}
