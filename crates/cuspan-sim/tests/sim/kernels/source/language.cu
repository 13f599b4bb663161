// Types, maths, variables, templates and printing.

struct Affine {
    char tag;
    double offset;
    float4 scale;
};

extern "C" __global__ void transform(char bias, Affine by, const float4* in, float4* out, uchar4* rounded) {
    float4 v = __ldg(in + threadIdx.x);
    v = make_float4(v.x * by.scale.x, v.y * by.scale.y, v.z * by.scale.z, v.w * by.scale.w + by.offset);
    out[threadIdx.x] = v;
    rounded[threadIdx.x] = make_uchar4(__float2int_rn(v.x), bias, by.tag, min(threadIdx.x, 2));
}

// Fourteen results for each input.
extern "C" __global__ void maths(const float* in, float* results) {
    float x = in[threadIdx.x], *out = results + 14 * threadIdx.x;
    int power;
    const float values[] = {sqrtf(x), rsqrtf(x), expf(x), log(x), powf(x, 1.5f), tanhf(x), fmaf(x, x, 1), floorf(x),
                            (float)atan2((double)x, 2.0), fmaxf(x, 2), frexpf(x, &power)};
    memcpy(out, values, sizeof values);
    sincosf(x, out + 11, out + 12);
    out[13] = __popc(__float_as_uint(x)) + __clz(power + 8);
}

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int total = 100;

extern "C" __global__ void weigh() { atomicAdd(&total, weights[threadIdx.x]); }

namespace shapes {
template <class T, int step> __global__ void ramp(T* out) { out[threadIdx.x] = T(threadIdx.x * step); }
template __global__ void ramp<short, 7>(short*);
extern "C" __global__ void nested(int* out) { *out = 3; }
}

__global__ void overloaded(int* out) { *out = 1; }
__global__ void overloaded(int* out, int value) { *out = value; }

extern "C" __global__ void greet(long long big) {
    printf("thread %d has %.2f, %lld and %s\n", threadIdx.x, 1.5f, big, "text");
}

struct alignas(double) Wide { char tag; };

extern "C" __global__ void lanes(unsigned x, unsigned y, unsigned* out) {
    __shared__ alignas(64) char tile[3];
    const unsigned values[] = {(unsigned)__dp4a((int)x, (int)y, 5), __dp4a(x, y, 5u), __vadd4(x, y), __vsub4(x, y),
                               __vaddss4(x, y), __vsubss4(x, y), __vcmpeq4(x, y), __vcmpne4(x, y),
                               (unsigned)((size_t)tile % 64), alignof(Wide)};
    memcpy(out, values, sizeof values);
}
