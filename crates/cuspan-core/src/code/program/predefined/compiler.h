// nvcc, with a GCC that every CUDA 12 and 13 supports.
#define __NVCC__ 1
#define CUDA_DOUBLE_MATH_FUNCTIONS 1
#define __GNUC__ 12
#define __GNUG__ 12
#define __GNUC_MINOR__ 1
#define __GNUC_PATCHLEVEL__ 0
#define __GXX_EXPERIMENTAL_CXX0X__ 1
