// Each pixel of the output takes the image's value at its own centre.
extern "C" __global__ void resample(cudaTextureObject_t image, cudaSurfaceObject_t out, unsigned side) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < side && y < side) surf2Dwrite(tex2D<float>(image, (x + 0.5f) / side, (y + 0.5f) / side), out, x * sizeof(float), y);
}
