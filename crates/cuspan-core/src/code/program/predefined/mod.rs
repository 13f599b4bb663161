//! The macros and types that nvcc has before a file's first line, and NVRTC lacks.
//!
//! A missing declaration is an error, which [`Allowances`](super::allowances::Allowances) can answer. A missing macro in `#if` is
//! silently 0: `#if BYTE_ORDER == BIG_ENDIAN` is true. So a program is given these macros from its first compilation on.
//!
//! It gets only the ones that it mentions, because CUDA's own headers test some of them too. Even so, a macro can lead to code
//! that NVRTC cannot compile, such as `#include <immintrin.h>` behind `#ifdef __x86_64__`. The program is then compiled again with a
//! smaller [`Environment`].

use std::collections::BTreeSet;

use super::includes::standard;

const DATA_MODEL: &str = include_str!("data_model.h");
const C_LIBRARY: &str = include_str!("c_library.h");
const PLATFORM: &str = include_str!("platform.h");
const COMPILER: &str = include_str!("compiler.h");
const FAST_INTEGERS: &str = include_str!("fast_integers.h");
pub(super) const DEPENDENT_LAUNCH: &str = include_str!("dependent_launch.h");

const PROCESSOR: &str = if cfg!(target_arch = "aarch64") {
    "#define __aarch64__ 1"
} else {
    "#define __x86_64__ 1\n#define __x86_64 1\n#define __amd64__ 1\n#define __amd64 1"
};

/// Every text of this module, for the cache's key.
pub(super) const TEXTS: [&str; 6] = [
    DATA_MODEL,
    C_LIBRARY,
    PLATFORM,
    COMPILER,
    FAST_INTEGERS,
    DEPENDENT_LAUNCH,
];

/// How much of nvcc's environment a program gets. Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Environment {
    /// Reserved names that describe the GPU's data. No valid program can clash with them.
    DataModel,
    /// Names that a program written for NVRTC may declare itself.
    CLibrary,
    /// The host's system and processor.
    Platform,
    /// nvcc and its host compiler.
    Compiler,
}

impl Environment {
    /// In the order in which they are tried.
    pub(super) const LARGEST_FIRST: [Self; 4] = [
        Self::Compiler,
        Self::Platform,
        Self::CLibrary,
        Self::DataModel,
    ];

    /// Returns the source text that defines those of `names` which this environment has.
    pub(super) fn definitions<'a>(
        self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> BTreeSet<String> {
        let names: BTreeSet<&str> = names.into_iter().collect();
        let mut definitions = BTreeSet::new();
        for (name, line) in self.macros() {
            if names.contains(name) {
                // The user's own `define` and NVRTC's header come first.
                definitions.insert(format!("#ifndef {name}\n{line}\n#endif\n"));
            }
        }
        if self >= Self::CLibrary {
            // These headers guard their macros in groups, so each is given whole.
            for header in ["limits.h", "math.h"]
                .into_iter()
                .filter_map(standard::text)
            {
                if macros_in(header).any(|(name, _)| names.contains(name)) {
                    definitions.insert(header.to_owned());
                }
            }
            if names.iter().any(|name| mentions_fast_integer(name)) {
                definitions.insert(FAST_INTEGERS.to_owned());
            }
        }
        definitions
    }

    /// The name and the `#define` line of each single macro. The compiler that nvcc uses on Windows has none of them.
    fn macros(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let tables = [
            (Self::DataModel, DATA_MODEL),
            (Self::CLibrary, C_LIBRARY),
            (Self::Platform, PLATFORM),
            (Self::Platform, PROCESSOR),
            (Self::Compiler, COMPILER),
        ];
        tables
            .into_iter()
            .filter(move |(smallest, _)| self >= *smallest && !cfg!(windows))
            .flat_map(|(_, table)| macros_in(table))
    }
}

/// The names to define for a program with a header that cannot be searched, because a macro names it.
pub(super) fn names_for_unseen_text() -> Vec<&'static str> {
    let mut names = vec!["INT_MAX"];
    names.extend(Environment::CLibrary.macros().map(|(name, _)| name));
    names
}

/// Whether `text` has a fast integer of 16 or 32 bits, or one of their limits.
pub(super) fn mentions_fast_integer(text: &str) -> bool {
    let parts = [
        "int_fast16_t",
        "int_fast32_t",
        "INT_FAST16_M",
        "INT_FAST32_M",
    ];
    parts.iter().any(|part| text.contains(part))
}

fn macros_in(header: &str) -> impl Iterator<Item = (&str, &str)> {
    header.lines().filter_map(|line| {
        let name = line.strip_prefix("#define ")?.split([' ', '(']).next()?;
        Some((name, line))
    })
}
