// The C++ library, as `cuda::std`.
#include <cuda/atomic>
#include <cuda/cmath>
#include <cuda/functional>
#include <cuda/std/array>
#include <cuda/std/bit>
#include <cuda/std/cfloat>
#include <cuda/std/climits>
#include <cuda/std/cmath>
#include <cuda/std/complex>
#include <cuda/std/cstddef>
#include <cuda/std/cstdint>
#include <cuda/std/functional>
#include <cuda/std/limits>
#include <cuda/std/numeric>
#include <cuda/std/optional>
#include <cuda/std/ratio>
#include <cuda/std/span>
#include <cuda/std/tuple>
#include <cuda/std/type_traits>
#include <cuda/std/utility>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#define HAS_ALGORITHM
#endif

#define CHECK(...) atomicAdd(counts + 2 * (__LINE__ - 1) + bool(__VA_ARGS__), 1)

namespace lib = cuda::std;
template <class T> using limits = lib::numeric_limits<T>;

enum Small : unsigned char {};
struct Base {};
struct Derived : Base { __device__ explicit Derived(int) {} };

static_assert(lib::is_same_v<lib::decay_t<const int (&)[3]>, const int*>);
static_assert(lib::is_same_v<lib::remove_cvref_t<const int&>, int>);
static_assert(lib::is_same_v<lib::common_type_t<char, float, long>, float>);
static_assert(lib::is_same_v<lib::make_signed_t<Small>, signed char>);
static_assert(lib::is_same_v<lib::make_unsigned_t<lib::int64_t>, unsigned long long>);
static_assert(lib::is_same_v<lib::underlying_type_t<Small>, lib::uint8_t>);
static_assert(lib::is_signed_v<float> && lib::is_unsigned_v<bool> && !lib::is_signed_v<Base>);
static_assert(!lib::is_integral_v<Small> && lib::is_scalar_v<Small>);
static_assert(lib::is_convertible_v<Derived*, Base*> && !lib::is_convertible_v<int, Derived>);
static_assert(lib::is_constructible_v<Derived, int>);
static_assert(lib::is_pointer_v<int* const> && lib::is_function_v<int()> && lib::extent_v<int[2][3], 1> == 3);
static_assert(lib::rank_v<int[2][3]> == 2);
static_assert(lib::conjunction_v<lib::true_type, lib::is_base_of<Base, Derived>> && !lib::disjunction_v<lib::false_type>);
static_assert(lib::is_same_v<lib::invoke_result_t<lib::plus<>, int, double>, double> && !lib::is_invocable_v<int, int>);
static_assert(limits<short>::min() == SHRT_MIN && limits<unsigned long long>::max() == ULLONG_MAX);
static_assert(limits<int>::digits10 == 9);
static_assert(limits<bool>::max() && !limits<Base>::is_specialized && limits<const char>::digits == 7);
static_assert(limits<float>::lowest() == -0x1.FFFFFEp127f && limits<float>::epsilon() == 0x1p-23f);
static_assert(limits<double>::min() == 0x1p-1022);
static_assert(limits<float>::min_exponent10 == -37 && limits<double>::max_exponent10 == 308);
static_assert(limits<double>::min_exponent == -1021);
static_assert(limits<double>::digits10 == 15 && limits<float>::max_digits10 == 9);
static_assert(lib::ratio_add<lib::ratio<1, 6>, lib::ratio<2, 6>>::den == 2 && sizeof(lib::span<int, 3>) == 8);
static_assert(alignof(lib::complex<float>) == 8);

template <size_t... at> __device__ int sum_of(lib::index_sequence<at...>) { return (0 + ... + at); }

