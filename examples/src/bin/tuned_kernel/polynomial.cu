#ifndef DEGREE
#define DEGREE 1
#endif

__constant__ int COEFFICIENTS[DEGREE + 1];

template <typename T> __global__ void evaluate(T* x, size_t n) {
    size_t stride = gridDim.x * (size_t)blockDim.x;
    for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < n; i += stride) {
        T sum = 0;
        for (int power = DEGREE; power >= 0; power--) sum = sum * x[i] + COEFFICIENTS[power];
        x[i] = sum;
    }
}
