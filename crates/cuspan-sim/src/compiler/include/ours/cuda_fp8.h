// The 8-bit float types, their packs of two and four, and the 8-bit power of two.
#ifndef __CUDA_FP8_H__
#define __CUDA_FP8_H__
#define __CUDA_FP8_TYPES_EXIST__
#include <cuda_bf16.h>

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

// In both formats the code after the greatest finite one is what an overflow gives: NaN in E4M3, infinity in E5M2.
inline __CUSPAN_UNCHECKED unsigned char __nv_cvt_double_to_fp8(double x, __nv_saturation_t saturation,
                                                               __nv_fp8_interpretation_t format) {
    bool wide = format == __NV_E5M2;
    int sign = signbit(x) ? 0x80 : 0, limit = (wide ? 0x7C : 0x7F) - (saturation == __NV_SATFINITE);
    if (isnan(x)) return sign | 0x7E | (!wide || __double_as_longlong(x) >> 50 & 1);
    return sign | min(__cuspan_encode(fabs(x), wide ? 15 : 7, wide ? 2 : 3, __cuspan_rn), limit);
}
inline unsigned char __nv_cvt_float_to_fp8(float x, __nv_saturation_t saturation, __nv_fp8_interpretation_t format) {
    return isnan(x) ? 0x7F : __nv_cvt_double_to_fp8(x, saturation, format);
}
inline __CUSPAN_UNCHECKED float __cuspan_from_fp8(unsigned char bits, __nv_fp8_interpretation_t format) {
    if (format == __NV_E5M2) return __cuspan_widen(bits << 8, 10);
    if ((bits & 0x7F) == 0x7F) return __uint_as_float(0x7FFFFFFF);
    return (bits & 0x80 ? -1 : 1) * __cuspan_decode(bits & 0x7F, 7, 3);
}

inline __CUSPAN_UNCHECKED unsigned char __nv_cvt_double_to_e8m0(double x, __nv_saturation_t saturation, cudaRoundMode mode) {
    assert(mode == cudaRoundZero || mode == cudaRoundPosInf);
    if (isnan(x)) return 0xFF;
    unsigned long long bits = __double_as_longlong(fabs(x));
    int code = (int)(bits >> 52) - 1023 + 127 + (mode == cudaRoundPosInf && bits << 12);
    bool stays_finite = saturation == __NV_SATFINITE || (mode == cudaRoundZero && isfinite(x));
    return min(max(code, 0), 0xFF - stays_finite);
}
inline unsigned char __nv_cvt_float_to_e8m0(float x, __nv_saturation_t saturation, cudaRoundMode mode) {
    return __nv_cvt_double_to_e8m0(x, saturation, mode);
}
inline float __cuspan_from_e8m0(unsigned char bits) {
    return __uint_as_float(bits == 0xFF ? 0x7FFF0000 : bits ? bits << 23 : 1 << 22);
}

#define __CUSPAN_FROM_RAW(name, target, Raw, Choice)                                          \
    inline unsigned char name(Raw##_raw x, __nv_saturation_t saturation, Choice choice) {     \
        return __nv_cvt_float_to_##target(Raw(x).__value(), saturation, choice);              \
    }
#define __CUSPAN_FROM_PAIR(name, one, Pair, Choice)                                           \
    inline unsigned short name(Pair a, __nv_saturation_t saturation, Choice choice) {         \
        return one({a.x}, saturation, choice) | one({a.y}, saturation, choice) << 8;          \
    }
__CUSPAN_FROM_RAW(__nv_cvt_halfraw_to_fp8, fp8, __half, __nv_fp8_interpretation_t)
__CUSPAN_FROM_RAW(__nv_cvt_bfloat16raw_to_fp8, fp8, __nv_bfloat16, __nv_fp8_interpretation_t)
__CUSPAN_FROM_RAW(__nv_cvt_bfloat16raw_to_e8m0, e8m0, __nv_bfloat16, cudaRoundMode)
__CUSPAN_FROM_PAIR(__nv_cvt_double2_to_fp8x2, __nv_cvt_double_to_fp8, double2, __nv_fp8_interpretation_t)
__CUSPAN_FROM_PAIR(__nv_cvt_float2_to_fp8x2, __nv_cvt_float_to_fp8, float2, __nv_fp8_interpretation_t)
__CUSPAN_FROM_PAIR(__nv_cvt_halfraw2_to_fp8x2, __nv_cvt_halfraw_to_fp8, __half2_raw, __nv_fp8_interpretation_t)
__CUSPAN_FROM_PAIR(__nv_cvt_bfloat16raw2_to_fp8x2, __nv_cvt_bfloat16raw_to_fp8, __nv_bfloat162_raw,
    __nv_fp8_interpretation_t)
__CUSPAN_FROM_PAIR(__nv_cvt_double2_to_e8m0x2, __nv_cvt_double_to_e8m0, double2, cudaRoundMode)
__CUSPAN_FROM_PAIR(__nv_cvt_float2_to_e8m0x2, __nv_cvt_float_to_e8m0, float2, cudaRoundMode)
__CUSPAN_FROM_PAIR(__nv_cvt_bfloat162raw_to_e8m0x2, __nv_cvt_bfloat16raw_to_e8m0, __nv_bfloat162_raw, cudaRoundMode)

