// Kernels that touch whichever word they are told to.

extern "C" __global__ void poke(int* x, int at) { x[at] = 1; }
extern "C" __global__ void peek(int* out, const int* x, int at) { *out = x[at]; }
extern "C" __global__ void bump(int* x) { atomicAdd(x, 1); }
extern "C" __global__ void wipe(int* x) { memset(x, 0, 8); }

__device__ int calls;
extern "C" __global__ void tally() { calls++; }

#include <cuda/atomic>
extern "C" __global__ void watch(int* out, int* x) { *out = cuda::atomic_ref<int>(*x).load(); }
