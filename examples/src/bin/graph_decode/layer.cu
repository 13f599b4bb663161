// Stands for one layer of a model.
extern "C" __global__ void layer(const unsigned* x, unsigned* y, unsigned weight, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] * weight + x[(i + 1) % n];
}
