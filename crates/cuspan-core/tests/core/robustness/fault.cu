extern "C" __global__ void write_to(unsigned* target) { *target = 1; }
