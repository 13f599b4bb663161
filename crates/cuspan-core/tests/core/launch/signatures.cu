#include <cuda_bf16.h>
#include <cuda_fp16.h>

struct Point { float x, y, z; };
struct Opaque;
enum Mode { FAST, EXACT };
template <class A, class B> struct Pair { A a; B b; };

// A macro defines these, so their names cannot be seen in the text.
#define TAKES(name, ...) extern "C" __global__ void takes_##name(__VA_ARGS__) {}
TAKES(floats, const float* __restrict__ x)
TAKES(ints, int* x)
TAKES(halves, const volatile __half* x)
TAKES(bfloat_pairs, __nv_bfloat162* x)
TAKES(float4s, float4* x)
TAKES(rows, const float (*x)[3])
TAKES(points, Point* x)
TAKES(pairs, Pair<int, float>* x)
TAKES(anything, void* x)
TAKES(opaque, Opaque* x)
TAKES(bytes, unsigned char* x)
TAKES(bools, bool* x)
TAKES(table, const float** x)
TAKES(size, size_t n)
TAKES(mode, Mode mode)
TAKES(half, __half value)

extern "C" __global__ void __launch_bounds__(64) store_length(size_t* out, size_t n) { *out = n; }

namespace inner {
__global__ void mangled(double* x) {}
template <class T> __global__ void generic(T* x) {}
}
