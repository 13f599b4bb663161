__device__ int activation(int x) { return x < 0 ? 0 : x; }
