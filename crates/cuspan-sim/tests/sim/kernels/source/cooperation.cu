// Thread indices, and the ways in which threads work together.

extern "C" __global__ void indices(uint3* threads, uint3* blocks) {
    dim3 size = blockDim;
    unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    unsigned at = threadIdx.x + size.x * (threadIdx.y + size.y * (threadIdx.z + size.z * block));
    threads[at] = threadIdx;
    blocks[at] = blockIdx;
}

// Twelve results for each of 64 threads.
extern "C" __global__ void exchange(unsigned* results) {
    unsigned me = threadIdx.x, *out = results + 12 * me;
    out[0] = __shfl_sync(~0u, me, 3, 8);
    out[1] = __shfl_up_sync(~0u, me, 2, 16);
    out[2] = __shfl_down_sync(~0u, (double)me, 5);
    out[3] = __shfl_xor_sync(~0u, (unsigned long long)me << 40, 6) >> 40;
    out[4] = __ballot_sync(~0u, me % 3 == 0);
    out[5] = __all_sync(~0u, me < 40) != 0;
    out[6] = __any_sync(~0u, me == 50) != 0;
    if (me % 2) {
        out[7] = __ballot_sync(0xAAAAAAAA, 1);
    } else {
        out[7] = __shfl_sync(0x55555555, me, 30);
    }
    __syncwarp();
    out[8] = __match_any_sync(~0u, me / 4);
    out[9] = __syncthreads_count(me % 5 == 0);
    out[10] = __syncthreads_and(me < 63) != 0;
    out[11] = __syncthreads_or(me == 63) != 0;
}

extern "C" __global__ void atomics(unsigned* words, unsigned long long* wide) {
    unsigned me = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&words[0], me);
    atomicSub(&words[1], 1);
    atomicMin((int*)&words[2], 5 - (int)me);
    atomicMax(&words[3], me);
    atomicOr(&words[4], 1u << me % 20);
    atomicXor(&words[5], me * me);
    atomicInc(&words[6], 6);
    for (unsigned seen = 0, was; (was = atomicCAS(&words[7], seen, seen + 2)) != seen;) seen = was;
    atomicAdd(wide, 1ull << 32);
}

// Reverses `count` words through dynamic shared memory, beside 1 KiB of static.
extern "C" __global__ void reverse(unsigned* words, unsigned count) {
    extern __shared__ __align__(16) unsigned char bytes[];
    __shared__ volatile unsigned ones[256];
    unsigned* held = reinterpret_cast<unsigned*>(bytes);
    ones[threadIdx.x] = 1;
    for (unsigned i = threadIdx.x; i < count; i += 256) held[i] = words[i];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < count; i += 256) words[i] = held[count - 1 - i] * ones[255 - threadIdx.x];
}
