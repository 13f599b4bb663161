// Uses something from every standard header that cuspan supplies, and checks their constants.
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmath>
#include <cstdint>

struct Pair {
    uint8_t tag;
    int64_t value;
};

static_assert(offsetof(Pair, value) == 8 && sizeof(std::uint_least16_t) == 2 && sizeof(uintptr_t) == 8, "");
static_assert(INT8_MIN == (int8_t)0x80 && UINT16_MAX == (uint16_t)-1 && INT32_MIN == INT_MIN, "");
static_assert(UINT64_MAX == ~UINT64_C(0) && INT64_MAX == UINT64_MAX / 2 && SIZE_MAX == (size_t)-1, "");
static_assert(ULONG_MAX == ~0UL && LLONG_MIN == INT64_MIN && CHAR_MAX - CHAR_MIN == UCHAR_MAX, "");
static_assert(FLT_EPSILON * (1 << 23) == 1 && DBL_EPSILON * (1LL << 52) == 1, "");
static_assert(FLT_MAX * FLT_MIN == 4 - 2 * FLT_EPSILON && DBL_MAX * DBL_MIN == 4 - 2 * DBL_EPSILON, "");
static_assert(M_PI == 2 * M_PI_2 && M_SQRT2 == 2 * M_SQRT1_2, "");
#if UINT32_MAX != 0xffffffff || INT64_C(1) << 40 == 0
#error the preprocessor cannot use the limits
#endif

extern "C" __global__ void constants(float* out) {
    constexpr float lowest = -INFINITY;
    const float values[] = {lowest, NAN, std::sqrt(out[0]), FLT_MAX, (float)M_PI};
    assert(out != NULL);
    std::memcpy(out, values, sizeof values);
}
