struct __align__(64) Map { unsigned char opaque[128]; };

__device__ unsigned shared_address(const void* place) { return (unsigned)__cvta_generic_to_shared(place); }

// One thread loads `words` words of a tensor of three axes, from a corner on, and copies them out as they lie in shared memory.
template <bool im2col> __global__ void load(const __grid_constant__ Map map, int3 at, unsigned* out, unsigned words) {
    __shared__ __align__(1024) unsigned tile[1024];
    __shared__ unsigned long long barrier;
    unsigned arrival = shared_address(&barrier), has_come = 0;
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" ::"r"(arrival) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(arrival), "r"(4 * words) : "memory");
    if (im2col) {
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5], {%6};"
                     ::"r"(shared_address(tile)), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(arrival), "h"((unsigned short)0) : "memory");
    } else {
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];"
                     ::"r"(shared_address(tile)), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(arrival) : "memory");
    }
    // It gives up, so that a wrong count fails the test and does not hang it.
    for (long long start = clock64(); !has_come && clock64() - start < 1000000000;) {
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(has_come) : "r"(arrival) : "memory");
    }
    for (unsigned word = 0; word < words && has_come; word++) out[word] = tile[word];
}

// One thread stores a tile of sevens in the first corner.
extern "C" __global__ void store(const __grid_constant__ Map map) {
    __shared__ __align__(1024) unsigned tile[4096];
    for (unsigned& word : tile) word = 7;
    asm volatile("fence.proxy.async;" ::: "memory");
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %2, %2}], [%1];"
                 ::"l"(&map), "r"(shared_address(tile)), "r"(0) : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}
