// Spells a kernel's parameters in the name of a kernel that is never defined. See probe.rs.
// This follows a user's program, so it is C++11 and has only reserved names.

template <class __Base, int __size, int __enum, int __pointer, int __constant> struct __cuspan_parameter;
template <class... __Parameters> struct __cuspan_signature;
struct __cuspan_no_kernel;

// 0 for a type that has no size.
template <class __T, class = char> struct __cuspan_size { enum { __value = 0 }; };
template <class __T> struct __cuspan_size<__T, decltype(char(sizeof(__T)))> { enum { __value = sizeof(__T) }; };

// Strips `const`, `volatile` and the extents of arrays.
template <class __T, int __p, int __c> struct __cuspan_base {
    typedef __cuspan_parameter<__T, (int)__cuspan_size<__T>::__value, __is_enum(__T), __p, __c> __type;
};
template <class __T, int __p, int __c> struct __cuspan_unqualified : __cuspan_base<__T, __p, __c> {};
template <class __T, int __p, int __c> struct __cuspan_unqualified<const __T, __p, __c> : __cuspan_unqualified<__T, __p, 1> {};
template <class __T, int __p, int __c> struct __cuspan_unqualified<volatile __T, __p, __c> : __cuspan_unqualified<__T, __p, __c> {};
template <class __T, int __p, int __c> struct __cuspan_unqualified<const volatile __T, __p, __c> : __cuspan_unqualified<__T, __p, 1> {};
template <class __T, decltype(sizeof 0) __n, int __p, int __c> struct __cuspan_base<__T[__n], __p, __c> : __cuspan_unqualified<__T, __p, __c> {};

template <class __T> struct __cuspan_describe_parameter : __cuspan_unqualified<__T, 0, 0> {};
template <class __T> struct __cuspan_describe_parameter<__T*> : __cuspan_unqualified<__T, 1, 0> {};
template <class __T> struct __cuspan_describe_parameter<__T&> : __cuspan_unqualified<__T, 1, 0> {};

template <class __T> struct __cuspan_describe_kernel { typedef __cuspan_no_kernel __type; };
template <class __T> struct __cuspan_describe_kernel<__T*> : __cuspan_describe_kernel<__T> {};
template <class... __P> struct __cuspan_describe_kernel<void(__P...)> {
    typedef __cuspan_signature<typename __cuspan_describe_parameter<__P>::__type...> __type;
};
#ifdef __cpp_noexcept_function_type
template <class... __P> struct __cuspan_describe_kernel<void(__P...) noexcept> : __cuspan_describe_kernel<void(__P...)> {};
#endif

// A device function may have a kernel's name. The second overload takes a fallback.
template <class... __P> __device__ auto __cuspan_kernel_among(void (*)(__P...)) -> void (*)(__P...);
__device__ int __cuspan_kernel_among(int);

template <class> __global__ void __cuspan_probe();

// `::name` finds a name in here only if the program has not declared that name itself.
namespace __cuspan_fallback {}
using namespace __cuspan_fallback;
