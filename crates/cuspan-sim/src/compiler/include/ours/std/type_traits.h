// Questions about types, and changes to them.
#pragma once
#include <cuda/std/cstddef>
#include <cuda/std/cstdint>

namespace cuda::std {

template <class _T, _T __v> struct integral_constant {
    static constexpr _T value = __v;
    typedef _T value_type;
    typedef integral_constant type;
    constexpr operator _T() const noexcept { return __v; }
    constexpr _T operator()() const noexcept { return __v; }
};
template <bool __v> using bool_constant = integral_constant<bool, __v>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;
template <class...> using void_t = void;

template <class _T> struct type_identity { typedef _T type; };
template <class _T> using type_identity_t = typename type_identity<_T>::type;
template <bool, class _T = void> struct enable_if {};
template <class _T> struct enable_if<true, _T> : type_identity<_T> {};
template <bool __v, class _T = void> using enable_if_t = typename enable_if<__v, _T>::type;
template <bool, class _T, class _U> struct conditional : type_identity<_T> {};
template <class _T, class _U> struct conditional<false, _T, _U> : type_identity<_U> {};
template <bool __v, class _T, class _U> using conditional_t = typename conditional<__v, _T, _U>::type;

// A change or a question has a general answer, and a `CASE` for each pattern that differs.
#define __CUSPAN_CHANGE(name, ...)                                       \
    template <class _T> struct name : type_identity<__VA_ARGS__> {};     \
    template <class _T> using name##_t = typename name<_T>::type;
#define __CUSPAN_CHANGE_CASE(name, pattern) template <class _T> struct name<pattern> : type_identity<_T> {};
#define __CUSPAN_ASK(name, ...)                                          \
    template <class _T> struct name : bool_constant<(__VA_ARGS__)> {};   \
    template <class _T> constexpr bool name##_v = name<_T>::value;
#define __CUSPAN_ASK_CASE(name, pattern) template <class _T> struct name<pattern> : true_type {};
#define __CUSPAN_ASK_2(name, ...)                                                  \
    template <class _T, class _U> struct name : bool_constant<(__VA_ARGS__)> {};   \
    template <class _T, class _U> constexpr bool name##_v = name<_T, _U>::value;
#define __CUSPAN_ASK_MANY(name, ...)                                                  \
    template <class _T, class... _A> struct name : bool_constant<(__VA_ARGS__)> {};   \
    template <class _T, class... _A> constexpr bool name##_v = name<_T, _A...>::value;

__CUSPAN_CHANGE(remove_const, _T) __CUSPAN_CHANGE_CASE(remove_const, const _T)
__CUSPAN_CHANGE(remove_volatile, _T) __CUSPAN_CHANGE_CASE(remove_volatile, volatile _T)
__CUSPAN_CHANGE(remove_reference, _T) __CUSPAN_CHANGE_CASE(remove_reference,
    _T&) __CUSPAN_CHANGE_CASE(remove_reference, _T&&)
__CUSPAN_CHANGE(remove_extent, _T) __CUSPAN_CHANGE_CASE(remove_extent, _T[])
template <class _T, size_t _N> struct remove_extent<_T[_N]> : type_identity<_T> {};
__CUSPAN_CHANGE(remove_all_extents, _T)
template <class _T> struct remove_all_extents<_T[]> : remove_all_extents<_T> {};
template <class _T, size_t _N> struct remove_all_extents<_T[_N]> : remove_all_extents<_T> {};
__CUSPAN_CHANGE(remove_cv, remove_const_t<remove_volatile_t<_T>>)
__CUSPAN_CHANGE(remove_cvref, remove_cv_t<remove_reference_t<_T>>)
__CUSPAN_CHANGE(remove_pointer, _T) __CUSPAN_CHANGE_CASE(remove_pointer, _T*) __CUSPAN_CHANGE_CASE(remove_pointer, _T* const)
__CUSPAN_CHANGE_CASE(remove_pointer, _T* volatile) __CUSPAN_CHANGE_CASE(remove_pointer, _T* const volatile)
__CUSPAN_CHANGE(add_const, const _T) __CUSPAN_CHANGE(add_volatile, volatile _T) __CUSPAN_CHANGE(add_cv, const volatile _T)
__CUSPAN_CHANGE(add_pointer, remove_reference_t<_T>*)
__CUSPAN_CHANGE(underlying_type, __underlying_type(_T))

template <class _T, class = void> struct __cuspan_references { typedef _T left, right; };
template <class _T> struct __cuspan_references<_T, void_t<_T&>> { typedef _T &left, &&right; };
__CUSPAN_CHANGE(add_lvalue_reference, typename __cuspan_references<_T>::left)
__CUSPAN_CHANGE(add_rvalue_reference, typename __cuspan_references<_T>::right)
template <class _T> add_rvalue_reference_t<_T> declval() noexcept;

template <class _T, class... _A> constexpr bool __cuspan_among = (__is_same(remove_cv_t<_T>, _A) || ...);
__CUSPAN_ASK_2(is_same, __is_same(_T, _U))
__CUSPAN_ASK(is_void, __cuspan_among<_T, void>)
__CUSPAN_ASK(is_null_pointer, __cuspan_among<_T, nullptr_t>)
__CUSPAN_ASK(is_floating_point, __cuspan_among<_T, float, double, long double>)
__CUSPAN_ASK(is_integral, __cuspan_among<_T, bool, char, wchar_t, char16_t, char32_t, signed char, short, int, long,
    long long, __int128,
                                         unsigned char, unsigned short, unsigned, unsigned long, unsigned long long,
                                         unsigned __int128>)
__CUSPAN_ASK(is_const, false) __CUSPAN_ASK_CASE(is_const, const _T)
__CUSPAN_ASK(is_volatile, false) __CUSPAN_ASK_CASE(is_volatile, volatile _T)
__CUSPAN_ASK(is_lvalue_reference, false) __CUSPAN_ASK_CASE(is_lvalue_reference, _T&)
__CUSPAN_ASK(is_rvalue_reference, false) __CUSPAN_ASK_CASE(is_rvalue_reference, _T&&)
__CUSPAN_ASK(is_reference, !__is_same(_T, remove_reference_t<_T>))
__CUSPAN_ASK(is_pointer, !__is_same(_T, remove_pointer_t<_T>))
__CUSPAN_ASK(is_array, !__is_same(_T, remove_extent_t<_T>))
__CUSPAN_ASK(is_function, !is_const_v<const _T> && !is_reference_v<_T>)
__CUSPAN_ASK(is_member_pointer, false)
template <class _T, class _U> struct is_member_pointer<_T _U::*> : true_type {};
__CUSPAN_ASK(is_arithmetic, is_integral_v<_T> || is_floating_point_v<_T>)
__CUSPAN_ASK(is_fundamental, is_arithmetic_v<_T> || is_void_v<_T> || is_null_pointer_v<_T>)
__CUSPAN_ASK(is_compound, !is_fundamental_v<_T>)
__CUSPAN_ASK(is_object, !is_function_v<_T> && !is_reference_v<_T> && !is_void_v<_T>)
__CUSPAN_ASK(is_scalar, is_object_v<_T> && !is_array_v<_T> && !__is_class(_T) && !__is_union(_T))
__CUSPAN_ASK(is_signed, is_arithmetic_v<_T> && conditional_t<is_arithmetic_v<_T>, _T, int>(-1) < 0)
__CUSPAN_ASK(is_unsigned, is_arithmetic_v<_T> && !is_signed_v<_T>)

#define __CUSPAN_ASK_GXX(name) __CUSPAN_ASK(name, __##name(_T))
__CUSPAN_ASK_GXX(is_class) __CUSPAN_ASK_GXX(is_union) __CUSPAN_ASK_GXX(is_enum) __CUSPAN_ASK_GXX(is_empty)
__CUSPAN_ASK_GXX(is_final) __CUSPAN_ASK_GXX(is_abstract) __CUSPAN_ASK_GXX(is_polymorphic) __CUSPAN_ASK_GXX(is_aggregate)
__CUSPAN_ASK_GXX(is_pod) __CUSPAN_ASK_GXX(is_trivial) __CUSPAN_ASK_GXX(is_trivially_copyable) __CUSPAN_ASK_GXX(is_standard_layout)
__CUSPAN_ASK_GXX(has_virtual_destructor) __CUSPAN_ASK_GXX(has_unique_object_representations)
__CUSPAN_ASK(is_trivially_destructible, __has_trivial_destructor(_T))
__CUSPAN_ASK_2(is_base_of, __is_base_of(_T, _U))

#define __CUSPAN_ASK_MAKING(how)                                                                                     \
    __CUSPAN_ASK_MANY(how##constructible, __##how##constructible(_T, _A...))                                         \
    __CUSPAN_ASK_2(how##assignable, __##how##assignable(_T, _U))                                                     \
    __CUSPAN_ASK(how##default_constructible, how##constructible_v<_T>)                                               \
    __CUSPAN_ASK(how##copy_constructible, how##constructible_v<_T, add_lvalue_reference_t<const _T>>)                \
    __CUSPAN_ASK(how##move_constructible, how##constructible_v<_T, add_rvalue_reference_t<_T>>)                      \
    __CUSPAN_ASK(how##copy_assignable, how##assignable_v<add_lvalue_reference_t<_T>, add_lvalue_reference_t<const _T>>) \
    __CUSPAN_ASK(how##move_assignable, how##assignable_v<add_lvalue_reference_t<_T>, add_rvalue_reference_t<_T>>)
__CUSPAN_ASK_MAKING(is_) __CUSPAN_ASK_MAKING(is_trivially_) __CUSPAN_ASK_MAKING(is_nothrow_)

__CUSPAN_CHANGE(decay, conditional_t<is_array_v<remove_reference_t<_T>> || is_function_v<remove_reference_t<_T>>,
                                     add_pointer_t<remove_extent_t<remove_reference_t<_T>>>, remove_cvref_t<_T>>)

template <class _Void, class _F, class... _A> struct __cuspan_call : false_type { struct result {}; };
template <class _F, class... _A>
struct __cuspan_call<void_t<decltype(declval<_F>()(declval<_A>()...))>, _F, _A...> : true_type {
    typedef type_identity<decltype(declval<_F>()(declval<_A>()...))> result;
};
template <class _F, class... _A> struct invoke_result : __cuspan_call<void, _F, _A...>::result {};
template <class _F, class... _A> using invoke_result_t = typename invoke_result<_F, _A...>::type;
__CUSPAN_ASK_MANY(is_invocable, __cuspan_call<void, _T, _A...>::value)
__CUSPAN_ASK_2(is_convertible, is_void_v<_U> ? is_void_v<_T> : is_invocable_v<void (*)(conditional_t<is_void_v<_U>,
    int, _U>), _T>)

template <class _T, class = void> struct __cuspan_destructor : is_reference<_T> {};
template <class _T> struct __cuspan_destructor<_T, decltype(declval<_T&>().~_T())> : true_type {};
__CUSPAN_ASK(is_destructible, __cuspan_destructor<remove_all_extents_t<_T>>::value)

template <class... _A> struct common_type {};
template <class... _A> using common_type_t = typename common_type<_A...>::type;
template <class _Void, class _T, class _U, class... _A> struct __cuspan_common {};
template <class _T, class _U, class... _A>
struct __cuspan_common<void_t<decltype(true ? declval<_T>() : declval<_U>())>, _T, _U, _A...>
    : common_type<decltype(true ? declval<_T>() : declval<_U>()), _A...> {};
template <class _T> struct common_type<_T> : decay<_T> {};
template <class _T, class _U, class... _A>
struct common_type<_T, _U, _A...> : __cuspan_common<void, decay_t<_T>, decay_t<_U>, _A...> {};

// An enum or a character type gets the first integer of its size.
#define __CUSPAN_WITH_SIGN(sign)                                                                                       \
    template <class _T> using __cuspan_##sign =                                                                        \
        conditional_t<__cuspan_among<_T, long long, unsigned long long>, sign long long,                               \
        conditional_t<sizeof(_T) == 1, sign char, conditional_t<sizeof(_T) == 2, sign short,                           \
        conditional_t<sizeof(_T) == 4, sign int, conditional_t<sizeof(_T) == 8, sign long, sign __int128>>>>>;         \
    __CUSPAN_CHANGE(make_##sign, conditional_t<is_const_v<_T>, const __cuspan_##sign<_T>, __cuspan_##sign<_T>>)
__CUSPAN_WITH_SIGN(signed) __CUSPAN_WITH_SIGN(unsigned)

template <class... _A> struct conjunction : true_type {};
template <class _T, class... _A>
struct conjunction<_T, _A...> : conditional_t<sizeof...(_A) != 0 && bool(_T::value), conjunction<_A...>, _T> {};
template <class... _A> struct disjunction : false_type {};
template <class _T, class... _A>
struct disjunction<_T, _A...> : conditional_t<sizeof...(_A) != 0 && !_T::value, disjunction<_A...>, _T> {};
template <class... _A> constexpr bool conjunction_v = conjunction<_A...>::value;
template <class... _A> constexpr bool disjunction_v = disjunction<_A...>::value;
__CUSPAN_ASK(negation, !_T::value)

template <class _T> struct alignment_of : integral_constant<size_t, alignof(_T)> {};
template <class _T> constexpr size_t alignment_of_v = alignof(_T);
template <class _T> struct rank : integral_constant<size_t, 0> {};
template <class _T> struct rank<_T[]> : integral_constant<size_t, rank<_T>::value + 1> {};
template <class _T, size_t _N> struct rank<_T[_N]> : rank<_T[]> {};
template <class _T> constexpr size_t rank_v = rank<_T>::value;
template <class _T, unsigned _I = 0> struct extent : integral_constant<size_t, 0> {};
template <class _T, unsigned _I> struct extent<_T[], _I> : integral_constant<size_t, _I ? extent<_T, _I - 1>::value : 0> {};
template <class _T, size_t _N, unsigned _I>
struct extent<_T[_N], _I> : integral_constant<size_t, _I ? extent<_T, _I - 1>::value : _N> {};
template <class _T, unsigned _I = 0> constexpr size_t extent_v = extent<_T, _I>::value;
template <size_t _N, size_t _Alignment = 16>
struct aligned_storage { struct __align__(_Alignment) type { unsigned char __bytes[_N]; }; };
template <size_t _N, size_t _Alignment = 16> using aligned_storage_t = typename aligned_storage<_N, _Alignment>::type;
constexpr bool is_constant_evaluated() noexcept { return __builtin_is_constant_evaluated(); }

#ifdef __cpp_concepts
template <class _T, class _U> concept same_as = is_same_v<_T, _U> && is_same_v<_U, _T>;
template <class _T, class _U> concept convertible_to = is_convertible_v<_T, _U>;
template <class _T, class _U> concept derived_from = is_base_of_v<_U, _T> && is_convertible_v<const _T*, const _U*>;
template <class _T> concept integral = is_integral_v<_T>;
template <class _T> concept signed_integral = integral<_T> && is_signed_v<_T>;
template <class _T> concept unsigned_integral = integral<_T> && is_unsigned_v<_T>;
template <class _T> concept floating_point = is_floating_point_v<_T>;
template <class _T, class... _A> concept invocable = is_invocable_v<_T, _A...>;
template <class _T, class... _A> concept constructible_from = is_constructible_v<_T, _A...>;
#endif

}
