// Every buffer of the soak holds a line, `start + slope * i`, and these kernels keep it one.

extern "C" __global__ void mix(const unsigned* x, unsigned* y, unsigned add, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) y[i] = 3 * x[i] + add + (unsigned)i;
}

extern "C" __global__ void count_down(unsigned* rounds) {
    // A count that has been overwritten would otherwise show only as a loop without end.
    if (*rounds == 0 || *rounds > 16) __trap();
    *rounds -= 1;
}
