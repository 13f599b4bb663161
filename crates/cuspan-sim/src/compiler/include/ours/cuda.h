// What kernels use of the driver's header.
#pragma once
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)

typedef unsigned long long CUdeviceptr;
typedef struct CUstream_st* CUstream;
