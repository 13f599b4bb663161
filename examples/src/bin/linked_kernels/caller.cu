#ifdef __CUDACC_RDC__
extern __device__ int activation(int x);

extern "C" __global__ void apply(int* x) { x[threadIdx.x] = activation(x[threadIdx.x]); }
#endif
