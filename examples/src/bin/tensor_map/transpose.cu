#ifndef TILE
#define TILE 32
#endif

// The driver's header is not needed for a type that the kernel never looks into.
struct __align__(64) TensorMap { unsigned char opaque[128]; };

__device__ unsigned shared_address(const void* place) { return (unsigned)__cvta_generic_to_shared(place); }

// A block loads one tile, turns it over in shared memory, and stores it. The maps see to the matrix's edges.
extern "C" __global__ void transpose(const __grid_constant__ TensorMap from, const __grid_constant__ TensorMap to) {
    __shared__ __align__(128) float loaded[TILE][TILE], turned[TILE][TILE];
    __shared__ unsigned long long barrier;
    unsigned arrival = shared_address(&barrier), x = blockIdx.x * TILE, y = blockIdx.y * TILE;
    bool leads = threadIdx.x == 0 && threadIdx.y == 0;

    if (leads) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" ::"r"(arrival) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(arrival), "n"(TILE * TILE * 4) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(shared_address(loaded)), "l"(&from), "r"(x), "r"(y), "r"(arrival) : "memory");
    }
    __syncthreads();
    for (unsigned has_come = 0; !has_come;) {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(has_come) : "r"(arrival) : "memory");
    }

    turned[threadIdx.y][threadIdx.x] = loaded[threadIdx.x][threadIdx.y];
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (leads) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                     ::"l"(&to), "r"(y), "r"(x), "r"(shared_address(turned)) : "memory");
        asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
    }
}
