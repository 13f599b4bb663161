// One block does a layer of one branch.
extern "C" __global__ void layer(const unsigned* x, unsigned* y, unsigned weight) {
    unsigned i = threadIdx.x;
    y[i] = x[i] * weight + x[(i + 1) % blockDim.x];
}
