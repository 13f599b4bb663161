// The built-in vector types, with the alignments that a GPU gives them.

#define __CUSPAN_VECTORS_BUT_3(name, T)                                            \
    struct name##1 { T x; };                                                       \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                           \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
    inline name##1 make_##name##1(T x) { return {x}; }                             \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                     \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }             \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define __CUSPAN_VECTORS(name, T) struct name##3 { T x, y, z; }; __CUSPAN_VECTORS_BUT_3(name, T)

__CUSPAN_VECTORS(char, signed char)
__CUSPAN_VECTORS(uchar, unsigned char)
__CUSPAN_VECTORS(short, short)
__CUSPAN_VECTORS(ushort, unsigned short)
__CUSPAN_VECTORS(int, int)
__CUSPAN_VECTORS_BUT_3(uint, unsigned)
__CUSPAN_VECTORS(long, long)
__CUSPAN_VECTORS(ulong, unsigned long)
__CUSPAN_VECTORS(longlong, long long)
__CUSPAN_VECTORS(ulonglong, unsigned long long)
__CUSPAN_VECTORS(float, float)
__CUSPAN_VECTORS(double, double)

// CUDA 13 names the alignment of the widest.
#define __CUSPAN_ALIGNED(name, T)                                                  \
    typedef name##4 name##4_16a;                                                   \
    struct __align__(32) name##4_32a { T x, y, z, w; };                            \
    inline name##4_16a make_##name##4_16a(T x, T y, T z, T w) { return {x, y, z, w}; } \
    inline name##4_32a make_##name##4_32a(T x, T y, T z, T w) { return {x, y, z, w}; }
__CUSPAN_ALIGNED(long, long) __CUSPAN_ALIGNED(ulong, unsigned long) __CUSPAN_ALIGNED(double, double)
__CUSPAN_ALIGNED(longlong, long long) __CUSPAN_ALIGNED(ulonglong, unsigned long long)

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 all) : x(all.x), y(all.y), z(all.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};

// Cache hints change nothing here.
#define __CUSPAN_LOAD(name) template <class T> inline T name(const T* from) { return *from; }
__CUSPAN_LOAD(__ldg) __CUSPAN_LOAD(__ldca) __CUSPAN_LOAD(__ldcg) __CUSPAN_LOAD(__ldcs) __CUSPAN_LOAD(__ldcv)
__CUSPAN_LOAD(__ldlu)
#define __CUSPAN_STORE(name) template <class T, class U> inline void name(T* to, U value) { *to = value; }
__CUSPAN_STORE(__stwb) __CUSPAN_STORE(__stcg) __CUSPAN_STORE(__stcs) __CUSPAN_STORE(__stwt)
