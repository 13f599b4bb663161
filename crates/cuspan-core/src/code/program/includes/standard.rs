//! The standard headers that kernels commonly include and NVRTC lacks.

macro_rules! headers {
    ($($stem:literal)*) => {
        &[$(
            (concat!($stem, ".h"), include_str!(concat!("../include/", $stem, ".h"))),
            (concat!("c", $stem), include_str!(concat!("../include/", $stem, ".h"))),
        )*]
    };
}

/// Names and texts. Each text serves as both `<name.h>` and `<cname>`.
pub(in crate::code::program) const HEADERS: &[(&str, &str)] = headers!("assert" "float" "limits" "math" "stdbool" "stddef" "stdint" "stdio" "stdlib" "string");

pub(super) fn has(name: &str) -> bool {
    HEADERS.iter().any(|(standard, _)| *standard == name)
}

/// The text of one of the [`HEADERS`].
pub(in crate::code::program) fn text(name: &str) -> Option<&'static str> {
    let header = HEADERS.iter().find(|(standard, _)| *standard == name);
    header.map(|(_, text)| *text)
}

macro_rules! from_cuda {
    ($($name:literal)*) => {
        &[$(($name, concat!(
            "#include <cuda/std/", $name, ">\nnamespace std { using namespace ::cuda::std; }\n"
        )),)*]
    };
}

/// Parts of the C++ library that CUDA has in `cuda::std`.
const FROM_CUDA: &[(&str, &str)] = from_cuda!(
    "array" "bit" "complex" "concepts" "functional" "iterator" "limits" "numeric" "optional" "ratio" "span" "tuple"
    "type_traits" "utility" "variant"
);

/// Headers that a device-only file includes out of habit, or for what the compiler has built in. They are given empty.
const EMPTY: &str = "initializer_list new chrono ctime time.h sys/time.h sys/types.h unistd.h errno.h cerrno ctype.h cctype \
    iostream ostream istream fstream sstream iomanip string vector map set unordered_map unordered_set list deque queue \
    strings.h memory memory.h malloc.h mutex thread random stdexcept exception cublas.h cublas_v2.h cublasLt.h cudnn.h cufft.h \
    cusparse.h curand.h cuda_profiler_api.h endian.h sys/param.h";

/// What a program is given once it has failed to compile without: see [`allowances`](crate::code::program::allowances).
pub(in crate::code::program) fn library() -> impl Iterator<Item = (&'static str, &'static str)> {
    let own = [
        ("algorithm", include_str!("../include/algorithm.h")),
        ("inttypes.h", "#include <stdint.h>\n"),
        ("cinttypes", "#include <stdint.h>\n"),
    ];
    FROM_CUDA
        .iter()
        .copied()
        .chain(own)
        .chain(EMPTY.split_whitespace().map(|name| (name, "")))
}

/// The header that has a constant or a type of the C library.
pub(in crate::code::program) fn declaring(name: &str) -> Option<&'static str> {
    let is_integer =
        name.strip_prefix('u').unwrap_or(name).starts_with("int") && name.ends_with("_t");
    let defines = |text: &str| {
        [' ', '(']
            .iter()
            .any(|end| text.contains(&format!("#define {name}{end}")))
    };
    HEADERS
        .iter()
        .find(|(header, text)| defines(text) || (is_integer && *header == "stdint.h"))
        .map(|it| it.0)
}

/// The header that has a name of `std`, among those that nvcc includes unasked.
pub(in crate::code::program) fn declaring_in_std(name: &str) -> Option<&'static str> {
    let has = |text: &str| {
        [format!("({name})"), format!("::{name};")]
            .iter()
            .any(|it| text.contains(it))
    };
    let is_trait = [
        "is_",
        "enable_if",
        "conditional",
        "remove_",
        "decay",
        "make_",
        "common_type",
        "integral_",
    ];
    match name {
        "numeric_limits" => Some("limits"),
        "min" | "max" | "clamp" => Some("algorithm"),
        "swap" | "pair" | "make_pair" | "declval" => Some("utility"),
        "true_type" | "false_type" | "void_t" => Some("type_traits"),
        "nullptr_t" => Some("stddef.h"),
        _ if is_trait.iter().any(|start| name.starts_with(start)) => Some("type_traits"),
        _ => declaring(name).or_else(|| HEADERS.iter().find(|(_, text)| has(text)).map(|it| it.0)),
    }
}
