//! What a file that was written for nvcc needs beyond NVRTC's defaults.
//!
//! A program is first compiled with only the [predefined](super::predefined) names that it tests, so one that builds that way keeps
//! its meaning and its speed. The compiler's complaints then say what to allow for the next try.

use std::collections::BTreeSet;

use super::includes::{Sources, Survey, standard, words_in_directives};
use super::predefined::{self, Environment};

/// The header that holds what goes ahead of the source.
pub(super) const PRELUDE: &str = "cuspan-prelude.h";
const BUILT_IN_HEADER: &str = "__nv_nvrtc_builtin_header.h(";
/// nvcc gets these from the host's `sys/types.h`.
const HOST_TYPES: [(&str, &str); 12] = [
    ("uint", "unsigned int"),
    ("ushort", "unsigned short"),
    ("ulong", "unsigned long"),
    ("u_char", "unsigned char"),
    ("u_short", "unsigned short"),
    ("u_int", "unsigned int"),
    ("u_long", "unsigned long"),
    ("u_int8_t", "unsigned char"),
    ("u_int16_t", "unsigned short"),
    ("u_int32_t", "unsigned int"),
    ("u_int64_t", "unsigned long long"),
    ("ssize_t", "ptrdiff_t"),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Allowances {
    environment: Environment,
    /// Whether `__int128` is a type.
    int128: bool,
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
    /// What a program starts with in each [`Environment`] that makes a difference to it, largest first.
    pub(super) fn starting_points(
        sources: &Sources<'_>,
        survey: &Survey,
        flags: &[String],
    ) -> Vec<Self> {
        let mut texts = sources.user_texts(survey);
        for (name, value) in flags.iter().filter_map(|flag| defined_by(flag)) {
            texts.push(format!("#define {name} {value}").into());
        }
        let mut names: Vec<&str> = Vec::new();
        for text in &texts {
            names.extend(words_in_directives(text));
            // CUDA's headers declare these types too narrow, so no error would ask for them.
            if predefined::mentions_fast_integer(text) {
                names.push("int_fast32_t");
            }
        }
        if survey.is_incomplete {
            names.extend(predefined::names_for_unseen_text());
        }

        let mut points: Vec<Self> = Vec::new();
        for environment in Environment::LARGEST_FIRST {
            points.push(Self {
                environment,
                int128: false,
                late_macros: false,
                unmarked_is_device: false,
                library: false,
                declarations: environment.definitions(names.iter().copied()),
            });
        }
        points.dedup_by(|later, earlier| later.declarations == earlier.declarations);
        points
    }

    /// These, and what `log` shows to be missing.
    pub(super) fn widened(&self, log: &str, survey: &Survey) -> Self {
        let mut wider = self.clone();
        wider.int128 |= log.contains("--device-int128");
        wider.late_macros |= log.contains(BUILT_IN_HEADER);
        wider.unmarked_is_device |= log.contains("-default-device");
        let unknown: Vec<&str> = quoted_after(log, "identifier").collect();
        let unknown_in_std: Vec<&str> =
            quoted_after(log, "namespace \"std\" has no member").collect();
        for name in &unknown {
            wider.declarations.extend(declaration(name));
        }
        for name in &unknown_in_std {
            wider
                .declarations
                .extend(standard::declaring_in_std(name).map(include));
        }
        let names = unknown.into_iter().chain(unknown_in_std);
        wider
            .declarations
            .extend(self.environment.definitions(names));
        wider.library |= survey.names_library || wider.declarations != self.declarations;
        wider
    }

    /// The flags for NVRTC, and the text of [`PRELUDE`] if they include it.
    pub(super) fn apply(&self, flags: &[String]) -> (Vec<String>, Option<String>) {
        let mut prelude: String = self.declarations.iter().map(String::as_str).collect();
        let mut kept: Vec<String> = Vec::new();
        for flag in flags {
            match defined_by(flag) {
                Some((name, value))
                    if self.late_macros && !name.is_empty() && !is_read_by_nvrtc(name) =>
                {
                    prelude += &format!("#define {name} {value}\n\n");
                }
                _ => kept.push(flag.clone()),
            }
        }
        kept.extend(self.unmarked_is_device.then(|| "-default-device".into()));
        kept.extend(self.int128.then(|| "--device-int128".into()));
        if prelude.is_empty() {
            return (kept, None);
        }
        kept.insert(0, format!("--pre-include={PRELUDE}"));
        (kept, Some(prelude))
    }
}

/// The name and the value of the macro that a flag defines.
fn defined_by(flag: &str) -> Option<(&str, &str)> {
    let definition = flag
        .strip_prefix("-D")
        .or(flag.strip_prefix("--define-macro="))?;
    Some(definition.split_once('=').unwrap_or((definition, "1")))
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

/// A standard header is pasted, so that a user's file of the same name does not take its place.
fn include(header: &str) -> String {
    standard::text(header).map_or_else(|| format!("#include <{header}>\n"), str::to_owned)
}

fn declaration(name: &str) -> Option<String> {
    if let Some((_, base)) = HOST_TYPES.iter().find(|(alias, _)| *alias == name) {
        return Some(format!("typedef {base} {name};\n"));
    }
    if [
        "cudaGridDependencySynchronize",
        "cudaTriggerProgrammaticLaunchCompletion",
    ]
    .contains(&name)
    {
        return Some(predefined::DEPENDENT_LAUNCH.to_owned());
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
