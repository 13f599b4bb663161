// Barriers, warp shuffles and votes, and atomics.

// A block meeting answers with the sum of the values. These are macros, so that each use is a barrier of its own.
#define __syncthreads(...) __cuspan_sync_block(__FILE__, __LINE__, __COUNTER__)
#define __syncthreads_count(...) __cuspan_count_block(__VA_ARGS__, __FILE__, __LINE__, __COUNTER__)
#define __syncthreads_or(...) __cuspan_any_in_block(__VA_ARGS__, __FILE__, __LINE__, __COUNTER__)
#define __syncthreads_and(...) __cuspan_all_in_block(__VA_ARGS__, __FILE__, __LINE__, __COUNTER__)
inline int __cuspan_count_block(int value, const char* file, unsigned line, unsigned use) {
    return __cuspan_meet(__cuspan_block, use, value != 0, file, line);
}
inline void __cuspan_sync_block(const char* file, unsigned line, unsigned use) { __cuspan_count_block(0, file, line, use); }
inline int __cuspan_any_in_block(int value, const char* file, unsigned line, unsigned use) {
    return __cuspan_count_block(value, file, line, use) != 0;
}
inline int __cuspan_all_in_block(int value, const char* file, unsigned line, unsigned use) {
    return __cuspan_count_block(!value, file, line, use) == 0;
}

inline void __threadfence() { __cuspan_fence(); }
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }

// A warp meeting answers with the lanes that came, and leaves their values in `__cuspan.lanes`.
inline void __syncwarp(unsigned mask = ~0u) { __cuspan_meet(__cuspan_warp, mask, 0); }
inline unsigned __activemask() { return __cuspan_meet(__cuspan_active, 0, 0); }

inline unsigned __cuspan_rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
inline int __cuspan_lane() { return __cuspan_rank() % 32; }

template <class T> union __cuspan_word {
    static_assert(sizeof(T) <= 8, "a warp exchanges values of up to 8 bytes");
    unsigned long long bits;
    T value;
};

template <class T> inline __CUSPAN_UNCHECKED T __cuspan_shuffle(unsigned mask, T value, int source) {
    __cuspan_word<T> word = {0};
    word.value = value;
    unsigned came = __cuspan_meet(__cuspan_warp, mask, word.bits);
    word.bits = came >> source & 1 ? __cuspan.lanes[source] : 0xDBDBDBDBDBDBDBDB;
    return word.value;
}

// Each picks a lane from `lane` and `first`, the start of its group of `width`.
#define __CUSPAN_SHUFFLE(name, source)                                               \
    template <class T> inline T name(unsigned mask, T value, int by, int width = 32) { \
        int lane = __cuspan_lane(), first = lane & -width;                           \
        by &= 31;                                                                    \
        return __cuspan_shuffle(mask, value, source);                                \
    }
__CUSPAN_SHUFFLE(__shfl_sync, first + (by & (width - 1)))
__CUSPAN_SHUFFLE(__shfl_up_sync, lane - by < first ? lane : lane - by)
__CUSPAN_SHUFFLE(__shfl_down_sync, lane + by >= first + width ? lane : lane + by)
__CUSPAN_SHUFFLE(__shfl_xor_sync, (lane ^ by) >= first + width ? lane : lane ^ by)

// Each folds `theirs`, the value of every `lane` that came, into `all`.
#define __CUSPAN_VOTE(Result, name, T, start, fold)                     \
    inline __CUSPAN_UNCHECKED Result name(unsigned mask, T value) {     \
        unsigned came = __cuspan_meet(__cuspan_warp, mask, value);      \
        Result all = start;                                             \
        for (int lane = 0; lane < 32; lane++) {                         \
            T theirs = __cuspan.lanes[lane];                            \
            if (came >> lane & 1) all = fold;                           \
        }                                                               \
        return all;                                                     \
    }
__CUSPAN_VOTE(unsigned, __ballot_sync, int, 0, all | (unsigned)(theirs != 0) << lane)
__CUSPAN_VOTE(int, __all_sync, int, 1, all && theirs)
__CUSPAN_VOTE(int, __any_sync, int, 0, all || theirs)
__CUSPAN_VOTE(int, __uni_sync, int, 1, all && !theirs == !value)
__CUSPAN_VOTE(unsigned, __cuspan_match, unsigned long long, 0, all | (unsigned)(theirs == value) << lane)
__CUSPAN_VOTE(unsigned, __reduce_and_sync, unsigned, ~0u, all & theirs)
__CUSPAN_VOTE(unsigned, __reduce_or_sync, unsigned, 0, all | theirs)
__CUSPAN_VOTE(unsigned, __reduce_xor_sync, unsigned, 0, all ^ theirs)
#define __CUSPAN_REDUCTIONS(T)                                                  \
    __CUSPAN_VOTE(T, __reduce_add_sync, T, 0, all + theirs)                     \
    __CUSPAN_VOTE(T, __reduce_min_sync, T, value, theirs < all ? theirs : all)  \
    __CUSPAN_VOTE(T, __reduce_max_sync, T, value, theirs > all ? theirs : all)
