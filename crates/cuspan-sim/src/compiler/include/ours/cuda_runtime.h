// The compiler has the device's side of the runtime built in.
#pragma once
#define CUDART_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)

// For the declarations of host functions, which a file of kernels often has.
typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
typedef struct cudaArray* cudaArray_t;
typedef enum cudaError { cudaSuccess } cudaError_t;
