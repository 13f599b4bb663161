// A file in the manner of other projects: macros define its kernels, and it knows nothing of cuspan.
#include <stdint.h>
#include "include/shapes.cuh"
#include "../declared/include/shapes.cuh"

#ifndef STEP
#define STEP 1
#define BIAS 0.5f
#define WIDTH 1
#endif

#define CAST(From, To, NAME) extern "C" __global__ void NAME(const size_t n, From* in, const To* extra, To* out) { \
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) \
        out[i] = (To)in[i] + (extra ? extra[i] : 0); \
}
CAST(float, int64_t, cast_f32_i64)
CAST(float, double, cast_f32_f64)
CAST(uint8_t, int64_t, cast_u8_i64)
CAST(uint8_t, double, cast_u8_f64)

namespace ops {
template <class T, int N> __global__ void ramp(T* out) { out[threadIdx.x] = N + threadIdx.x * STEP + BIAS; }
}

extern "C" __global__ void apply(Affine affine, const Range* ranges, float* out) {
    out[threadIdx.x] = ranges[threadIdx.x].count * affine.factors[1] + affine.offsets.y + affine.range.first;
}
