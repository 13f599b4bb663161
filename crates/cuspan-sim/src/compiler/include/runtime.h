// What compiled kernels need from the simulator. `kernel/library.rs` holds the other side of these structs.

typedef decltype(sizeof 0) size_t;
typedef decltype((char*)0 - (char*)0) ptrdiff_t;

// The marker in `__global__` is how kernels are found in the assembly. A struct that is passed to a
// function escapes the access hooks, so kernels are flattened.
#define __global__ __attribute__((patchable_function_entry(1), used, flatten, noipa))
#define __device__
#define __host__
#define __constant__ __attribute__((visibility("protected")))
// A block's threads are fibers of one thread.
#define __shared__ thread_local
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __inline_hint__
#define __builtin_align__(bytes) __align__(bytes)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((void)0)
#define __assume(condition) ((void)0)
#define NULL 0

// Unlike the keyword, an attribute may follow `__shared__`.
template <size_t bytes> constexpr size_t __cuspan_alignment() { return bytes; }
template <class T> constexpr size_t __cuspan_alignment() { return alignof(T); }
#define alignas(...) __align__((__cuspan_alignment<__VA_ARGS__>()))

// For functions whose own accesses are not a kernel's.
#define __CUSPAN_UNCHECKED __attribute__((no_sanitize("thread"), noipa))
#define __CUSPAN_HOOK extern "C" __attribute__((no_sanitize("thread", "undefined"), noipa, used))

enum __cuspan_mode { __cuspan_read, __cuspan_write, __cuspan_atomic, __cuspan_atomic_read,
                     __cuspan_volatile_read, __cuspan_volatile_write };
enum __cuspan_meeting { __cuspan_block, __cuspan_warp, __cuspan_active };
enum __cuspan_failure { __cuspan_trap, __cuspan_assertion, __cuspan_misaligned, __cuspan_index };

extern "C" {
struct {
    void* run;
    // By mode.
    void (*access[6])(void* run, const volatile void* address, size_t len, void* from);
    void (*copy)(void* run, void* to, const void* source, size_t len, void* from);
    unsigned long long (*meet)(void* run, int meeting, unsigned mask, unsigned long long value, const char* file,
                               unsigned line);
    void (*fence)(void* run);
    void (*fail)(void* run, int failure, const char* what, const char* file, unsigned line);
    void (*set_condition)(void* run, unsigned long long handle, unsigned value);
    unsigned long long lanes[32];
} __cuspan;
}

// The indices are constant for a kernel thread, which keeps their reads free of hooks.
struct uint3 { unsigned x, y, z; };
extern "C" __attribute__((visibility("hidden"))) const uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;
asm(".pushsection .bss\n.balign 16\n.globl __cuspan_indices\n__cuspan_indices:\n"
    "threadIdx: .zero 12\nblockIdx: .zero 12\nblockDim: .zero 12\ngridDim: .zero 12\n.popsection");

// For an unchecked function, which is never inlined: findings give the line that called it.
#define __cuspan_access(address, len, mode) \
    (__cuspan.run ? __cuspan.access[mode](__cuspan.run, address, len, __builtin_return_address(0)) : (void)0)
// A block's barrier says where it is written. Its `mask` tells it from the others on that line.
__CUSPAN_HOOK unsigned long long __cuspan_meet(int meeting, unsigned mask, unsigned long long value,
                                               const char* file = 0, unsigned line = 0) {
    return __cuspan.meet(__cuspan.run, meeting, mask, value, file, line);
}
__CUSPAN_HOOK void __cuspan_fence() { __cuspan.fence(__cuspan.run); }
__CUSPAN_HOOK __attribute__((noreturn)) void __cuspan_fail(int failure, const char* what, const char* file,
                                                          unsigned line) {
    __cuspan.fail(__cuspan.run, failure, what, file, line);
    __builtin_trap();
}

