// Right kernels whose threads share memory. Each is launched as 4 blocks of 128 threads, with zeroed `data`.
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda_fp16.h>

namespace groups = cooperative_groups;

// Each thread takes the number of its neighbour in a group of `size`, twice over, and the total goes to data[0].
template <class Meet>
__device__ void pass_round(int* data, int size, Meet meet) {
    __shared__ int cells[128];
    int neighbour = threadIdx.x / size * size + (threadIdx.x + 1) % size;
    int value = threadIdx.x;
    for (int round = 0; round < 2; round++) {
        cells[threadIdx.x] = value;
        meet();
        value = cells[neighbour];
        meet();
    }
    atomicAdd(&data[0], value);
}

extern "C" __global__ void by_barrier(int* data) {
    pass_round(data, 128, [] { __syncthreads(); });
}

extern "C" __global__ void by_counting_barrier(int* data) {
    pass_round(data, 128, [] { __syncthreads_count(1); });
}

extern "C" __global__ void by_syncwarp(int* data) {
    pass_round(data, 32, [] { __syncwarp(); });
}

extern "C" __global__ void by_half_warps(int* data) {
    pass_round(data, 16, [] { __syncwarp(threadIdx.x % 32 < 16 ? 0x0000ffff : 0xffff0000); });
}

extern "C" __global__ void by_block_group(int* data) {
    pass_round(data, 128, [] { groups::this_thread_block().sync(); });
}

extern "C" __global__ void by_tiles(int* data) {
    auto tile = groups::tiled_partition<8>(groups::this_thread_block());
    pass_round(data, 8, [&] { tile.sync(); });
}

extern "C" __global__ void by_shuffles(int* data) {
    pass_round(data, 32, [] { __shfl_sync(0xffffffff, 0, 0); });
}

// Threads that have exited are not waited for.
extern "C" __global__ void after_some_have_exited(int* data) {
    if (threadIdx.x >= 64) return;
    pass_round(data, 64, [] { __syncthreads(); });
}

extern "C" __global__ void last_block_sums(int* data) {
    __shared__ bool is_last;
    int* parts = data + 2;
    parts[blockIdx.x * 128 + threadIdx.x] = threadIdx.x;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        is_last = atomicAdd(&data[1], 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (!is_last) return;
    for (int block = 0; block < gridDim.x; block++) atomicAdd(&data[0], parts[block * 128 + threadIdx.x]);
}

extern "C" __global__ void last_thread_sums(int* data) {
    int* parts = data + 2;
    parts[blockIdx.x * 128 + threadIdx.x] = threadIdx.x;
    cuda::atomic_ref<int, cuda::thread_scope_device> count(data[1]);
    if (count.fetch_add(1, cuda::memory_order_acq_rel) != 511) return;
    for (int index = 0; index < 512; index++) data[0] += parts[index];
}

extern "C" __global__ void under_a_lock(int* data) {
    __shared__ int total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    atomicAdd(&total, threadIdx.x);
    __syncthreads();
    if (threadIdx.x != 0) return;
    while (atomicCAS(&data[1], 0, 1) != 0) {}
    __threadfence();
    data[0] += total;
    __threadfence();
    atomicExch(&data[1], 0);
}

extern "C" __global__ void compare_and_swap(int* data) {
    int seen = data[0], expected;
    do {
        expected = seen;
        seen = atomicCAS(&data[0], expected, expected + threadIdx.x);
    } while (seen != expected);
}

extern "C" __global__ void same_value(int* data) {
    __shared__ int answer;
    answer = 42;
    data[0] = answer;
}

extern "C" __global__ void neighbouring_bytes(int* data) {
    __shared__ unsigned char bytes[128];
    bytes[threadIdx.x] = threadIdx.x;
    if (threadIdx.x == 3) reinterpret_cast<unsigned char*>(data)[blockIdx.x] = bytes[3] + blockIdx.x;
}

// It is neither static nor inline.
__device__ void wait_for_the_block() { __syncthreads(); }

extern "C" __global__ void by_a_function(int* data) {
    pass_round(data, 128, [] { wait_for_the_block(); });
}

struct Cell {
    int value;
    __device__ Cell() {}
};
__shared__ Cell outer_cells[128];

extern "C" __global__ void in_types_with_constructors(int* data) {
    __shared__ Cell cells[128];
    __shared__ half2 halves[128];
    outer_cells[threadIdx.x].value = threadIdx.x;
    __syncthreads();
    cells[threadIdx.x].value = outer_cells[127 - threadIdx.x].value;
    __syncthreads();
    halves[threadIdx.x] = __floats2half2_rn(cells[127 - threadIdx.x].value, 0);
    __syncthreads();
    atomicAdd(&data[0], static_cast<int>(__low2float(halves[127 - threadIdx.x])));
}
