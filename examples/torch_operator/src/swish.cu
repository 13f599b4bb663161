extern "C" __global__ void swish(float* y, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) y[i] /= 1.0f + expf(-y[i]);
}
