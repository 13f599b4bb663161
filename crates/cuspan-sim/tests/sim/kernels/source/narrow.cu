// The 16-bit float types.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <math_constants.h>

extern "C" __global__ void round_trip(const float* in, unsigned short* bits, float* back) {
    unsigned i = threadIdx.x;
    half a = __float2half(in[i]);
    __nv_bfloat16 b = __float2bfloat16(in[i]);
    bits[2 * i] = __half_as_ushort(a), bits[2 * i + 1] = __bfloat16_as_ushort(b);
    back[2 * i] = __half2float(a), back[2 * i + 1] = __bfloat162float(b);
}

extern "C" __global__ void arithmetic(half by, half* total, float* out) {
    half2 pair = __hfma2(__floats2half2_rn(1.5f, -2), __half2half2(by), __float2half2_rn(0.25f));
    out[0] = __high2float(__lowhigh2highlow(pair)), out[1] = fminf(__low2float(__high2half2(pair)), CUDART_INF_F);
    out[2] = half(2048.0f) + half(1.0f);
    out[3] = __hmul(nv_bfloat16(3.0f), nv_bfloat16(87.0f));
    out[4] = __shfl_xor_sync(3, by, 1) > half(2.0f);
    atomicAdd(total, by);
}
