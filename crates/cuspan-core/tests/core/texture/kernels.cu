#define SAMPLER(name, ...) \
    extern "C" __global__ void name(cudaTextureObject_t it, const float4* all, float* out) { \
        float4 at = all[threadIdx.x]; \
        out[threadIdx.x] = __VA_ARGS__; \
    }

SAMPLER(fetch, tex1Dfetch<float>(it, (int)at.x))
SAMPLER(line, tex1D<float>(it, at.x))
SAMPLER(plane, tex2D<float>(it, at.x, at.y))
SAMPLER(volume, tex3D<float>(it, at.x, at.y, at.z))
SAMPLER(lines, tex1DLayered<float>(it, at.x, (int)at.w))
SAMPLER(planes, tex2DLayered<float>(it, at.x, at.y, (int)at.w))
SAMPLER(cube, texCubemap<float>(it, at.x, at.y, at.z))
SAMPLER(cubes, texCubemapLayered<float>(it, at.x, at.y, at.z, (int)at.w))
SAMPLER(level, tex2DLod<float>(it, at.x, at.y, at.w))
SAMPLER(fourth_integer, tex1D<int4>(it, at.x).w)

// Each texel of the next level is the mean of four.
extern "C" __global__ void halve(cudaTextureObject_t all, float level, cudaSurfaceObject_t next) {
    float mean = tex2DLod<float>(all, (threadIdx.x + 0.5f) / blockDim.x, (threadIdx.y + 0.5f) / blockDim.y, level);
    surf2Dwrite(mean, next, threadIdx.x * sizeof(float), threadIdx.y);
}
