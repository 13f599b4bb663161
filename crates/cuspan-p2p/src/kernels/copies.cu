// The kernels of cuspan-p2p. `cargo xtask codegen` makes the PTX beside this file.

typedef unsigned long long u64;
typedef unsigned int u32;

template <typename Word> __device__ void move_word(u64 to, u64 from) {
#ifdef __CUSPAN_SIM__
    // To the simulator this is a copy, which may move bytes that nothing has written.
    assert((to | from) % sizeof(Word) == 0);
    memcpy((void*)to, (const void*)from, sizeof(Word));
#else
    *(Word*)to = *(const Word*)from;
#endif
}

// Both addresses are multiples of `unit`, which is 1, 2, 4, 8 or 16.
__device__ void move(u64 to, u64 from, u32 unit) {
    if (unit == 16) move_word<uint4>(to, from);
    else if (unit == 8) move_word<u64>(to, from);
    else if (unit == 4) move_word<u32>(to, from);
    else if (unit == 2) move_word<unsigned short>(to, from);
    else move_word<unsigned char>(to, from);
}

__device__ u64 this_thread() { return blockIdx.x * (u64)blockDim.x + threadIdx.x; }

__device__ u64 all_threads() { return gridDim.x * (u64)blockDim.x; }

// One side of a strided copy, in bytes.
struct Side { u64 address, row_pitch, plane_pitch; };

// Copies units `first` to `first + count` of a box whose rows have `width` units.
extern "C" __global__ void copy_box(Side to, Side from, u64 width, u64 height, u64 first, u64 count, u32 unit) {
    for (u64 index = first + this_thread(); index < first + count; index += all_threads()) {
        u64 row = index / width, z = row / height, x = (index - row * width) * unit, y = row - z * height;
        move(to.address + z * to.plane_pitch + y * to.row_pitch + x,
             from.address + z * from.plane_pitch + y * from.row_pitch + x, unit);
    }
}

struct Fragment { u64 to, from; u32 target, source, packed, bytes; };

struct Few {
    u64 bases[8];
};

// An index into `few` would have each thread copy it to local memory.
__device__ u64 base(const Few& few, const u64* many, u32 index) {
    u64 found = many ? many[index] : 0;
#pragma unroll
    for (u32 at = 0; at < 8; at++) found = at == index ? few.bases[at] : found;
    return found;
}

// Copies each fragment with `1 << lane_bits` threads. The first buffers' addresses are in `few`, and all are in
// `many` if there are more. Where `pack_to` or `unpack_from` is given, that side of a fragment is its place in the
// packed array instead.
extern "C" __global__ void copy_fragments(const Fragment* fragments, u64 count, Few few, const u64* many, char* pack_to,
                                          const char* unpack_from, u32 lane_bits) {
    u32 lanes = 1u << lane_bits, lane = threadIdx.x & (lanes - 1);
    for (u64 index = this_thread() >> lane_bits; index < count; index += all_threads() >> lane_bits) {
        Fragment f = fragments[index];
        u64 to = pack_to ? (u64)pack_to + f.packed : base(few, many, f.target) + f.to;
        u64 from = unpack_from ? (u64)unpack_from + f.packed : base(few, many, f.source) + f.from;
        u32 bits = (u32)to | (u32)from | f.bytes | 16, unit = bits & (0u - bits);
        for (u32 at = lane * unit; at < f.bytes; at += lanes * unit) move(to + at, from + at, unit);
    }
}

struct Span { u64 to, from, bytes; };

struct Spans {
    Span all[16];
};

// Each row of the grid copies one span.
extern "C" __global__ void copy_spans(Spans spans) {
    Span span = spans.all[blockIdx.y];
    u32 bits = (u32)span.to | (u32)span.from | (u32)span.bytes | 16, unit = bits & (0u - bits);
    for (u64 at = this_thread() * unit; at < span.bytes; at += all_threads() * unit) move(span.to + at, span.from + at, unit);
}
