// Kernels that touch chosen words of memory. Thread `i` takes word `i * stride`.

extern "C" __global__ void put(unsigned* to, unsigned stride, unsigned value) { to[threadIdx.x * stride] = value; }

extern "C" __global__ void twice(unsigned* to, const unsigned* from) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    to[i] = 2 * from[i];
}

extern "C" __global__ void count(unsigned* total) { atomicAdd(total, 1); }
