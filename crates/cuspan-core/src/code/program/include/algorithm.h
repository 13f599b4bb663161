// The parts of <algorithm> that kernels use. Only the newest CUDA has it in `cuda::std`.
#ifndef CUSPAN_ALGORITHM_H
#define CUSPAN_ALGORITHM_H

#include <utility>

namespace std {
template <class _Tp> __host__ __device__ constexpr const _Tp& min(const _Tp& __a, const _Tp& __b) {
    return __b < __a ? __b : __a;
}
template <class _Tp> __host__ __device__ constexpr const _Tp& max(const _Tp& __a, const _Tp& __b) {
    return __a < __b ? __b : __a;
}
template <class _Tp>
__host__ __device__ constexpr const _Tp& clamp(const _Tp& __value, const _Tp& __low, const _Tp& __high) {
    return __value < __low ? __low : __high < __value ? __high : __value;
}
}

#endif
