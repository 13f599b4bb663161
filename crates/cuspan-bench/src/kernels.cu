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

// Takes `micros` of time, and counts that it has run.
extern "C" __global__ void spin(unsigned* count, unsigned long long micros) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < micros * 1000);
    if (threadIdx.x == 0) *count += 1;
}

// A memory-bound step: adds up the first 64 KiB of each page of the cache, with two blocks of 256 threads for each.
extern "C" __global__ void sweep(const uint4* cache, size_t vectors_per_page, unsigned* sum) {
    const uint4* own = cache + blockIdx.x / 2 * vectors_per_page + blockIdx.x % 2 * 2048 + threadIdx.x;
    unsigned total = 0;
    for (int k = 0; k < 8; k++, own += 256) total += own->x + own->y + own->z + own->w;
    if (total != 0) atomicAdd(sum, total);
}

extern "C" __global__ void empty(unsigned*) {}

extern "C" __global__ void count_up_dependent(unsigned* counts) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    counts[threadIdx.x] += 1;
}

// One round of a loop, which ends when `more` is 0.
extern "C" __global__ void iterate(unsigned* rounds, unsigned* more) {
    if (threadIdx.x == 0) *more = ++*rounds % 1000 != 0;
}

// One link of a step's chain. Its variants differ only in their names, so that steps can differ in structure.
#define LINK(name)                                                                                              \
    extern "C" __global__ void name(const unsigned* x, const unsigned* weights, unsigned* y, size_t add, size_t n) { \
        size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;                                               \
        if (i < n) y[i] = 3 * x[i] + weights[i] + add;                                                          \
    }
LINK(link_0)
LINK(link_1)
LINK(link_2)
LINK(link_3)

extern "C" __global__ void sum_four(const unsigned* a, const unsigned* b, const unsigned* c, const unsigned* d, unsigned* y) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    y[i] = a[i] + b[i] + c[i] + 2 * d[i];
}

// The parts of hand-written all-reduces among four ranks. A thread has 16 bytes.
__device__ uint4 add_four(uint4 a, uint4 b, uint4 c, uint4 d) {
    return make_uint4(a.x + b.x + c.x + d.x, a.y + b.y + c.y + d.y, a.z + b.z + c.z + d.z, a.w + b.w + c.w + d.w);
}

extern "C" __global__ void sum_to_one(const uint4* a, const uint4* b, const uint4* c, const uint4* d, uint4* y) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    y[i] = add_four(a[i], b[i], c[i], d[i]);
}

extern "C" __global__ void sum_to_all(uint4* a, uint4* b, uint4* c, uint4* d) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    uint4 sum = add_four(a[i], b[i], c[i], d[i]);
    a[i] = sum, b[i] = sum, c[i] = sum, d[i] = sum;
}

extern "C" __global__ void copy_three(uint4* to_a, uint4* to_b, uint4* to_c, const uint4* a, const uint4* b, const uint4* c) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    uint4 x = a[i], y = b[i], z = c[i];
    to_a[i] = x, to_b[i] = y, to_c[i] = z;
}

// An all-reduce of any length, with a word for each thread.
extern "C" __global__ void sum_words_to_all(unsigned* a, unsigned* b, unsigned* c, unsigned* d, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned sum = a[i] + b[i] + c[i] + d[i];
    a[i] = sum, b[i] = sum, c[i] = sum, d[i] = sum;
}

extern "C" __global__ void fill_doubles(double* out, double value, size_t n) {
    size_t threads = gridDim.x * (size_t)blockDim.x;
    for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < n; i += threads) out[i] = value;
}

// A kernel with 32 parameters: adds the first word of each of 31 inputs to that of `total`.
#define FIVE_INPUTS(x) const unsigned* x##0, const unsigned* x##1, const unsigned* x##2, const unsigned* x##3, const unsigned* x##4
#define SUM_OF_FIVE(x) (*x##0 + *x##1 + *x##2 + *x##3 + *x##4)
extern "C" __global__ void add_31(FIVE_INPUTS(a), FIVE_INPUTS(b), FIVE_INPUTS(c), FIVE_INPUTS(d), FIVE_INPUTS(e), FIVE_INPUTS(f),
                                  const unsigned* g, unsigned* total) {
    if (threadIdx.x != 0) return;
    *total += SUM_OF_FIVE(a) + SUM_OF_FIVE(b) + SUM_OF_FIVE(c) + SUM_OF_FIVE(d) + SUM_OF_FIVE(e) + SUM_OF_FIVE(f) + *g;
}
