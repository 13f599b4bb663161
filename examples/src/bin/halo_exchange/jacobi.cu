// One Jacobi step for the rows of `next`. `now` has the same rows, and one more before and after them.
// The first and last columns are the boundary, and keep their values.
extern "C" __global__ void relax(const float* now, float* next, size_t width, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x, x = i % width;
    if (i >= n) return;
    const float* here = now + width + i;
    next[i] = x == 0 || x == width - 1 ? *here : 0.25f * (here[-1] + here[1] + *(here - width) + here[width]);
}