__CUSPAN_REDUCTIONS(int) __CUSPAN_REDUCTIONS(unsigned)

template <class T> inline unsigned __match_any_sync(unsigned mask, T value) {
    __cuspan_word<T> word = {0};
    word.value = value;
    return __cuspan_match(mask, word.bits);
}
template <class T> inline unsigned __match_all_sync(unsigned mask, T value, int* same) {
    *same = __match_any_sync(mask, value) == __ballot_sync(mask, 1);
    return *same ? mask : 0;
}

// One kernel thread runs at a time, so an atomic differs from a plain update only for the checker.
#define __CUSPAN_ATOMIC_IN_SCOPE(name, T, result, ...)                     \
    inline __CUSPAN_UNCHECKED T name(T* address, __VA_ARGS__) {            \
        __cuspan_access(address, sizeof(T), __cuspan_atomic);              \
        T old = *address;                                                  \
        *address = result;                                                 \
        return old;                                                        \
    }
#define __CUSPAN_ATOMIC_OF(name, ...)                                      \
    __CUSPAN_ATOMIC_IN_SCOPE(name, __VA_ARGS__)                            \
    __CUSPAN_ATOMIC_IN_SCOPE(name##_block, __VA_ARGS__)                    \
    __CUSPAN_ATOMIC_IN_SCOPE(name##_system, __VA_ARGS__)
#define __CUSPAN_ATOMIC(name, T, result) __CUSPAN_ATOMIC_OF(name, T, result, T value)
#define __CUSPAN_SWAP(T) __CUSPAN_ATOMIC_OF(atomicCAS, T, old == expected ? value : old, T expected, T value)
#define __CUSPAN_ORDERED_ATOMICS(T)                           \
    __CUSPAN_ATOMIC(atomicMin, T, value < old ? value : old)  \
    __CUSPAN_ATOMIC(atomicMax, T, value > old ? value : old)  \
    __CUSPAN_ATOMIC(atomicAnd, T, old & value)                \
    __CUSPAN_ATOMIC(atomicOr, T, old | value)                 \
    __CUSPAN_ATOMIC(atomicXor, T, old ^ value)
#define __CUSPAN_INTEGER_ATOMICS(T)                           \
    __CUSPAN_ORDERED_ATOMICS(T) __CUSPAN_SWAP(T)              \
    __CUSPAN_ATOMIC(atomicAdd, T, old + value) __CUSPAN_ATOMIC(atomicExch, T, value)

__CUSPAN_INTEGER_ATOMICS(int)
__CUSPAN_INTEGER_ATOMICS(unsigned)
__CUSPAN_INTEGER_ATOMICS(unsigned long long)
__CUSPAN_ORDERED_ATOMICS(long long)
__CUSPAN_SWAP(unsigned short)
__CUSPAN_ATOMIC(atomicSub, int, old - value)
__CUSPAN_ATOMIC(atomicSub, unsigned, old - value)
__CUSPAN_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
__CUSPAN_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
__CUSPAN_ATOMIC(atomicAdd, float, old + value)
__CUSPAN_ATOMIC(atomicExch, float, value)

// The atomic update of any type. `value` comes by reference, since a struct that is passed by value escapes the hooks.
template <class T, class Change> __CUSPAN_UNCHECKED T __cuspan_update_unseen(T* address, const T& value, Change change) {
    __cuspan_access(address, sizeof(T), __cuspan_atomic);
    T old = *address;
    *address = change(old, value);
    return old;
}
template <class T, class Change> inline T __cuspan_update(T* address, T value, Change change) {
    return __cuspan_update_unseen(address, value, change);
}

// As templates, these give way to the stand-ins that programs define for older GPUs.
#define __CUSPAN_ADD_IN_SCOPE(name, T, ...) \
    template <class = void> inline T name(T* address, T value) { \
        return __cuspan_update(address, value, [](T a, T b) { return __VA_ARGS__; }); \
    }
#define __CUSPAN_ADD(...) \
    __CUSPAN_ADD_IN_SCOPE(atomicAdd, __VA_ARGS__) __CUSPAN_ADD_IN_SCOPE(atomicAdd_block, __VA_ARGS__) \
    __CUSPAN_ADD_IN_SCOPE(atomicAdd_system, __VA_ARGS__)
__CUSPAN_ADD(double, a + b)
__CUSPAN_ADD(float2, float2{a.x + b.x, a.y + b.y})
__CUSPAN_ADD(float4, float4{a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w})
