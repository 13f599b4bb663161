//! The simulator's own headers: the prelude of every kernel, and those that a program may include.

/// What NVRTC has built in.
const ALWAYS: &str = concat!(
    include_str!("include/runtime.h"),
    include_str!("include/vectors.h"),
    include_str!("include/cooperation.h"),
    include_str!("include/maths.h"),
);

/// More of that. Each is read only for a text that has a name with one of these parts, since parsing takes time.
const ON_DEMAND: [(&str, &str); 3] = [
    (include_str!("include/rounding.h"), "_rz _ru _rd"),
    (
        include_str!("include/packed.h"),
        "__vab __vad __vav __vc __vh __vi __vm __vn __vs __dp",
    ),
    (
        include_str!("include/special.h"),
        "j0 j1 jn y0 y1 yn scalbln ilogb erfcx erfinv erfcinv normcdfinv cyl_bessel rhypot norm remquo",
    ),
];

/// All that goes ahead of the preprocessed `text`.
pub(super) fn prelude(text: &str) -> String {
    let wanted = ON_DEMAND
        .iter()
        .filter(|(_, parts)| parts.split(' ').any(|part| text.contains(part)));
    let rest: String = wanted.map(|(header, _)| *header).collect();
    format!(
        "#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wunused-variable\"\n\
         #pragma GCC diagnostic ignored \"-Wvolatile\"\n\
         #line 1 \"cuspan-sim\"\n{ALWAYS}{rest}#pragma GCC diagnostic pop\n"
    )
}

macro_rules! headers {
    ($($file:literal $(as $names:literal)?,)*) => {
        &[$(([$($names,)? $file][0], include_str!(concat!("include/ours/", $file))),)*]
    };
}

/// The names that each is included by, and its text.
const HEADERS: &[(&str, &str)] = headers![
    "cuspan/built_in.h",
    "cuspan/formats.h",
    "cuspan/narrow.h",
    "cuspan/narrow_maths.h",
    "cuda.h",
    "cuda_runtime.h" as "cuda_runtime.h cuda_runtime_api.h builtin_types.h device_types.h \
        driver_types.h device_launch_parameters.h device_functions.h vector_types.h vector_functions.h",
    "cuda_device_runtime_api.h",
    "cuda_fp16.h",
    "cuda_bf16.h",
    "cuda_fp8.h",
    "cuComplex.h",
    "math_constants.h",
    "cuda_pipeline_primitives.h" as "cuda_pipeline_primitives.h cuda_pipeline.h",
    "groups/groups.h" as "cooperative_groups.h",
    "groups/collectives.h" as "cooperative_groups/reduce.h cooperative_groups/scan.h cooperative_groups/memcpy_async.h",
    "std/algorithm.h" as "cuda/std/algorithm",
    "std/array.h" as "cuda/std/array",
    "std/atomic.h" as "cuda/std/atomic cuda/atomic",
    "std/bit.h" as "cuda/std/bit",
    "std/climits.h" as "cuda/std/climits cuda/std/cfloat",
    "std/cmath.h" as "cuda/std/cmath",
    "std/complex.h" as "cuda/std/complex",
    "std/cstddef.h" as "cuda/std/cstddef cuda/std/cstdlib cuda/std/cstring cuda/std/cassert",
    "std/cstdint.h" as "cuda/std/cstdint",
    "std/division.h" as "cuda/cmath",
    "std/functional.h" as "cuda/std/functional cuda/functional",
    "std/iterator.h" as "cuda/std/iterator",
    "std/limits.h" as "cuda/std/limits",
    "std/numeric.h" as "cuda/std/numeric",
    "std/optional.h" as "cuda/std/optional",
    "std/ratio.h" as "cuda/std/ratio",
    "std/span.h" as "cuda/std/span",
    "std/tuple.h" as "cuda/std/tuple",
    "std/type_traits.h" as "cuda/std/type_traits cuda/std/concepts",
    "std/utility.h" as "cuda/std/utility cuda/std/initializer_list",
];

/// How the names of NVIDIA's headers start, with what each is a part of. The simulator has only those in [`HEADERS`].
const TOOLKIT: [(&str, &str); 9] = [
    ("curand.h curand_", "cuRAND"),
    ("cub/", "CUB"),
    ("thrust/", "Thrust"),
    ("cutlass/ cute/", "CUTLASS"),
    ("cuda/ nv/", "libcu++"),
    ("mma.h", "the tensor cores' API"),
    ("cooperative_groups/", "cooperative groups"),
    (
        "cublas.h cublas_ cublasLt.h cublasdx.hpp cudnn.h cudnn_ cufft.h cufftXt.h cufftdx.hpp curanddx.hpp cusolverDn.h \
         cusparse.h nccl.h nccl_device nvshmem.h nvshmemx.h nvtx3/ optix.h",
        "NVIDIA's libraries",
    ),
    (
        "crt/ cuda_awbarrier cuda_bf16.hpp cuda_fp16.hpp cuda_fp4.h cuda_fp6.h cuda_fp8.hpp cuda_tf32.h cuda_tile.h \
         cuda_gl_interop.h cuda_occupancy.h cuda_pipeline_helpers.h cuda_profiler_api.h cuda_surface_types.h \
         cuda_texture_types.h cudaTypedefs.h channel_descriptor.h common_functions.h device_atomic_functions.h \
         device_double_functions.h driver_functions.h host_config.h host_defines.h library_types.h math_functions.h \
         nvfunctional sm_20_ sm_30_ sm_32_ sm_35_ sm_60_ sm_61_ surface_functions.h surface_indirect_functions.h \
         surface_types.h texture_fetch_functions.h texture_indirect_functions.h texture_types.h",
        "the CUDA toolkit",
    ),
];

/// The error for a header that was not found. Installing one of NVIDIA's would not help, so that is refused by name.
pub(super) fn not_found(name: &str) -> String {
    for (starts, library) in TOOLKIT {
        if starts
            .split_whitespace()
            .any(|start| name.starts_with(start))
        {
            return format!(
                "error: the simulator does not have <{name}>, which is part of {library}. \
                 Leave out the code that needs it with `#ifndef __CUSPAN_SIM__`, or run this kernel on a GPU"
            );
        }
    }
    // These are NVRTC's words, which programs look for in its log.
    format!("catastrophic error: cannot open source file \"{name}\"")
}

/// The name and text of each file. They are found after the program's own in-memory headers, and before a toolkit's, which
/// hold inline PTX.
pub(super) fn files() -> impl Iterator<Item = (&'static str, String)> {
    HEADERS.iter().flat_map(|(names, text)| {
        let first: &str = names.split(' ').next().unwrap_or(names);
        let text = move |name| {
            if name == first {
                (*text).into()
            } else {
                format!("#include <{first}>\n")
            }
        };
        names.split_whitespace().map(move |name| (name, text(name)))
    })
}
