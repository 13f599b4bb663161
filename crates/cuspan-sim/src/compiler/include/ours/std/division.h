// Integer division that rounds, from <cuda/cmath>.
#pragma once
#include <cuda/std/cmath>

namespace cuda {
template <class _T, class _U> constexpr std::common_type_t<_T, _U> ceil_div(_T x, _U by) { return x / by + (x % by != 0); }
template <class _T, class _U> constexpr std::common_type_t<_T, _U> round_up(_T x, _U step) {
    return cuda::ceil_div(x, step) * step;
}
template <class _T, class _U> constexpr std::common_type_t<_T, _U> round_down(_T x, _U step) { return x / step * step; }
}
