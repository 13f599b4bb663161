// A library as nvcc builds them. It uses the runtime API, and so whichever context is current.

__global__ void negate_kernel(int* numbers) { numbers[threadIdx.x] = -numbers[threadIdx.x]; }

extern "C" int negate(int* numbers, unsigned len, cudaStream_t stream) {
    negate_kernel<<<1, len, 0, stream>>>(numbers);
    return cudaGetLastError();
}