#define __CUSPAN_ACCESS(name, len, mode) __CUSPAN_HOOK void name(void* address) { __cuspan_access(address, len, mode); }
#define __CUSPAN_ACCESSES(len) \
    __CUSPAN_ACCESS(__tsan_read##len, len, __cuspan_read) __CUSPAN_ACCESS(__tsan_write##len, len, __cuspan_write) \
    __CUSPAN_ACCESS(__tsan_volatile_read##len, len, __cuspan_volatile_read) \
    __CUSPAN_ACCESS(__tsan_volatile_write##len, len, __cuspan_volatile_write)
__CUSPAN_ACCESSES(1) __CUSPAN_ACCESSES(2) __CUSPAN_ACCESSES(4) __CUSPAN_ACCESSES(8) __CUSPAN_ACCESSES(16)
__CUSPAN_ACCESS(__tsan_vptr_update, sizeof(void*), __cuspan_write)
__CUSPAN_HOOK void __tsan_read_range(void* address, size_t len) { __cuspan_access(address, len, __cuspan_read); }
__CUSPAN_HOOK void __tsan_write_range(void* address, size_t len) { __cuspan_access(address, len, __cuspan_write); }
__CUSPAN_HOOK void __tsan_init() {}

struct __cuspan_place { const char* file; unsigned line; };
#define __CUSPAN_UNDEFINED(name, failure, what) \
    __CUSPAN_HOOK void __ubsan_handle_##name(__cuspan_place* at) { __cuspan_fail(failure, what, at->file, at->line); }
__CUSPAN_UNDEFINED(out_of_bounds, __cuspan_index, "indexes outside an array")
__CUSPAN_UNDEFINED(type_mismatch_v1, __cuspan_misaligned, "makes a misaligned access")
__CUSPAN_UNDEFINED(divrem_overflow, __cuspan_trap, "divides an integer by zero")
__CUSPAN_UNDEFINED(missing_return, __cuspan_trap, "leaves a function without returning its value")
__CUSPAN_UNDEFINED(builtin_unreachable, __cuspan_trap, "reaches code marked unreachable")

#define __trap() __cuspan_fail(__cuspan_trap, "traps", __FILE__, __LINE__)
#define assert(...) \
    ((__VA_ARGS__) ? (void)0 : __cuspan_fail(__cuspan_assertion, "fails assert(" #__VA_ARGS__ ")", __FILE__, __LINE__))

extern "C" void* __cuspan_memmove(void*, const void*, size_t) asm("memmove");
extern "C" int __cuspan_print(int, const char*, __builtin_va_list) asm("vdprintf");

extern "C" inline __CUSPAN_UNCHECKED void* memcpy(void* to, const void* from, size_t len) {
    if (__cuspan.run) __cuspan.copy(__cuspan.run, to, from, len, __builtin_return_address(0));
    return __cuspan_memmove(to, from, len);
}
extern "C" inline __CUSPAN_UNCHECKED void* memset(void* to, int byte, size_t len) {
    __cuspan_access(to, len, __cuspan_write);
    for (size_t at = 0; at < len; at++) ((char*)to)[at] = byte;
    return to;
}
extern "C" inline __CUSPAN_UNCHECKED int printf(const char* format, ...) {
    __builtin_va_list arguments;
    __builtin_va_start(arguments, format);
    int written = __cuspan_print(1, format, arguments);
    __builtin_va_end(arguments);
    return written;
}
inline void* operator new(size_t, void* place) noexcept { return place; }
inline void* operator new[](size_t, void* place) noexcept { return place; }

// Time passes only when a kernel looks at it, and fast, so that a delay loop ends soon.
inline __CUSPAN_UNCHECKED long long clock64() {
    static long long __cuspan_cycles;
    return __cuspan_cycles += 100000;
}
typedef long clock_t;
inline clock_t clock() { return clock64(); }
inline void __nanosleep(unsigned) {}

enum cudaRoundMode { cudaRoundNearest, cudaRoundZero, cudaRoundPosInf, cudaRoundMinInf };
// Only handles: nothing here reads through one.
typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;

// Stands where inline PTX stood, so that only code which needs it is refused.
void __cuspan_inline_ptx() __attribute__((error("the simulator does not run inline PTX (an asm statement)")));

typedef unsigned long long cudaGraphConditionalHandle;
extern "C" inline __CUSPAN_UNCHECKED void cudaGraphSetConditional(cudaGraphConditionalHandle handle, unsigned value) {
    __cuspan.set_condition(__cuspan.run, handle, value);
}
// A kernel that calls one of these gets no findings of that kind. `kernel/hazards/allowed.rs` looks for the names.
extern "C" inline void __cuspan_allow_races() {}
extern "C" inline void __cuspan_allow_uninitialised() {}
extern "C" inline void __cuspan_allow_barriers() {}
// A dependent kernel starts only once the one before it has ended, so this only marks the kernels that wait.
extern "C" inline void __cuspan_wait_for_grid() {}
void __cuspan_needs_sm_90() __attribute__((error("griddepcontrol requires .target sm_90 or higher")));

struct __cuspan_kernel {
    void (*function)();
    void (*call)(void (*function)(), void** arguments);
    size_t parameters;
    // The size and the alignment of each, and a letter for its kind of number.
    const size_t (*layouts)[3];
};

template <class _Tp> constexpr size_t __cuspan_number = __is_class(_Tp) || __is_union(_Tp) || sizeof(_Tp) > 8 ? 'b' : 'u';
template <> constexpr size_t __cuspan_number<float> = 'f';
template <> constexpr size_t __cuspan_number<double> = 'f';

namespace std {}

template <class... Parameters> struct __cuspan_caller {
    template <size_t... index> __CUSPAN_UNCHECKED static void call(void (*function)(), void** arguments) {
        ((void (*)(Parameters...))function)(*(Parameters*)arguments[index]...);
    }
    static constexpr size_t layouts[][3] = {{sizeof(Parameters), alignof(Parameters), __cuspan_number<Parameters>}..., {}};
};

template <class... Parameters>
__CUSPAN_UNCHECKED void __cuspan_describe(__cuspan_kernel* out, void (*function)(Parameters...)) {
    using caller = __cuspan_caller<Parameters...>;
    out->function = (void (*)())function;
    out->call = &caller::template call<__integer_pack(sizeof...(Parameters))...>;
    out->parameters = sizeof...(Parameters);
    out->layouts = caller::layouts;
}
