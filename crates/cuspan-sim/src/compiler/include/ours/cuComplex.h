// Complex numbers as pairs, in C's style.
#pragma once

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

#define __CUSPAN_COMPLEX(C, T, f)                                                                \
    inline C make_##C(T x, T y) { return {x, y}; }                                               \
    inline T cuCreal##f(C a) { return a.x; }                                                     \
    inline T cuCimag##f(C a) { return a.y; }                                                     \
    inline T cuCabs##f(C a) { return hypot(a.x, a.y); }                                          \
    inline C cuConj##f(C a) { return {a.x, -a.y}; }                                              \
    inline C cuCadd##f(C a, C b) { return {a.x + b.x, a.y + b.y}; }                              \
    inline C cuCsub##f(C a, C b) { return {a.x - b.x, a.y - b.y}; }                              \
    inline C cuCmul##f(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }      \
    inline C cuCfma##f(C a, C b, C c) { return cuCadd##f(cuCmul##f(a, b), c); }                  \
    inline C cuCdiv##f(C a, C b) {                                                               \
        T size = cuCabs##f(b);                                                                   \
        return cuCmul##f({a.x / size, a.y / size}, {b.x / size, -b.y / size});                   \
    }
__CUSPAN_COMPLEX(cuFloatComplex, float, f)
__CUSPAN_COMPLEX(cuDoubleComplex, double, )

inline cuComplex make_cuComplex(float x, float y) { return {x, y}; }
inline cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex a) { return {a.x, a.y}; }
inline cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex a) { return {(float)a.x, (float)a.y}; }
