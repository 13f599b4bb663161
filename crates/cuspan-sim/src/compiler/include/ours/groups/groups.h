// Cooperative groups: the grid, the block, its tiles, and the threads of a warp that run together.
#pragma once

namespace cooperative_groups {

// Where a program calls a function that is a barrier, as its default argument.
struct __cuspan_call_site {
    const char* file;
    unsigned line;
    __cuspan_call_site(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) : file(file), line(line) {}
};

// Waits for the `size` threads of a tile that spans warps. `kernel/threads.rs` reads the size.
inline void __cuspan_sync_tile(unsigned size) { __cuspan_meet(__cuspan_block, 0, (unsigned long long)size << 32); }

// Where the threads of such a tile leave their values for each other.
inline __CUSPAN_UNCHECKED unsigned long long __cuspan_across_warps(unsigned size, unsigned long long word, unsigned rank) {
    static unsigned long long __cuspan_words[1024];
    __cuspan_words[__cuspan_rank()] = word;
    __cuspan_sync_tile(size);
    word = __cuspan_words[(__cuspan_rank() & -size) + rank];
    __cuspan_sync_tile(size);
    return word;
}

// Any group within a block. It is the lanes in `__lanes`, or without any the tile of `__span` threads, or else the block.
class thread_group {
public:
    unsigned __lanes, __span;

    unsigned num_threads() const {
        return __lanes ? __popc(__lanes) : __span ? __span : blockDim.x * blockDim.y * blockDim.z;
    }
    unsigned size() const { return num_threads(); }
    unsigned thread_rank() const {
        return __lanes ? __popc(__lanes & ((1u << __cuspan_lane()) - 1)) : __cuspan_rank() & (__span - 1);
    }
    void sync(__cuspan_call_site at = {}) const {
        __lanes ? __syncwarp(__lanes) : __span ? __cuspan_sync_tile(__span) : __cuspan_sync_block(at.file, at.line, 0);
    }
};

class thread_block : public thread_group {
public:
    static void sync(__cuspan_call_site at = {}) { __cuspan_sync_block(at.file, at.line, 0); }
    static unsigned thread_rank() { return __cuspan_rank(); }
    static unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
    static unsigned size() { return num_threads(); }
    static dim3 group_index() { return blockIdx; }
    static dim3 thread_index() { return threadIdx; }
    static dim3 dim_threads() { return blockDim; }
    static dim3 group_dim() { return blockDim; }

    // Arriving need not wait, so the whole barrier can stand where the thread does.
    struct arrival_token {};
    static arrival_token barrier_arrive() { return {}; }
    static void barrier_wait(arrival_token&&) { sync({"barrier_wait", 0}); }
};

template <unsigned _Threads = 1024> struct block_tile_memory { char __unused; };
inline thread_block this_thread_block() { return {}; }
template <unsigned _Threads> thread_block this_thread_block(block_tile_memory<_Threads>&) { return {}; }

void __cuspan_sync_grid()
    __attribute__((error("the simulator does not model grid_group::sync, since blocks run one after another")));

class grid_group {
public:
    void sync(__cuspan_call_site = {}) const { __cuspan_sync_grid(); }
    static dim3 block_index() { return blockIdx; }
    static dim3 dim_blocks() { return gridDim; }
    static dim3 group_dim() { return gridDim; }
    static dim3 dim_threads() { return {gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z}; }
    static dim3 thread_index() {
        return {blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
            blockIdx.z * blockDim.z + threadIdx.z};
    }
    static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
    static unsigned long long block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z); }
    static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
    static unsigned long long size() { return num_threads(); }
    static unsigned long long thread_rank() { return block_rank() * thread_block::size() + __cuspan_rank(); }
};
inline grid_group this_grid() { return {}; }

// A group whose threads can exchange values.
class __cuspan_team : public thread_group {
public:
    unsigned __place, __siblings;

    unsigned meta_group_rank() const { return __place; }
    unsigned meta_group_size() const { return __siblings; }

    template <class _T> _T shfl(_T value, unsigned rank) const {
        rank %= size();
        for (size_t at = 0; at < sizeof(_T); at += 8) {
            unsigned long long word = 0;
            size_t len = min(sizeof(_T) - at, sizeof word);
            memcpy(&word, (char*)&value + at, len);
            word = __lanes ? __cuspan_shuffle(__lanes, word, __fns(__lanes, 0,
            rank + 1)) : __cuspan_across_warps(__span, word, rank);
            memcpy((char*)&value + at, &word, len);
        }
        return value;
    }
    template <class _T> _T shfl_up(_T value, unsigned by) const {
        return shfl(value, thread_rank() - (by <= thread_rank() ? by : 0));
    }
    template <class _T> _T shfl_down(_T value, unsigned by) const {
        return shfl(value, thread_rank() + (by < size() - thread_rank() ? by : 0));
    }

