// Integers that are packed two or four to a word, and the three-way minima and maxima.

#define __CUSPAN_DOTS(T, Byte, Half, Bytes, Halves)                                                            \
    inline T __dp4a(T x, T y, T sum) {                                                                         \
        for (int at = 0; at < 32; at += 8) sum += (Byte)(x >> at) * (Byte)(y >> at);                           \
        return sum;                                                                                            \
    }                                                                                                          \
    inline T __dp2a_lo(T x, T y, T sum) { return sum + (Half)x * (Byte)y + (Half)(x >> 16) * (Byte)(y >> 8); } \
    inline T __dp2a_hi(T x, T y, T sum) { return __dp2a_lo(x, y >> 16, sum); }                                 \
    inline T __dp4a(Bytes x, Bytes y, T sum) { return sum + x.x * y.x + x.y * y.y + x.z * y.z + x.w * y.w; }   \
    inline T __dp2a_lo(Halves x, Bytes y, T sum) { return sum + x.x * y.x + x.y * y.y; }                       \
    inline T __dp2a_hi(Halves x, Bytes y, T sum) { return sum + x.x * y.z + x.y * y.w; }
__CUSPAN_DOTS(int, signed char, short, char4, short2)
__CUSPAN_DOTS(unsigned, unsigned char, unsigned short, uchar4, ushort2)

template <class Lane> inline int __cuspan_clamp(int x) {
    constexpr int span = 1 << 8 * sizeof(Lane), least = Lane(-1) < 0 ? -span / 2 : 0;
    return min(max(x, least), least + span - 1);
}

// `result` is of the lanes `x` and `y`, and goes `place` bits up. Where that is 0, the results are summed.
#define __CUSPAN_LANES_OF(name, T, place, result, ...)                          \
    inline unsigned name(__VA_ARGS__) {                                         \
        typedef T Lane;                                                         \
        unsigned all = 0;                                                       \
        for (int at = 0; at < 32; at += 8 * sizeof(Lane)) {                     \
            int x = (Lane)(xs >> at), y = (Lane)(ys >> at);                     \
            all += ((result) & ((1u << 8 * sizeof(Lane)) - 1)) << place;        \
        }                                                                       \
        return all;                                                             \
    }
#define __CUSPAN_WIDTHS(name, sign, ...)                                        \
    __CUSPAN_LANES_OF(__v##name##4, sign char, __VA_ARGS__) __CUSPAN_LANES_OF(__v##name##2, sign short, __VA_ARGS__)
#define __CUSPAN_LANES(name, sign, result) __CUSPAN_WIDTHS(name, sign, at, result, unsigned xs, unsigned ys)
#define __CUSPAN_SIGNS(name, place, result)                                     \
    __CUSPAN_WIDTHS(name##s, signed, place, result, unsigned xs, unsigned ys)   \
    __CUSPAN_WIDTHS(name##u, unsigned, place, result, unsigned xs, unsigned ys)
#define __CUSPAN_LANE_ORDER(name, op) __CUSPAN_SIGNS(cmp##name, at, -(x op y)) __CUSPAN_SIGNS(set##name, at, x op y)
#define __CUSPAN_ONE_LANE(name, result) __CUSPAN_WIDTHS(name, signed, at, result, unsigned xs, unsigned ys = 0)

__CUSPAN_LANES(add, unsigned, x + y) __CUSPAN_LANES(sub, unsigned, x - y)
__CUSPAN_LANES(addss, signed, __cuspan_clamp<Lane>(x + y)) __CUSPAN_LANES(addus, unsigned, __cuspan_clamp<Lane>(x + y))
__CUSPAN_LANES(subss, signed, __cuspan_clamp<Lane>(x - y)) __CUSPAN_LANES(subus, unsigned, __cuspan_clamp<Lane>(x - y))
__CUSPAN_LANES(cmpeq, unsigned, -(x == y)) __CUSPAN_LANES(cmpne, unsigned, -(x != y))
__CUSPAN_LANES(seteq, unsigned, x == y) __CUSPAN_LANES(setne, unsigned, x != y)
__CUSPAN_LANES(haddu, unsigned, (x + y) / 2)
__CUSPAN_LANE_ORDER(lt, <) __CUSPAN_LANE_ORDER(le, <=) __CUSPAN_LANE_ORDER(gt, >) __CUSPAN_LANE_ORDER(ge, >=)
__CUSPAN_SIGNS(min, at, min(x, y)) __CUSPAN_SIGNS(max, at, max(x, y))
__CUSPAN_SIGNS(avg, at, (x + y + (x + y >= 0)) >> 1)
__CUSPAN_SIGNS(absdiff, at, abs(x - y)) __CUSPAN_SIGNS(sad, 0, abs(x - y))
__CUSPAN_ONE_LANE(abs, abs(x - y)) __CUSPAN_ONE_LANE(absss, __cuspan_clamp<Lane>(abs(x - y)))
__CUSPAN_ONE_LANE(neg, y - x) __CUSPAN_ONE_LANE(negss, __cuspan_clamp<Lane>(y - x))

#define __CUSPAN_THREE_WAY(name, kind, T, pick, sum)                                        \
    inline T __vi##name##3_##kind(T x, T y, T z) { return pick(pick(x, y), z); }            \
    inline T __viadd##name##_##kind(T x, T y, T z) { return pick(sum, z); }
#define __CUSPAN_NOT_NEGATIVE(name, kind, T, pick, floor)                                   \
    inline T __vi##name##_##kind##_relu(T x, T y) { return floor(pick(x, y), 0); }          \
    inline T __vi##name##3_##kind##_relu(T x, T y, T z) { return floor(__vi##name##3_##kind(x, y, z), 0); } \
    inline T __viadd##name##_##kind##_relu(T x, T y, T z) { return floor(__viadd##name##_##kind(x, y, z), 0); }
#define __CUSPAN_THREE_WAYS(name)                                                           \
    __CUSPAN_THREE_WAY(name, s32, int, name, x + y) __CUSPAN_THREE_WAY(name, u32, unsigned, name, x + y) \
    __CUSPAN_THREE_WAY(name, s16x2, unsigned, __v##name##s2, __vadd2(x, y))                 \
    __CUSPAN_THREE_WAY(name, u16x2, unsigned, __v##name##u2, __vadd2(x, y))                 \
    __CUSPAN_NOT_NEGATIVE(name, s32, int, name, max) __CUSPAN_NOT_NEGATIVE(name, s16x2, unsigned, __v##name##s2, __vmaxs2)
__CUSPAN_THREE_WAYS(min) __CUSPAN_THREE_WAYS(max)

// These also say whether the first won.
#define __CUSPAN_WINNER(name, kind, T) \
    inline T __vib##name##_##kind(T x, T y, bool* first) { return *first = name(x, y) == x, name(x, y); }
#define __CUSPAN_WINNERS(name, sign)                                                                 \
    inline unsigned __vib##name##_##sign##16x2(unsigned x, unsigned y, bool* high, bool* low) {      \
        unsigned both = __v##name##sign##2(x, y);                                                    \
        return *high = !((both ^ x) >> 16), *low = !((both ^ x) << 16), both;                        \
    }
__CUSPAN_WINNER(min, s32, int) __CUSPAN_WINNER(min, u32, unsigned) __CUSPAN_WINNERS(min, s) __CUSPAN_WINNERS(min, u)
__CUSPAN_WINNER(max, s32, int) __CUSPAN_WINNER(max, u32, unsigned) __CUSPAN_WINNERS(max, s) __CUSPAN_WINNERS(max, u)
