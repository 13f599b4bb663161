//! What a file that was written for nvcc needs beyond NVRTC's defaults.
//!
//! A program is first compiled with none of it, so one that builds that way keeps its meaning and its speed. The
//! compiler's complaints then say what to allow for the next try.

use std::collections::BTreeSet;

use super::includes::{Survey, standard};

/// The header that holds what goes ahead of the source.
pub(super) const PRELUDE: &str = "cuspan-prelude.h";
const BUILT_IN_HEADER: &str = "__nv_nvrtc_builtin_header.h(";
/// nvcc gets these from the host's `sys/types.h`.
const SHORT_TYPES: [(&str, &str); 3] = [("uint", "int"), ("ushort", "short"), ("ulong", "long")];

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Allowances {
    /// Macros are defined only after NVRTC's own header, whose names they would replace.
    late_macros: bool,
    /// A function or a variable that is not marked is the device's.
    unmarked_is_device: bool,
    /// The parts of the C++ library are given, and empty stand-ins for the host's headers.
    pub(super) library: bool,
    /// Lines that declare names which nvcc declares unasked.
    declarations: BTreeSet<String>,
}

impl Allowances {
    /// These, and what `log` shows to be missing.
    pub(super) fn widened(&self, log: &str, survey: &Survey) -> Self {
        let mut wider = self.clone();
        wider.late_macros |= log.contains(BUILT_IN_HEADER);
        wider.unmarked_is_device |= log.contains("-default-device");
        wider
            .declarations
            .extend(quoted_after(log, "identifier").filter_map(declaration));
        let in_std = quoted_after(log, "namespace \"std\" has no member")
            .filter_map(standard::declaring_in_std);
        wider.declarations.extend(in_std.map(include));
        wider.library |= survey.names_library || !wider.declarations.is_empty();
        wider
    }

    /// The flags for NVRTC, and the text of [`PRELUDE`] if they include it.
    pub(super) fn apply(&self, flags: &[String]) -> (Vec<String>, Option<String>) {
        let mut prelude: String = self.declarations.iter().map(String::as_str).collect();
        let mut kept: Vec<String> = Vec::new();
        for flag in flags {
            let defined = flag
                .strip_prefix("-D")
                .or_else(|| flag.strip_prefix("--define-macro="));
            match defined.map(|it| it.split_once('=').unwrap_or((it, "1"))) {
                Some((name, value))
                    if self.late_macros && !name.is_empty() && !is_read_by_nvrtc(name) =>
                {
                    prelude += &format!("#define {name} {value}\n\n");
                }
                _ => kept.push(flag.clone()),
            }
        }
        kept.extend(self.unmarked_is_device.then(|| "-default-device".into()));
        if prelude.is_empty() {
            return (kept, None);
        }
        kept.insert(0, format!("--pre-include={PRELUDE}"));
        (kept, Some(prelude))
    }
}

fn is_read_by_nvrtc(name: &str) -> bool {
    name == "NDEBUG"
        || ["__", "CUDA_", "_CUDA", "NVRTC_"]
            .iter()
            .any(|start| name.starts_with(start))
}

fn quoted_after<'a>(log: &'a str, words: &'a str) -> impl Iterator<Item = &'a str> {
    log.split(words)
        .skip(1)
        .filter_map(|rest| Some(rest.strip_prefix(" \"")?.split_once('"')?.0))
}

fn include(header: &str) -> String {
    format!("#include <{header}>\n")
}

fn declaration(name: &str) -> Option<String> {
    if let Some((_, base)) = SHORT_TYPES.iter().find(|(short, _)| *short == name) {
        return Some(format!("typedef unsigned {base} {name};\n"));
    }
    let of_runtime =
        name.starts_with("CUDART_VERSION") || (name.starts_with("cuda") && name.ends_with("_t"));
    standard::declaring(name)
        .or(of_runtime.then_some("cuda_runtime.h"))
        .map(include)
}

/// What to do about code that no allowance makes NVRTC take. It reads on from a sentence.
pub(super) fn cure(log: &str) -> Option<&'static str> {
    const HOST_NAMES: [&str; 13] = [
        "cuda", "cublas", "exit", "fprintf", "stderr", "FILE", "strlen", "rand", "time", "cout",
        "cerr", "vector", "string",
    ];
    let mut unknown = quoted_after(log, "identifier").chain(quoted_after(log, "has no member"));
    let is_hosts = |name: &str| {
        HOST_NAMES.contains(&name) || HOST_NAMES[..2].iter().any(|it| name.starts_with(it))
    };
    let has_any = |parts: &[&str]| parts.iter().any(|part| log.contains(part));
    if has_any(&["/cub/", "thrust/"])
        && has_any(&["__host__ function", "open source file", "#error"])
    {
        Some(
            "<cub/cub.cuh> and Thrust are host code for the most part: include only CUB's block and warp headers, such as \
             <cub/block/block_reduce.cuh>, or compile the file with `nvcc -fatbin` and load that",
        )
    } else if log.contains("__host__ function is not allowed") || unknown.any(is_hosts) {
        Some(
            "NVRTC compiles no host code: put that inside `#ifndef __CUDACC_RTC__`, or compile the file with \
             `nvcc -fatbin` and load that",
        )
    } else if log.contains("kernel launch") {
        Some(
            "A kernel that launches a kernel needs `relocatable(true)` and a `Linker`. Host code that launches one belongs \
             inside `#ifndef __CUDACC_RTC__`",
        )
    } else {
        None
    }
}
