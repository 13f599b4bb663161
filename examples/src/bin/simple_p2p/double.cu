extern "C" __global__ void twice(const float* from, float* to, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) to[i] = 2.0f * from[i];
}
