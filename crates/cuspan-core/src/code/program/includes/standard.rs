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
pub(super) const HEADERS: &[(&str, &str)] =
    headers!("assert" "float" "limits" "math" "stdbool" "stddef" "stdint" "stdio" "stdlib" "string");

pub(super) fn has(name: &str) -> bool {
    HEADERS.iter().any(|(standard, _)| *standard == name)
}