inline __half_raw __nv_cvt_fp8_to_halfraw(unsigned char x, __nv_fp8_interpretation_t format) {
    return __float2half(__cuspan_from_fp8(x, format));
}
inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(unsigned short x, __nv_fp8_interpretation_t format) {
    return {__nv_cvt_fp8_to_halfraw(x, format).x, __nv_cvt_fp8_to_halfraw(x >> 8, format).x};
}
inline __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(unsigned char x) { return __float2bfloat16(__cuspan_from_e8m0(x)); }
inline __nv_bfloat162_raw __nv_cvt_e8m0x2_to_bf162raw(unsigned short x) {
    return {__nv_cvt_e8m0_to_bf16raw(x).x, __nv_cvt_e8m0_to_bf16raw(x >> 8).x};
}

#define __CUSPAN_FP8_TO(T) explicit operator T() const { return __cuspan_saturate<T>(float(*this)); }
#define __CUSPAN_FP8_WITH(Fp8, T) __CUSPAN_FP8_TO(T) explicit Fp8(T x) : Fp8(__cuspan_sticky_integer(x)) {}

// `value` is what the bits `__x` stand for.
#define __CUSPAN_FP8(One, Two, Four, target, choice, value, is_nonzero)                                          \
    struct One {                                                                                                 \
        unsigned char __x;                                                                                       \
        One() = default;                                                                                         \
        explicit One(float x) : __x(__nv_cvt_float_to_##target(x, __NV_SATFINITE, choice)) {}                    \
        explicit One(double x) : __x(__nv_cvt_double_to_##target(x, __NV_SATFINITE, choice)) {}                  \
        explicit One(__half x) : One(x.__value()) {}                                                             \
        explicit One(__nv_bfloat16 x) : One(x.__value()) {}                                                      \
        explicit operator float() const { return value; }                                                        \
        explicit operator double() const { return value; }                                                       \
        explicit operator __half() const { return __float2half(value); }                                         \
        explicit operator __nv_bfloat16() const { return __float2bfloat16(value); }                              \
        explicit operator bool() const { return is_nonzero; }                                                    \
        __CUSPAN_FP8_TO(char) __CUSPAN_FP8_TO(signed char) __CUSPAN_FP8_TO(unsigned char)                        \
        __CUSPAN_FP8_WITH(One, short) __CUSPAN_FP8_WITH(One, unsigned short)                                     \
        __CUSPAN_FP8_WITH(One, int) __CUSPAN_FP8_WITH(One, unsigned)                                             \
        __CUSPAN_FP8_WITH(One, long) __CUSPAN_FP8_WITH(One, unsigned long)                                       \
        __CUSPAN_FP8_WITH(One, long long) __CUSPAN_FP8_WITH(One, unsigned long long)                             \
        static float __of(unsigned char __x) { return value; }                                                   \
    };                                                                                                           \
    struct Two {                                                                                                 \
        unsigned short __x;                                                                                      \
        Two() = default;                                                                                         \
        explicit Two(float2 a) : __x(One(a.x).__x | One(a.y).__x << 8) {}                                        \
        explicit Two(double2 a) : __x(One(a.x).__x | One(a.y).__x << 8) {}                                       \
        explicit Two(__half2 a) : Two(__half22float2(a)) {}                                                      \
        explicit Two(__nv_bfloat162 a) : Two(__bfloat1622float2(a)) {}                                           \
        explicit operator float2() const { return {One::__of(__x), One::__of(__x >> 8)}; }                       \
        explicit operator __half2() const { return __float22half2_rn(float2(*this)); }                           \
        explicit operator __nv_bfloat162() const { return __float22bfloat162_rn(float2(*this)); }                \
    };                                                                                                           \
    struct Four {                                                                                                \
        unsigned __x;                                                                                            \
        Four() = default;                                                                                        \
        explicit Four(float4 a) : __x(Two(float2{a.x, a.y}).__x | (unsigned)Two(float2{a.z, a.w}).__x << 16) {}  \
        explicit Four(double4 a) : __x(Two(double2{a.x, a.y}).__x | (unsigned)Two(double2{a.z, a.w}).__x << 16) {} \
        explicit Four(__half2 low, __half2 high) : __x(Two(low).__x | (unsigned)Two(high).__x << 16) {}          \
        explicit Four(__nv_bfloat162 low, __nv_bfloat162 high) : __x(Two(low).__x | (unsigned)Two(high).__x << 16) {} \
        explicit operator float4() const {                                                                       \
            return {One::__of(__x), One::__of(__x >> 8), One::__of(__x >> 16), One::__of(__x >> 24)};            \
        }                                                                                                        \
    };
__CUSPAN_FP8(__nv_fp8_e4m3, __nv_fp8x2_e4m3, __nv_fp8x4_e4m3, fp8, __NV_E4M3, __cuspan_from_fp8(__x, __NV_E4M3), __x & 0x7F)
__CUSPAN_FP8(__nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2, fp8, __NV_E5M2, __cuspan_from_fp8(__x, __NV_E5M2), __x & 0x7F)
__CUSPAN_FP8(__nv_fp8_e8m0, __nv_fp8x2_e8m0, __nv_fp8x4_e8m0, e8m0, cudaRoundPosInf, __cuspan_from_e8m0(__x), true)

#endif
