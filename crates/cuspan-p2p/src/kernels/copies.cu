// The kernels of cuspan-p2p. `cargo xtask codegen` makes the PTX beside this file.

typedef unsigned long long u64;
typedef unsigned int u32;

template <typename Word> __device__ void move_word(u64 to, u64 from) { *(Word*)to = *(const Word*)from; }

// Both addresses are multiples of `unit`, which is 1, 2, 4, 8 or 16.
__device__ void move(u64 to, u64 from, u32 unit) {
    if (unit == 16) move_word<uint4>(to, from);
    else if (unit == 8) move_word<u64>(to, from);
    else if (unit == 4) move_word<u32>(to, from);
    else if (unit == 2) move_word<unsigned short>(to, from);
    else move_word<unsigned char>(to, from);
}

__device__ u64 this_thread() { return blockIdx.x * (u64)blockDim.x + threadIdx.x; }

// One side of a strided copy, in bytes.
struct Side { u64 address, row_pitch, plane_pitch; };

// Copies units `first` to `first + count` of a box whose rows have `width` units.
extern "C" __global__ void copy_box(Side to, Side from, u64 width, u64 height, u64 first, u64 count, u32 unit) {
    if (this_thread() >= count) return;
    u64 index = first + this_thread(), row = index / width, z = row / height;
    u64 x = (index - row * width) * unit, y = row - z * height;
    move(to.address + z * to.plane_pitch + y * to.row_pitch + x,
         from.address + z * from.plane_pitch + y * from.row_pitch + x, unit);
}

struct Fragment { u64 to, from; u32 target, source, packed, bytes; };

// Copies each fragment with `1 << lane_bits` threads. `bases` has the buffers' addresses. Where `pack_to` or
// `unpack_from` is given, that side of a fragment is its place in the packed array instead.
extern "C" __global__ void copy_fragments(const Fragment* fragments, u64 count, const u64* bases, char* pack_to,
                                          const char* unpack_from, u32 lane_bits) {
    u64 index = this_thread() >> lane_bits;
    if (index >= count) return;
    Fragment f = fragments[index];
    u64 to = pack_to ? (u64)pack_to + f.packed : bases[f.target] + f.to;
    u64 from = unpack_from ? (u64)unpack_from + f.packed : bases[f.source] + f.from;
    u32 bits = (u32)to | (u32)from | f.bytes | 16, unit = bits & (0u - bits);
    u32 lanes = 1u << lane_bits, lane = threadIdx.x & (lanes - 1);
    for (u32 at = lane * unit; at < f.bytes; at += lanes * unit) move(to + at, from + at, unit);
}
