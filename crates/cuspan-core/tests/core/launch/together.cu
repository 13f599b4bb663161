// Kernels whose blocks work together. The simulator runs one block at a time, so these need a GPU.

// Every block waits until all have arrived, which ends only if all are on the GPU at once.
extern "C" __global__ void meet(unsigned* counts) {
    if (threadIdx.x != 0) return;
    atomicAdd(counts, 1u);
    while (atomicAdd(counts, 0u) < gridDim.x) {}
    atomicAdd(counts + 1, 1u);
}

extern "C" __global__ void rank_in_cluster(unsigned* ranks) {
#if __CUDA_ARCH__ >= 900
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(ranks[blockIdx.x]));
#endif
}
