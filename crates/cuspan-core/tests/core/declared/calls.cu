#include <cuda_bf16.h>

__device__ size_t this_thread() { return blockIdx.x * (size_t)blockDim.x + threadIdx.x; }

extern "C" __global__ void scale(const float* x, float* y, float by, size_t n) {
    if (this_thread() < n) y[this_thread()] = x[this_thread()] * by;
}

template <class T> __global__ void weigh(T* y, const float* x, const T* weights, unsigned len) {
    for (unsigned i = threadIdx.x; i < len; i += blockDim.x)
        y[blockIdx.x * len + i] = (T)(x[blockIdx.x * len + i] * (float)weights[i]);
}

extern "C" __global__ void differences(const int* offsets, int* lengths, int* firsts, unsigned char rows) {
    size_t row = this_thread();
    if (row < rows) lengths[row] = offsets[row + 1] - offsets[row], firsts[row] = offsets[row];
}

extern "C" __global__ void transpose(const int* from, int* to, int width, int height) {
    int x = this_thread(), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) to[x * height + y] = from[y * width + x];
}

extern "C" __global__ void reverse(int* values) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void sum_fours(const float4* fours, float* sums, unsigned n) {
    if (this_thread() >= n / 4) return;
    float4 four = fours[this_thread()];
    sums[this_thread()] = four.x + four.y + four.z + four.w;
}

extern "C" __global__ void count(unsigned* counter) { atomicAdd(counter, 1); }

extern "C" __global__ void pick(const int* table, const unsigned* index, int* out) { *out = table[*index]; }
