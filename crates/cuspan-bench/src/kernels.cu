extern "C" __global__ void add_scaled(const unsigned* a, const unsigned* b, unsigned* out, unsigned by) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    out[i] = a[i] + by * b[i];
}

extern "C" __global__ void count_up(unsigned* counts) { counts[threadIdx.x] += 1; }

// Goes through `scratch`, so that a wrong temporary shows in `out`.
extern "C" __global__ void relay(volatile unsigned* scratch, unsigned* out) {
    scratch[threadIdx.x] = threadIdx.x;
    out[threadIdx.x] = scratch[threadIdx.x];
}
