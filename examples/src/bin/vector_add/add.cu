extern "C" __global__ void add(const float* a, const float* b, float* sum, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) sum[i] = a[i] + b[i];
}
