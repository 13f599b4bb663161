extern "C" __global__ void subtract(const float* a, const float* b, float* out, size_t n) {
    size_t stride = gridDim.x * (size_t)blockDim.x;
    for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < n; i += stride) out[i] = a[i] - b[i];
}
