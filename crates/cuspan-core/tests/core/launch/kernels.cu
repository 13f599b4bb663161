// Kernels that report what a launch has given them.

typedef unsigned long long u64;

struct Mixed {
    unsigned char tag;
    double weight;
    short pair[2];
};

__constant__ unsigned factors[3] = {1, 2, 3};
__device__ unsigned counter;

extern "C" __global__ void scalars(double* out, bool a, unsigned char b, signed char c, unsigned short d, short e,
                                   unsigned f, int g, u64 h, long long i, size_t j, float k, double l, Mixed m) {
    double all[] = {double(a), double(b), double(c), double(d), double(e), double(f), double(g), double(h),
                    double(i), double(j), k, l, double(m.tag), m.weight, double(m.pair[1])};
    for (int at = 0; at < 15; at++) out[at] = all[at];
}

#define TEN(type, x) type x##0, type x##1, type x##2, type x##3, type x##4, type x##5, type x##6, type x##7, type x##8, type x##9

extern "C" __global__ void many(int* out, TEN(int, a), TEN(int, b), TEN(int, c), int last) {
    int all[] = {TEN(, a), TEN(, b), TEN(, c), last};
    for (int at = 0; at < 31; at++) out[at] = all[at];
}

extern "C" __global__ void nothing() {}

extern "C" __global__ void first_or(const unsigned* maybe, unsigned otherwise, unsigned* out) {
    *out = maybe ? *maybe : otherwise;
}

extern "C" __global__ void follow(unsigned* const* table) { *table[1] = *table[0] + 1; }

extern "C" __global__ void shape(unsigned* out) {
    if (atomicAdd(out, 1u) > 0) return;
    out[1] = gridDim.x, out[2] = gridDim.y, out[3] = gridDim.z;
    out[4] = blockDim.x, out[5] = blockDim.y, out[6] = blockDim.z;
}

extern "C" __global__ void last_thread(u64* out, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i == n - 1) *out = i;
}

extern "C" __global__ void __launch_bounds__(64) narrow(unsigned* out, size_t n) {
    if (blockIdx.x * (size_t)blockDim.x + threadIdx.x < n) atomicAdd(out, 1u);
}

// One of two threads writes the last word of each kind of shared memory, and the other reads them.
extern "C" __global__ void share(unsigned* out, unsigned words) {
    __shared__ unsigned fixed[1024];
    extern __shared__ unsigned dynamic[];
    fixed[1023 - threadIdx.x] = 1;
    if (threadIdx.x == 0) dynamic[words - 1] = words;
    __syncthreads();
    if (threadIdx.x == 1) *out = dynamic[words - 1] + fixed[1022 + threadIdx.x];
}

extern "C" __global__ void count() { counter += factors[0] * factors[1] * factors[2]; }
