// Kernels with one bug each. The tests find lines by the comments at their ends.

extern "C" __global__ void in_a_warp(int* data) {
    __shared__ int cells[32];
    cells[threadIdx.x] = threadIdx.x;  // in_a_warp writes
    if (threadIdx.x == 5) data[0] = cells[4];  // in_a_warp reads
}

// `volatile` does not make the threads of a warp keep step.
extern "C" __global__ void in_a_warp_with_volatile(int* data) {
    __shared__ volatile int cells[32];
    cells[threadIdx.x] = threadIdx.x;
    if (threadIdx.x == 5) data[0] = cells[4];
}

extern "C" __global__ void outside_the_mask(int* data) {
    __shared__ int cells[32];
    cells[threadIdx.x] = threadIdx.x;
    __syncwarp(threadIdx.x < 16 ? 0x0000ffff : 0xffff0000);
    if (threadIdx.x == 16) data[0] = cells[15];
}

extern "C" __global__ void between_warps(int* data) {
    __shared__ int cells[64];
    cells[threadIdx.x] = threadIdx.x;
    __syncwarp();
    if (threadIdx.x == 40) data[0] = cells[3];
}

extern "C" __global__ void overwrites_what_is_being_read(int* data) {
    extern __shared__ int dynamic[];
    dynamic[threadIdx.x] = threadIdx.x;
    __syncthreads();
    data[threadIdx.x] = dynamic[63];
    if (threadIdx.x == 63) dynamic[63] = -1;
}

extern "C" __global__ void between_blocks(int* data) {
    if (threadIdx.x == 0 && blockIdx.x == 0) data[2] = 7;  // between_blocks writes
    __syncthreads();
    if (threadIdx.x == 1 && blockIdx.x == 1) data[3] = data[2];  // between_blocks reads
}

extern "C" __global__ void overwrites_what_all_blocks_read(int* data) {
    __shared__ int copy[256];
    copy[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 9) data[9] = copy[0] + 1;
}

extern "C" __global__ void zeroes_while_others_add(int* data) {
    if (blockIdx.x == 0 && threadIdx.x == 0) data[0] = 0;
    __syncthreads();
    atomicAdd(&data[0], 1);
}

extern "C" __global__ void last_block_without_a_fence(int* data) {
    if (threadIdx.x != 0) return;
    data[1 + blockIdx.x] = 1;
    if (atomicAdd(&data[0], 1) == gridDim.x - 1) data[10] = data[1];
}

extern "C" __global__ void writes_after_its_fence(int* data) {
    if (threadIdx.x != 0) return;
    __threadfence();
    data[1 + blockIdx.x] = 1;
    if (atomicAdd(&data[0], 1) == gridDim.x - 1) data[10] = data[1];
}

extern "C" __global__ void overlaps_by_a_byte(int* data) {
    if (threadIdx.x == 0) data[0] = -1;
    if (threadIdx.x == 1) reinterpret_cast<char*>(data)[3] = 1;
}

extern "C" __global__ void reads_unset_shared(int* data) {
    __shared__ int totals[2];
    // Only the first block sets it, and its value is still there for the second.
    if (blockIdx.x == 0 && threadIdx.x == 0) totals[1] = 5;
    __syncthreads();
    if (threadIdx.x == 2) data[blockIdx.x] = totals[1];  // reads_unset_shared reads
}

extern "C" __global__ void two_barriers(int* data) {
    if (threadIdx.x < 32) {
        __syncthreads();  // the first barrier
        data[threadIdx.x] = 1;
    } else {
        data[threadIdx.x] = 2;
        __syncthreads();  // the second barrier
    }
}

extern "C" __global__ void any_thread_may_win(int* data) {
    data[0] = threadIdx.x;
}

extern "C" __global__ void allows_its_race(int* data) {
#ifdef __CUSPAN_SIM__
    __cuspan_allow_races();
#endif
    __shared__ int unset;
    data[0] = threadIdx.x;
    if (threadIdx.x == 0) data[1] = unset;
}
