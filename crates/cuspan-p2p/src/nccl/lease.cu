// The kernel that `lease.rs` describes. `cargo xtask codegen` makes the PTX beside this file.

typedef unsigned long long u64;

#ifdef __CUSPAN_SIM__
extern "C" int clock_gettime(int clock, u64* seconds_and_nanoseconds);

__device__ u64 nanoseconds() {
    const int monotonic = 1;
    u64 time[2];
    clock_gettime(monotonic, time);
    return time[0] * 1000000000 + time[1];
}
#else
__device__ u64 nanoseconds() {
    u64 time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}
#endif

// Tells the host the time in `clock`. Outside the lease, it marks a good `result` as lapsed, which holds the stream.
extern "C" __global__ void check_lease(const volatile u64* lease_start, u64 lease_length, volatile u64* clock,
                                       volatile u64* result, u64 hash) {
    u64 start = *lease_start;
    u64 now = nanoseconds();
    *clock = now;
    // The difference wraps around if the GPU's clock has been set back, so that ends the lease too.
    if (now - start >= lease_length && *result == hash) *result = ~hash;
}
