// Atomics as types. One kernel thread runs at a time, so a memory order only tells the checker of a fence.
#pragma once
#include <cuda/std/type_traits>

namespace cuda {

namespace std {
enum memory_order { memory_order_relaxed, memory_order_consume, memory_order_acquire, memory_order_release,
    memory_order_acq_rel, memory_order_seq_cst };
inline void atomic_thread_fence(memory_order) { __threadfence(); }
inline void atomic_signal_fence(memory_order) {}
}
using std::memory_order, std::memory_order_relaxed, std::memory_order_consume, std::memory_order_acquire,
    std::memory_order_release,
    std::memory_order_acq_rel, std::memory_order_seq_cst;
enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread };
inline void atomic_thread_fence(memory_order, thread_scope = thread_scope_system) { __threadfence(); }

template <class _T> __CUSPAN_UNCHECKED _T __cuspan_load(const _T* address) {
    __cuspan_access(address, sizeof(_T), __cuspan_atomic_read);
    return *address;
}

// `_Self::__place` says where the value is.
template <class _Self, class _T> struct __cuspan_operations {
    typedef _T value_type;
    typedef std::conditional_t<std::is_pointer_v<_T>, ptrdiff_t, _T> difference_type;
    static constexpr bool is_always_lock_free = true;
    bool is_lock_free() const { return true; }

    template <class _Change> _T __update(memory_order order, _Change change) const {
        if (order >= memory_order_release) __threadfence();
        return __cuspan_update(static_cast<const _Self*>(this)->__place(), _T(), [change](_T old,
            _T) -> _T { return change(old); });
    }
    _T load(memory_order = {}) const { return __cuspan_load(static_cast<const _Self*>(this)->__place()); }
    operator _T() const { return load(); }
    _T exchange(_T value, memory_order order = memory_order_seq_cst) const { return __update(order, [=](_T) { return value; }); }
    void store(_T value, memory_order order = memory_order_seq_cst) const { exchange(value, order); }

    static bool __same(_T a, _T b) {
        unsigned __int128 first = 0, second = 0;
        return memcpy(&first, &a, sizeof a), memcpy(&second, &b, sizeof b), first == second;
    }
    bool compare_exchange_strong(_T& expected, _T value, memory_order order = memory_order_seq_cst, memory_order = {}) const {
        _T wanted = expected, found = __update(order, [=](_T old) { return __same(old, wanted) ? value : old; });
        return __same(found, wanted) || (expected = found, false);
    }
    bool compare_exchange_weak(_T& expected, _T value, memory_order order = memory_order_seq_cst, memory_order = {}) const {
        return compare_exchange_strong(expected, value, order);
    }

#define __CUSPAN_FETCH(name, result) \
    _T fetch_##name(difference_type value, memory_order order = memory_order_seq_cst) const { \
        return __update(order, [=](_T old) { return result; }); \
    }
#define __CUSPAN_FETCH_WITH(name, op) \
    __CUSPAN_FETCH(name, old op value) _T operator op##=(difference_type value) const { return fetch_##name(value) op value; }
    __CUSPAN_FETCH_WITH(add, +) __CUSPAN_FETCH_WITH(sub, -) __CUSPAN_FETCH_WITH(and, &) __CUSPAN_FETCH_WITH(or,
        |) __CUSPAN_FETCH_WITH(xor, ^)
    __CUSPAN_FETCH(min, value < old ? value : old) __CUSPAN_FETCH(max, old < value ? value : old)
    _T operator++() const { return *this += 1; }
    _T operator--() const { return *this -= 1; }
    _T operator++(int) const { return fetch_add(1); }
    _T operator--(int) const { return fetch_sub(1); }
};

template <class _T, thread_scope = thread_scope_system> struct atomic;
template <class _T, thread_scope _Scope> struct atomic : __cuspan_operations<atomic<_T, _Scope>, _T> {
    __align__(sizeof(_T)) _T __value;
    atomic() = default;
    atomic(const atomic&) = delete;
    constexpr atomic(_T value) : __value(value) {}
    _T operator=(_T value) { return this->store(value), value; }
    _T* __place() const { return const_cast<_T*>(&__value); }
};

template <class _T, thread_scope = thread_scope_system> struct atomic_ref;
template <class _T, thread_scope _Scope> struct atomic_ref : __cuspan_operations<atomic_ref<_T, _Scope>, _T> {
    static constexpr size_t required_alignment = sizeof(_T);
    _T* __target;
    explicit atomic_ref(_T& target) : __target(&target) {}
    _T operator=(_T value) const { return this->store(value), value; }
    _T* __place() const { return __target; }
};

namespace std {
template <class _T> using atomic = cuda::atomic<_T>;
template <class _T> struct atomic_ref : cuda::atomic_ref<_T> {
    explicit atomic_ref(_T& target) : cuda::atomic_ref<_T>(target) {}
    using cuda::atomic_ref<_T>::operator=;
};
typedef atomic<bool> atomic_bool;
typedef atomic<int> atomic_int;
typedef atomic<unsigned> atomic_uint;
typedef atomic<long long> atomic_llong;
typedef atomic<unsigned long long> atomic_ullong;
}

}
