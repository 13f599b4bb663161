// Asynchronous copies into shared memory. Here they arrive at once.
#pragma once

inline void __pipeline_memcpy_async(void* to, const void* from, size_t len, size_t zeros = 0) {
    memcpy(to, from, len - zeros);
    memset((char*)to + len - zeros, 0, zeros);
}
inline void __pipeline_commit() {}
inline void __pipeline_wait_prior(size_t) {}
