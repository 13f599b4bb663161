// Fills the block that `next` names with its number, counted from 1. A block has one word for each thread.
extern "C" __global__ void append(unsigned* cache, const unsigned* next) {
    size_t words = gridDim.x * (size_t)blockDim.x;
    cache[*next * words + blockIdx.x * (size_t)blockDim.x + threadIdx.x] = *next + 1;
}
