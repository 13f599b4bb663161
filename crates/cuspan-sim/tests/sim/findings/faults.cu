// Kernels that each commit one fault, given memory and an offset in bytes.

extern "C" __global__ void overrun(char* memory, int offset) { *(int*)(memory + offset) = 1; }

extern "C" __global__ void overrun_shared(char* memory, int offset) {
    extern __shared__ char held[];
    held[offset] = *memory;
    __syncthreads();
    *memory = held[threadIdx.x];
}

extern "C" __global__ void overrun_array(char* memory, int offset) {
    char own[4] = {1, 2, 3, 4};
    *memory = own[offset];
}

extern "C" __global__ void overrun_memset(char* memory, int offset) { memset(memory, 0, offset); }

extern "C" __global__ void trap(char*, int offset) {
    if (threadIdx.x == offset) __trap();
    __syncthreads();
}

extern "C" __global__ void check(char*, int offset) { assert(offset < 0); }

extern "C" __global__ void overwrite_literal(char*, int offset) { ((volatile char*)"text")[offset] = 1; }

extern "C" __global__ void diverge(char*, int offset) {
    if (threadIdx.x < offset) __syncwarp();
    __syncthreads();
}
