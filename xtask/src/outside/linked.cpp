// Links the driver and NVRTC by name, and runs a kernel on the second GPU.

#include <cstddef>
#include <vector>

extern "C" {
int nvrtcCreateProgram(void**, const char*, const char*, int, const char**, const char**);
int nvrtcCompileProgram(void*, int, const char**);
int nvrtcGetPTXSize(void*, size_t*);
int nvrtcGetPTX(void*, char*);
int cuInit(unsigned);
int cuDevicePrimaryCtxRetain(void**, int);
int cuCtxSetCurrent(void*);
int cuModuleLoadData(void**, const void*);
int cuModuleGetFunction(void**, void*, const char*);
int cuMemAlloc_v2(void**, size_t);
int cuLaunchKernel_ptsz(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**);
int cuMemcpyDtoH_v2_ptds(void*, void*, size_t);
int cuMemFree_v2(void*);
}

int main() {
    const char* source = "extern \"C\" __global__ void square(int* x) { x[threadIdx.x] = threadIdx.x * threadIdx.x; }";
    void *program, *context, *module, *square, *x, *arguments[] = {&x};
    size_t size;
    if (nvrtcCreateProgram(&program, source, "square.cu", 0, nullptr, nullptr) || nvrtcCompileProgram(program, 0, nullptr) ||
        nvrtcGetPTXSize(program, &size))
        return 1;
    std::vector<char> ptx(size);
    std::vector<int> squares(4);
    return nvrtcGetPTX(program, ptx.data()) || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 1) || cuCtxSetCurrent(context) ||
           cuModuleLoadData(&module, ptx.data()) || cuModuleGetFunction(&square, module, "square") || cuMemAlloc_v2(&x, 16) ||
           cuLaunchKernel_ptsz(square, 1, 1, 1, 4, 1, 1, 0, nullptr, arguments, nullptr) ||
           cuMemcpyDtoH_v2_ptds(squares.data(), x, 16) || cuMemFree_v2(x) || squares != std::vector<int>{0, 1, 4, 9};
}
