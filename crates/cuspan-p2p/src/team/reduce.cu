// The kernels that reduce for a team. `cargo xtask codegen` makes the PTX beside this file.

typedef unsigned long long u64;
typedef long long i64;
typedef unsigned int u32;
typedef unsigned short u16;

#ifdef __CUSPAN_SIM__
#include <cuda_fp16.h>

__device__ float half_to_float(u16 bits) { return __half2float(__ushort_as_half(bits)); }

__device__ u16 float_to_half(float value) { return __half_as_ushort(__float2half_rn(value)); }
#else
__device__ float half_to_float(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

__device__ u16 float_to_half(float value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

// In the order of `Reduction` in Rust.
enum Reduction { SUM, PRODUCT, MIN, MAX, AVERAGE };

// A kind of number says how it is `Stored`, and how to compute with it in a `Wide` type.

// `Bits` is the unsigned form of `Wide`, whose arithmetic may wrap around.
template <typename S, typename W, typename Bits> struct Integer {
    typedef S Stored;
    typedef W Wide;
    static __device__ Wide widen(Stored x) { return x; }
    static __device__ Stored narrow(Wide x) { return (Stored)x; }
    static __device__ Wide add(Wide a, Wide b) { return (Wide)((Bits)a + (Bits)b); }
    static __device__ Wide multiply(Wide a, Wide b) { return (Wide)((Bits)a * (Bits)b); }
    static __device__ Wide least(Wide a, Wide b) { return b < a ? b : a; }
    static __device__ Wide greatest(Wide a, Wide b) { return b > a ? b : a; }
};

template <typename W> struct Float {
    typedef W Stored;
    typedef W Wide;
    static __device__ Wide widen(Stored x) { return x; }
    static __device__ Stored narrow(Wide x) { return x; }
    static __device__ Wide add(Wide a, Wide b) { return a + b; }
    static __device__ Wide multiply(Wide a, Wide b) { return a * b; }
    static __device__ Wide least(Wide a, Wide b) { return fmin(a, b); }
    static __device__ Wide greatest(Wide a, Wide b) { return fmax(a, b); }
};

struct Half : Float<float> {
    typedef u16 Stored;
    static __device__ float widen(u16 bits) { return half_to_float(bits); }
    static __device__ u16 narrow(float x) { return float_to_half(x); }
};

// A bfloat16 is the upper half of a float. Only sm_80 has an instruction that rounds to one.
struct Bfloat : Float<float> {
    typedef u16 Stored;
    static __device__ float widen(u16 bits) { return __uint_as_float((u32)bits << 16); }
    static __device__ u16 narrow(float x) {
        const u16 not_a_number = 0x7fff;
        u32 bits = __float_as_uint(x);
        u32 to_even = bits >> 16 & 1;
        return x != x ? not_a_number : (u16)((bits + 0x7fff + to_even) >> 16);
    }
};

// The elements that one thread loads at once.
template <typename Stored, int LANES> struct alignas(sizeof(Stored) * LANES) Pack {
    Stored lanes[LANES];
};

struct Job {
    u64 sources[16], targets[16];
    // The first `packs` of 16 bytes are reduced as such, and the elements after them one by one.
    u64 packs, len;
    u32 source_count, target_count, reduction, unused;
};

// A load from another GPU takes microseconds, so a thread has this many under way at once.
constexpr u32 LOADS = 4;

template <typename Number, int LANES>
__device__ __forceinline__ void combine(typename Number::Wide (&totals)[LANES], Pack<typename Number::Stored, LANES> pack,
                                        u32 reduction) {
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        typename Number::Wide total = totals[lane], next = Number::widen(pack.lanes[lane]);
        if (reduction == PRODUCT) total = Number::multiply(total, next);
        else if (reduction == MIN) total = Number::least(total, next);
        else if (reduction == MAX) total = Number::greatest(total, next);
        else total = Number::add(total, next);
        totals[lane] = total;
    }
}

// Reduces the sources' packs at `index` in the order of the ranks, and writes the result to every target. All loads
// come before the stores, so a target may be a source.
template <typename Number, int LANES> __device__ __forceinline__ void reduce_pack(const Job& job, u64 index) {
    typedef Pack<typename Number::Stored, LANES> Elements;
    typename Number::Wide totals[LANES];
    Elements result = ((const Elements*)job.sources[0])[index];
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) totals[lane] = Number::widen(result.lanes[lane]);

#pragma unroll 1
    for (u32 first = 1; first < job.source_count; first += LOADS) {
        Elements loaded[LOADS];
#pragma unroll
        for (u32 at = 0; at < LOADS; at++) {
            if (first + at < job.source_count) loaded[at] = ((const Elements*)job.sources[first + at])[index];
        }
#pragma unroll
        for (u32 at = 0; at < LOADS; at++) {
            if (first + at < job.source_count) combine<Number, LANES>(totals, loaded[at], job.reduction);
        }
    }

    if (job.reduction == AVERAGE) {
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) totals[lane] /= (typename Number::Wide)job.source_count;
    }
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) result.lanes[lane] = Number::narrow(totals[lane]);
#pragma unroll 1
    for (u32 at = 0; at < job.target_count; at++) ((Elements*)job.targets[at])[index] = result;
}

template <typename Number> __device__ __forceinline__ void reduce(const Job& job) {
    constexpr int LANES = 16 / sizeof(typename Number::Stored);
    u64 thread = blockIdx.x * (u64)blockDim.x + threadIdx.x, threads = gridDim.x * (u64)blockDim.x;
    for (u64 index = thread; index < job.packs; index += threads) reduce_pack<Number, LANES>(job, index);
    for (u64 index = job.packs * LANES + thread; index < job.len; index += threads) reduce_pack<Number, 1>(job, index);
}

// The wide type of an integer below 64 bits holds the sum of all ranks, so an average does not overflow.
extern "C" __global__ void reduce_i8(Job job) { reduce<Integer<signed char, int, u32>>(job); }
extern "C" __global__ void reduce_u8(Job job) { reduce<Integer<unsigned char, u32, u32>>(job); }
extern "C" __global__ void reduce_i32(Job job) { reduce<Integer<int, i64, u64>>(job); }
extern "C" __global__ void reduce_u32(Job job) { reduce<Integer<u32, u64, u64>>(job); }
extern "C" __global__ void reduce_i64(Job job) { reduce<Integer<i64, i64, u64>>(job); }
extern "C" __global__ void reduce_u64(Job job) { reduce<Integer<u64, u64, u64>>(job); }
extern "C" __global__ void reduce_f16(Job job) { reduce<Half>(job); }
extern "C" __global__ void reduce_bf16(Job job) { reduce<Bfloat>(job); }
extern "C" __global__ void reduce_f32(Job job) { reduce<Float<float>>(job); }
extern "C" __global__ void reduce_f64(Job job) { reduce<Float<double>>(job); }
