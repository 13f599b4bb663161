// Cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda_pipeline.h>

#define CHECK(...) atomicAdd(counts + 2 * (__LINE__ - 1) + bool(__VA_ARGS__), 1)

namespace cg = cooperative_groups;

struct Wide { double first; int second, third; };

__device__ int sum_through_memory(cg::thread_group group, int* room, int value) {
    for (int half = group.size() / 2; half > 0; half /= 2) {
        room[group.thread_rank()] = value;
        group.sync();
        if (group.thread_rank() < half) value += room[group.thread_rank() + half];
        cg::sync(group);
    }
    return value;
}

extern "C" __global__ void tiles(unsigned* counts, int* zeros) {
    __shared__ int room[128];
    int me = threadIdx.x, rank = me % 8, first = me - rank;
    cg::grid_group grid = cg::this_grid();
    cg::thread_block block = cg::this_thread_block();
    CHECK(grid.thread_rank() == blockIdx.x * 128 + me && grid.size() == 256 && grid.block_rank() == blockIdx.x);
    CHECK(block.thread_rank() == me && block.size() == 128 && block.group_index().x == blockIdx.x);
    cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    auto tile = cg::tiled_partition<8>(warp);
    CHECK(warp.meta_group_rank() == me / 32 && warp.meta_group_size() == 4);
    CHECK(tile.thread_rank() == rank && tile.meta_group_rank() == me % 32 / 8 && tile.meta_group_size() == 4);
    CHECK(tile.shfl(me, 11) == first + 3);
    CHECK(tile.shfl_xor(me, 5) == (me ^ 5));
    CHECK(tile.shfl_up(me, 3) == (rank < 3 ? me : me - 3));
    CHECK(tile.shfl_down(me, 3) == (rank > 4 ? me : me + 3));
    Wide wide = warp.shfl(Wide{me * 0.5, me, -me}, 1);
    CHECK(wide.second == me / 32 * 32 + 1 && wide.first == wide.second * 0.5 && wide.third == -wide.second);
    CHECK(tile.ballot(rank % 3 == 0) == 0x49);
    CHECK(!!tile.any(me == 9) == (first == 8));
    CHECK(!!tile.all(me != 9) == (first != 8));
    CHECK(tile.match_any(rank / 4) == (rank < 4 ? 0x0F : 0xF0));
    int same;
    CHECK(tile.match_all(first, same) == 0xFF && same);
    CHECK(cg::reduce(tile, me, cg::plus<int>()) == 8 * first + 28);
    CHECK(cg::reduce(warp, (float)me, cg::greater<float>()) == (me | 31));
    CHECK(cg::reduce(tile, me, [](int x, int y) { return x < y ? x : y; }) == first);
    CHECK(cg::inclusive_scan(tile, rank) == rank * (rank + 1) / 2);
    CHECK(cg::exclusive_scan(warp, 2) == me % 32 * 2);
    int total = sum_through_memory(block, room, me);
    CHECK(me > 0 || total == 127 * 64);
    total = sum_through_memory(cg::tiled_partition(block, 16), room + me / 16 * 16, 3);
    CHECK(me % 16 > 0 || total == 48);
    cuda::atomic_ref<int, cuda::thread_scope_block> sum(zeros[blockIdx.x]);
    cg::reduce_update_async(warp, sum, me, cg::plus<int>());
    block.sync();
    CHECK(sum.load() == 127 * 64);
}

extern "C" __global__ void large_tiles(unsigned* counts, int*) {
    int me = threadIdx.x;
    cg::thread_block block = cg::this_thread_block();
    auto tile = cg::tiled_partition<128>(block);
    CHECK(tile.thread_rank() == me % 128 && tile.meta_group_rank() == me / 128);
    // One tile meets more often than the other.
    if (me >= 128) {
        CHECK(tile.shfl(me, 70) == 198);
    }
    CHECK(cg::reduce(tile, me, cg::plus<int>()) == 127 * 64 + me / 128 * 128 * 128);
    CHECK(cg::inclusive_scan(tile, 1) == me % 128 + 1);
    CHECK(!!tile.any(me == 200) == (me >= 128));
    CHECK(__syncthreads_count(me < 100) == 100);
}

extern "C" __global__ void coalesced(unsigned* counts, int*) {
    int lane = threadIdx.x % 32;
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    cg::coalesced_group third = cg::labeled_partition(warp, lane % 3);
    CHECK(third.thread_rank() == lane / 3 && third.size() == (lane % 3 == 2 ? 10 : 11));
    CHECK(third.meta_group_rank() == lane % 3 && third.meta_group_size() == 3);
    CHECK(third.shfl(lane, 2) == lane % 3 + 6);
    CHECK(third.shfl_up(lane, 1) == (lane < 3 ? lane : lane - 3));
    CHECK(third.ballot(lane < 9) == 7);
    CHECK(cg::reduce(third, 1, cg::plus<int>()) == third.size());
    CHECK(cg::exclusive_scan(third, 1) == lane / 3);
    cg::coalesced_group side = cg::binary_partition(warp, lane > 19);
    CHECK(side.size() == (lane > 19 ? 12 : 20) && side.thread_rank() == lane % 20);
    CHECK(side.meta_group_rank() == (lane > 19) && side.meta_group_size() == 2);
    // Which lanes run together is the GPU's choice.
    if (lane % 2) {
        cg::coalesced_group active = cg::coalesced_threads();
        CHECK(active.size() <= 16 && cg::inclusive_scan(active, 1) == active.thread_rank() + 1);
        CHECK(cg::invoke_one_broadcast(active, [&] { return lane; }) % 2 == 1);
    }
}

__device__ int squares[10] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81};

extern "C" __global__ void copies(unsigned* counts, int*) {
    __shared__ int together[10], alone[96];
    int me = threadIdx.x;
    cg::thread_block block = cg::this_thread_block();
    cg::memcpy_async(block, together, squares, sizeof squares);
    cg::wait(block);
    CHECK(together[me % 10] == me % 10 * (me % 10));
    __pipeline_memcpy_async(alone + me, squares + me % 10, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    CHECK(alone[me] == together[me % 10]);
}
