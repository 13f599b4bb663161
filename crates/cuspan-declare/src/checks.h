// Compares types in CUDA with those of a declaration in Rust. See checks.rs.
// This follows a user's program, so it is C++11 and has only reserved names.

struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

#ifdef __has_builtin
#if __has_builtin(__builtin_offsetof)
#define __CUSPAN_OFFSET(__type, __field) __builtin_offsetof(__type, __field)
#endif
#endif
#ifndef __CUSPAN_OFFSET
#define __CUSPAN_OFFSET(__type, __field) __INTADDR__(&((__type*)0)->__field)
#endif

namespace __cuspan_declared {

template <bool __b> struct __bool { static const bool __value = __b; };
template <class __T> struct __is { typedef __T __type; };
template <class __A, class __B> struct __same : __bool<false> {};
template <class __A> struct __same<__A, __A> : __bool<true> {};

template <class __T> struct __plain : __is<__T> {};
template <class __T> struct __plain<const __T> : __is<__T> {};
template <class __T> struct __plain<volatile __T> : __is<__T> {};
template <class __T> struct __plain<const volatile __T> : __is<__T> {};

// A kernel's parameters.
struct __missing {};
template <int __n, class... __P> struct __nth : __is<__missing> {};
template <int __n, class __First, class... __P> struct __nth<__n, __First, __P...> : __nth<__n - 1, __P...> {};
template <class __First, class... __P> struct __nth<0, __First, __P...> : __is<__First> {};
template <class __Kernel> struct __parameters {
    static const int __count = -1;
    template <int __n> using __at = __missing;
};
template <class... __P> struct __parameters<void(__P...)> {
    static const int __count = sizeof...(__P);
    template <int __n> using __at = typename __nth<__n, __P...>::__type;
};
#ifdef __cpp_noexcept_function_type
template <class... __P> struct __parameters<void(__P...) noexcept> : __parameters<void(__P...)> {};
#endif

// An integer's size, which is negative if it is signed. Other types have 0.
template <class __T> struct __integer { static const int __value = 0; };
#define __CUSPAN_INTEGER(__name) \
    template <> struct __integer<signed __name> { static const int __value = -(int)sizeof(__name); }; \
    template <> struct __integer<unsigned __name> { static const int __value = sizeof(__name); };
__CUSPAN_INTEGER(char) __CUSPAN_INTEGER(short) __CUSPAN_INTEGER(int) __CUSPAN_INTEGER(long) __CUSPAN_INTEGER(long long)

// These take an integer of their size, with either sign.
template <class __T> struct __is_integer_like
    : __bool<__same<__T, char>::__value || __same<__T, bool>::__value || __is_enum(__T)> {};
template <class __T, class __Rust, bool = __is_integer_like<__T>::__value> struct __takes_integer
    : __bool<__integer<__T>::__value == __integer<__Rust>::__value> {};
template <class __T, class __Rust> struct __takes_integer<__T, __Rust, true> : __bool<sizeof(__T) == sizeof(__Rust)> {};

// What an array or a vector such as `float4` is made of. A vector's fields have one type, and fill it.
#define __CUSPAN_FIELD(__name) \
    template <class __T, class __X, class = void> struct __has_##__name : __bool<false> {}; \
    template <class __T, class __X> struct __has_##__name<__T, __X, decltype(void(((__T*)0)->__name))> \
        : __same<decltype(((__T*)0)->__name), __X> {};
__CUSPAN_FIELD(y) __CUSPAN_FIELD(z) __CUSPAN_FIELD(w)
template <class __T, class __X, bool = sizeof(__T) == sizeof(__X) *
    (1 + __has_y<__T, __X>::__value + __has_z<__T, __X>::__value + __has_w<__T, __X>::__value)>
struct __vector_of : __is<__missing> {};
template <class __T, class __X> struct __vector_of<__T, __X, true> : __plain<__X> {};
template <class __T, class = void> struct __part : __is<__missing> {};
template <class __T> struct __part<__T, decltype(void(((__T*)0)->x))> : __vector_of<__T, decltype(((__T*)0)->x)> {};
template <class __T, size_t __n> struct __part<__T[__n], void> : __plain<__T> {};

// Whether a value fits. A number in Rust is given as the same in C++, and checks.rs adds a case for each struct.
template <class __Element, size_t __bytes> struct __array;
template <class __T, class __Rust> struct __fits
    : __bool<__same<__T, __Rust>::__value || (__integer<__Rust>::__value != 0 && __takes_integer<__T, __Rust>::__value)> {};
template <class __T, class __Element, size_t __bytes> struct __fits<__T, __array<__Element, __bytes> >
    : __bool<sizeof(__T) == __bytes && __fits<typename __part<__T>::__type, __Element>::__value> {};
// A field or an element that is a pointer is an address in Rust.
template <class __T> struct __fits<__T*, unsigned long long> : __bool<true> {};

// The elements of a buffer may also be the parts of what a pointer points to, or arrays of that.
template <class __T, class __Rust> struct __points_to
    : __bool<__fits<__T, __Rust>::__value || __fits<typename __part<__T>::__type, __Rust>::__value> {};
template <class __T, class __Element, size_t __bytes> struct __points_to<__T, __array<__Element, __bytes> >
    : __bool<__fits<__T, __array<__Element, __bytes> >::__value || __fits<__T, __Element>::__value> {};

template <class __T> struct __pointer {
    static const bool __is_const = false, __is_mutable = false;
    template <class __Rust> using __takes = __bool<false>;
    static const size_t __alignment = 1;
};
template <class __T> struct __pointee {
    template <class __Rust> using __takes = __points_to<__T, __Rust>;
    static const size_t __alignment = alignof(__T);
};
template <> struct __pointee<void> {
    template <class __Rust> using __takes = __bool<true>;
    static const size_t __alignment = 1;
};
template <class __T> struct __pointer<__T*> : __pointee<typename __plain<__T>::__type> {
    static const bool __is_const = __same<__T, const __T>::__value, __is_mutable = !__is_const;
};

}
