// What NVRTC has with no include, where that depends on the options. It is read before the program.

#ifdef __CUDACC_RDC__
#include <cuda_device_runtime_api.h>
#endif

namespace std {
#ifndef __CUSPAN_NO_MOVE
template <class _T> struct __cuspan_bare { typedef _T type; };
template <class _T> struct __cuspan_bare<_T&> { typedef _T type; };
template <class _T> constexpr typename __cuspan_bare<_T>::type&& move(_T&& __x) noexcept {
    return static_cast<typename __cuspan_bare<_T>::type&&>(__x);
}
template <class _T> constexpr _T&& forward(typename __cuspan_bare<_T>::type& __x) noexcept { return static_cast<_T&&>(__x); }
template <class _T>
constexpr _T&& forward(typename __cuspan_bare<_T>::type&& __x) noexcept { return static_cast<_T&&>(__x); }
#endif

#ifndef __CUSPAN_NO_INITIALIZER_LIST
// g++ fills in these two fields itself.
template <class _T> class initializer_list {
    const _T* __first = nullptr;
    size_t __count = 0;
    constexpr initializer_list(const _T* __f, size_t __c) : __first(__f), __count(__c) {}

public:
    typedef _T value_type;
    typedef const _T *iterator, *const_iterator;
    constexpr initializer_list() noexcept {}
    constexpr size_t size() const noexcept { return __count; }
    constexpr const _T* begin() const noexcept { return __first; }
    constexpr const _T* end() const noexcept { return __first + __count; }
};
#endif
}