extern "C" __global__ void containers(unsigned* counts, int* zeros) {
    lib::array<int, 4> all = {3, 1, 4, 2};
    auto [a, b, c, d] = all;
    CHECK(a == 3 && b == 1 && c == 4 && d == all.back() && lib::get<2>(all) == 4 && all.size() == 4);
    CHECK(lib::accumulate(all.begin(), all.end(), 1, lib::multiplies<int>()) == 24 && all < lib::array<int, 4>{3, 2});
    lib::span<int> view(zeros, 6);
    lib::iota(view.begin(), view.end(), 10);
    CHECK(view.subspan(2, 3).back() == 14 && view.last(2)[0] == 14 && lib::span<const int>(all).size_bytes() == 16);
    lib::tuple<int, float, char> three(1, 2.5f, 'c');
    auto& [one, two, letter] = three;
    one = 7;
    CHECK(lib::get<0>(three) == 7 && lib::get<float>(three) == two && letter == 'c');
    CHECK(three > lib::make_tuple(7, 2.0f, 'z'));
    lib::tie(a, lib::ignore, b) = lib::tuple_cat(lib::make_pair(8, 0.0), lib::make_tuple(9));
    CHECK(lib::apply([](int x, int y) { return 10 * x + y; }, lib::make_tuple(a, b)) == 89);
    lib::swap(a, b);
    const auto [first, second] = lib::make_pair(lib::exchange(a, 0), lib::move(b));
    CHECK(first == 9 && second == 8 && a == 0 && sum_of(lib::make_index_sequence<5>()) == 10);
    lib::optional<int> none, some = 4;
    CHECK(!none && none.value_or(2) == 2 && *some == 4 && none == lib::nullopt && some != none);
    for (int x : {1, 2, 3}) a += std::move(x);
    CHECK(a == 6 && cuda::maximum<>()(2, 5) == 5 && lib::invoke(lib::negate<int>(), 2) == -2);
    bool algorithms_agree = true;
#ifdef HAS_ALGORITHM
    algorithms_agree &= *lib::max_element(all.begin(), all.end()) == 4 && lib::min({5, 2, 7}) == 2 && lib::clamp(9, 1, 4) == 4;
    algorithms_agree &= lib::lower_bound(zeros, zeros + 6, 13) == zeros + 3 && lib::upper_bound(zeros, zeros + 6, 13) == zeros + 4;
    lib::reverse(zeros, zeros + 5);
    algorithms_agree &= zeros[0] == 14 && lib::count_if(zeros, zeros + 6, [](int x) { return x > 11; }) == 4;
#endif
    CHECK(algorithms_agree);
}

extern "C" __global__ void numbers(unsigned* counts, int*) {
    CHECK((float)limits<__half>::max() == 65504 && (float)limits<__half>::epsilon() == 0x1p-10f);
    CHECK(__hisinf(limits<__half>::infinity()));
    CHECK((float)limits<__nv_bfloat16>::lowest() == -0x1.FEp127f && __hisnan(limits<__nv_bfloat16>::quiet_NaN()));
    CHECK(lib::isnan(limits<float>::quiet_NaN()) && lib::isinf(limits<double>::infinity()) && lib::sqrt(9.0f) == 3);
    CHECK(lib::bit_cast<unsigned>(1.0f) == 0x3F800000 && lib::countl_zero((unsigned short)1) == 15);
    CHECK(lib::bit_ceil(33u) == 64);
    CHECK(lib::rotr(1u, 1) == 1u << 31 && lib::rotl((unsigned char)0x81, 1) == 3 && lib::byteswap(0x1234u) == 0x34120000);
    CHECK(lib::gcd(12, -18) == 6 && lib::lcm(4, 6) == 12 && cuda::ceil_div(10, 4) == 3);
    lib::complex<float> z(3, 4), w(1, -2);
    CHECK(z * w == lib::complex<float>(11, -2) && lib::abs(z) == 5 && lib::norm(lib::conj(z) + 1.0f) == 32);
    CHECK(lib::abs(z / w - lib::complex<float>(-1, 2)) < 1e-5f);
    CHECK(lib::abs(lib::sqrt(z) - lib::complex<float>(2, 1)) < 1e-5f);
    CHECK(lib::abs(lib::exp(lib::log(z)) - z) < 1e-5f && lib::abs(lib::pow(z, 2.0f) - z * z) < 1e-4f);
}

extern "C" __global__ void atomics(unsigned* counts, int* zeros) {
    int me = threadIdx.x;
    auto& total = *reinterpret_cast<cuda::atomic<int, cuda::thread_scope_device>*>(zeros);
    cuda::atomic_ref<int, cuda::thread_scope_block> greatest(zeros[1]);
    lib::atomic_ref<float> halves(*(float*)(zeros + 2));
    total += me;
    greatest.fetch_max(me, cuda::memory_order_relaxed);
    for (float seen = -1; !halves.compare_exchange_weak(seen, seen + 0.5f);) {}
    atomicAdd((__half2*)(zeros + 3), __floats2half2_rn(1, 2));
    atomicAdd((double*)(zeros + 4), 0.25);
    __syncthreads();
    CHECK(total == 63 * 32 && greatest.load() == 63 && halves.load(lib::memory_order_acquire) == 32);
    CHECK(__high2float(*(__half2*)(zeros + 3)) == 128 && *(double*)(zeros + 4) == 16);
}