    int any(int holds) const {
        if (__lanes) return __any_sync(__lanes, holds);
        for (unsigned by = 1; by < __span; by *= 2) holds |= shfl(holds, thread_rank() ^ by);
        return holds != 0;
    }
    int all(int holds) const { return !any(!holds); }
    unsigned ballot(int holds) const { return __by_rank(__ballot_sync(__lanes, holds)); }
    template <class _T> unsigned match_any(_T value) const { return __by_rank(__match_any_sync(__lanes, value)); }
    template <class _T> unsigned match_all(_T value, int& same) const {
        return __by_rank(__match_all_sync(__lanes, value, &same));
    }

    // From a bit for each lane to a bit for each rank.
    unsigned __by_rank(unsigned lanes) const {
        unsigned ranks = 0;
        for (int lane = 31; lane >= 0; lane--) {
            if (__lanes >> lane & 1) ranks = ranks << 1 | (lanes >> lane & 1);
        }
        return ranks;
    }

    // This thread's part, once `whole` is cut into parts of `size` threads.
    static __cuspan_team __tile(const thread_group& whole, unsigned size) {
        unsigned place = whole.thread_rank() / size, lanes = 0;
        if (whole.__lanes) {
            for (unsigned rank = place * size; rank < min((place + 1) * size, whole.size()); rank++) {
                lanes |= 1u << __fns(whole.__lanes, 0, rank + 1);
            }
        } else if (size <= 32) {
            lanes = ~0u >> (32 - size) << (__cuspan_lane() & -size);
        }
        return {{lanes, size}, place, (whole.size() + size - 1) / size};
    }
};

class coalesced_group : public __cuspan_team {};
inline coalesced_group coalesced_threads() { return {{{__activemask(), 0}, 0, 1}}; }

template <unsigned _Size, class _Parent = void> class thread_block_tile : public __cuspan_team {
    static_assert(_Size > 0 && _Size <= 512 && (_Size & (_Size - 1)) == 0, "a tile's size is a power of two up to 512");

public:
    explicit thread_block_tile(const __cuspan_team& team) : __cuspan_team(team) {}
    template <class _Other> thread_block_tile(const thread_block_tile<_Size, _Other>& tile) : __cuspan_team(tile) {}
    static constexpr unsigned num_threads() { return _Size; }
    static constexpr unsigned size() { return _Size; }
    static unsigned thread_rank() { return __cuspan_rank() % _Size; }
    template <class _T> _T shfl_xor(_T value, unsigned by) const { return shfl(value, thread_rank() ^ by); }
};

template <unsigned _Size, class _Parent> thread_block_tile<_Size, _Parent> tiled_partition(const _Parent& whole) {
    return thread_block_tile<_Size, _Parent>(__cuspan_team::__tile(whole, _Size));
}
inline thread_group tiled_partition(const thread_group& whole, unsigned size) { return __cuspan_team::__tile(whole, size); }
inline coalesced_group tiled_partition(const coalesced_group& whole, unsigned size) {
    return {__cuspan_team::__tile(whole, size)};
}
inline thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

inline coalesced_group binary_partition(const __cuspan_team& whole, bool side) {
    unsigned lanes = __match_any_sync(whole.__lanes, (int)side);
    bool is_split = __any_sync(whole.__lanes, side) & __any_sync(whole.__lanes, !side);
    return {{{lanes, 0}, is_split && side, 1u + is_split}};
}
// The parts are numbered by their first lanes.
template <class _Label> coalesced_group labeled_partition(const __cuspan_team& whole, _Label label) {
    if constexpr (__is_same(_Label, bool)) return binary_partition(whole, label);
    unsigned lanes = __match_any_sync(whole.__lanes, label), first = lanes & -lanes;
    unsigned firsts = __ballot_sync(whole.__lanes, first == 1u << __cuspan_lane());
    return {{{lanes, 0}, (unsigned)__popc(firsts & (first - 1)), (unsigned)__popc(firsts)}};
}

template <class _Group> void sync(const _Group& group, __cuspan_call_site at = {}) { group.sync(at); }
template <class _Group> void synchronize(const _Group& group, __cuspan_call_site at = {}) { group.sync(at); }
template <class _Group> auto thread_rank(const _Group& group) { return group.thread_rank(); }
template <class _Group> auto group_size(const _Group& group) { return group.size(); }

template <class _Group, class _Function, class... _Arguments>
void invoke_one(const _Group& group, _Function&& function, _Arguments&&... arguments) {
    if (group.thread_rank() == 0) function(static_cast<_Arguments&&>(arguments)...);
}
template <class _Group, class _Function, class... _Arguments>
auto invoke_one_broadcast(const _Group& group, _Function&& function, _Arguments&&... arguments) {
    auto call = [&] { return function(static_cast<_Arguments&&>(arguments)...); };
    return group.shfl(group.thread_rank() == 0 ? call() : decltype(call()){}, 0);
}

}
