// Adds each byte times its position, counted from 1, to `sum`, so that order matters as well as content.
extern "C" __global__ void checksum(const unsigned char* bytes, size_t n, unsigned long long* sum) {
    size_t stride = gridDim.x * (size_t)blockDim.x;
    unsigned long long own = 0;
    for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < n; i += stride) own += bytes[i] * (i + 1);
    if (own != 0) atomicAdd(sum, own);
}
