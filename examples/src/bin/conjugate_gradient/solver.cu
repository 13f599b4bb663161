// The steps of the conjugate gradient method, for the matrix with `diagonal` on its diagonal and -1 beside it.

__device__ size_t place() { return blockIdx.x * (size_t)blockDim.x + threadIdx.x; }

extern "C" __global__ void multiply(const double* x, double* y, double diagonal, size_t n) {
    size_t i = place();
    if (i < n) y[i] = diagonal * x[i] - (i > 0 ? x[i - 1] : 0) - (i + 1 < n ? x[i + 1] : 0);
}

// For one block of 256 threads.
extern "C" __global__ void dot(const double* x, const double* y, double* sum, size_t n) {
    __shared__ double parts[256];
    double own = 0;
    for (size_t i = threadIdx.x; i < n; i += 256) own += x[i] * y[i];
    parts[threadIdx.x] = own;
    for (unsigned half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
    }
    if (threadIdx.x == 0) *sum = parts[0];
}

// y += sign * (above / below) * x
extern "C" __global__ void step(double* y, const double* x, const double* above, const double* below, double sign, size_t n) {
    if (place() < n) y[place()] += sign * *above / *below * x[place()];
}

// p = r + (above / below) * p
extern "C" __global__ void turn(double* p, const double* r, const double* above, const double* below, size_t n) {
    if (place() < n) p[place()] = r[place()] + *above / *below * p[place()];
}

extern "C" __global__ void test(const double* residual, double enough, unsigned* rounds, unsigned most, unsigned* more) {
    *more = ++*rounds < most && *residual > enough;
}
