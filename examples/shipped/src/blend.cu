#include <cuda_fp16.h>

template <class T> __global__ void blend(const T* from, const T* to, T* out, float share, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) out[i] = (T)((float)from[i] * (1 - share) + (float)to[i] * share);
}
