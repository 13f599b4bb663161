// Fills memory with a pattern that repeats every 1 to 4 words of 16 bytes.

// `Job` in wide.rs.
struct Job {
    // Aligned for a word.
    unsigned char* base;
    // The bytes to write, as offsets from `base`.
    unsigned long long start, end;
    // In words. The block size is a multiple of it, so all words of a thread are the same.
    unsigned long long period;
    // The pattern as it would lie from `base` on, as halves of words.
    unsigned long long halves[8];
};

extern "C" __global__ void fill_wide(Job job) {
    unsigned phase = threadIdx.x % (unsigned)job.period;
    ulonglong2 word = {0, 0};
    // An index that is not constant would copy the whole job to local memory.
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
        if (i == phase) {
            word.x = job.halves[2 * i];
            word.y = job.halves[2 * i + 1];
        }
    }

    unsigned long long at = 16ull * (blockIdx.x * (unsigned long long)blockDim.x + threadIdx.x);
    for (; at < job.end; at += 16ull * gridDim.x * blockDim.x) {
        if (at >= job.start && at + 16 <= job.end) {
            *(ulonglong2*)(job.base + at) = word;
            continue;
        }
        for (unsigned byte = 0; byte < 16; byte++) {
            if (at + byte >= job.start && at + byte < job.end) {
                job.base[at + byte] = (byte < 8 ? word.x : word.y) >> (byte % 8 * 8);
            }
        }
    }
}
