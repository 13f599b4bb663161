// Holds its place on a multiprocessor for some cycles, and counts that it has run.
extern "C" __global__ void work(unsigned* blocks_done, long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
    if (threadIdx.x == 0) atomicAdd(blocks_done, 1);
}
