// Reductions, scans and copies that a group does together.
#pragma once
#include <cooperative_groups.h>

namespace cooperative_groups {

#define __CUSPAN_COMBINER(name, result) \
    template <class _T> struct name { _T operator()(_T x, _T y) const { return result; } };
__CUSPAN_COMBINER(plus, x + y)
__CUSPAN_COMBINER(less, y < x ? y : x)
__CUSPAN_COMBINER(greater, x < y ? y : x)
__CUSPAN_COMBINER(bit_and, x & y)
__CUSPAN_COMBINER(bit_or, x | y)
__CUSPAN_COMBINER(bit_xor, x ^ y)

template <class _T, class _Op = plus<_T>> _T inclusive_scan(const __cuspan_team& group, _T value, _Op op = {}) {
    for (unsigned by = 1; by < group.size(); by *= 2) {
        _T before = group.shfl_up(value, by);
        if (by <= group.thread_rank()) value = op(value, before);
    }
    return value;
}
template <class _T, class _Op = plus<_T>> _T exclusive_scan(const __cuspan_team& group, _T value, _Op op = {}) {
    _T before = group.shfl_up(inclusive_scan(group, value, op), 1);
    return group.thread_rank() ? before : _T{};
}
template <class _T, class _Op> auto reduce(const __cuspan_team& group, _T value, _Op op) {
    return group.shfl(inclusive_scan<decltype(op(value, value))>(group, value, op), group.size() - 1);
}

// These combine the group's total into an atomic. A scan starts from what that held.
template <class _Atomic, class _T, class _Op> _T __cuspan_combine(_Atomic& into, _T total, _Op op) {
    return __cuspan_update(into.__place(), total, op);
}
template <class _Atomic, class _T, class _Op>
void reduce_update_async(const __cuspan_team& group, _Atomic&& into, _T value, _Op op) {
    auto total = reduce(group, value, op);
    if (group.thread_rank() == 0) __cuspan_combine(into, total, op);
}
template <class _Into, class _T, class _Op>
void reduce_store_async(const __cuspan_team& group, _Into* into, _T value, _Op op) {
    auto total = reduce(group, value, op);
    if (group.thread_rank() == 0) *into = total;
}
template <class _Atomic, class _T, class _Op>
auto reduce_store_async(const __cuspan_team& group, _Atomic&& into, _T value, _Op op) -> decltype(into.store(value)) {
    auto total = reduce(group, value, op);
    if (group.thread_rank() == 0) into.store(total);
}
template <class _Atomic, class _T, class _Op = plus<_T>>
_T inclusive_scan_update(const __cuspan_team& group, _Atomic&& into, _T value, _Op op = {}) {
    _T total = reduce(group, value, op), start = invoke_one_broadcast(group, [&] { return __cuspan_combine(into, total,
        op); });
    return op(start, inclusive_scan(group, value, op));
}
template <class _Atomic, class _T, class _Op = plus<_T>>
_T exclusive_scan_update(const __cuspan_team& group, _Atomic&& into, _T value, _Op op = {}) {
    _T total = reduce(group, value, op), start = invoke_one_broadcast(group, [&] { return __cuspan_combine(into, total,
        op); });
    _T before = exclusive_scan(group, value, op);
    return group.thread_rank() ? op(start, before) : start;
}

// Each thread copies its share at once, so the whole has arrived only after `wait`.
template <class _Group> void memcpy_async(const _Group& group, void* to, const void* from, size_t len) {
    size_t share = (len + group.size() - 1) / group.size(), start = min(share * (size_t)group.thread_rank(), len);
    memcpy((char*)to + start, (const char*)from + start, min(share, len - start));
}
template <class _Group, class _T> void memcpy_async(const _Group& group, _T* to, size_t room, const _T* from, size_t count) {
    memcpy_async(group, to, from, min(room, count) * sizeof(_T));
}
template <class _Group> void wait(const _Group& group, __cuspan_call_site at = {}) { group.sync(at); }
template <unsigned _Stages, class _Group> void wait_prior(const _Group& group, __cuspan_call_site at = {}) { group.sync(at); }

}
