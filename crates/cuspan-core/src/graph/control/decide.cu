// Tells a conditional node what to run. The driver supplies the function.

extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);

// `most` is the highest value to pass on.
extern "C" __global__ void decide(unsigned long long handle, const volatile unsigned* value, unsigned most) {
    unsigned found = *value;
    cudaGraphSetConditional(handle, found < most ? found : most);
}
