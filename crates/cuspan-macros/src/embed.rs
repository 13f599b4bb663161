//! Finding the shared library that cargo has built for a dependency, so that a program can carry it.
//!
//! `cargo install` keeps only programs, and stable cargo tells no crate where a dependency's files are. But it builds a dependency's
//! `cdylib` beside its `rlib` under the same stem, and passes the `rlib` to rustc, in whose process a macro runs.

use std::path::PathBuf;
use std::{env, fs};

use proc_macro2::TokenStream;
use quote::quote;

pub(crate) fn expand(dependency: &syn::Ident) -> TokenStream {
    let library = shared_library(&dependency.to_string(), &compiler_arguments());
    let library = library.filter(|file| file.is_file());
    // `include_bytes!` would take a relative path to start at the source file.
    let library = library.and_then(|file| std::path::absolute(file).ok());
    match library.as_ref().and_then(|file| file.to_str()) {
        Some(file) => quote!(Some(include_bytes!(#file))),
        None => quote!(None),
    }
}

/// Cargo moves a command line that is too long into a file, with one argument on each line.
fn compiler_arguments() -> Vec<String> {
    let mut arguments = Vec::new();
    for argument in env::args_os() {
        let argument = argument.to_string_lossy();
        match argument.strip_prefix('@').map(fs::read_to_string) {
            Some(Ok(text)) => arguments.extend(text.lines().map(String::from)),
            _ => arguments.push(argument.into_owned()),
        }
    }
    arguments
}

/// A build that only checks types passes an `rmeta` file, and has no shared library.
fn shared_library(dependency: &str, arguments: &[String]) -> Option<PathBuf> {
    let prefix = format!("{dependency}=");
    arguments.iter().find_map(|argument| {
        let value = argument.strip_prefix("--extern=").unwrap_or(argument);
        let stem = value.strip_prefix(&prefix)?.strip_suffix(".rlib")?;
        Some(format!("{stem}.so").into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(line: &str) -> Option<PathBuf> {
        let arguments: Vec<String> = line.split(' ').map(String::from).collect();
        shared_library("sim", &arguments)
    }

    #[test]
    fn the_library_lies_beside_the_rlib_of_exactly_that_dependency() {
        let line = "rustc --extern sim_runner=/d/libsim_runner.rlib --extern sim=/d/libsim-1f.rlib";
        assert_eq!(find(line), Some("/d/libsim-1f.so".into()));
    }

    #[test]
    fn a_build_that_only_checks_types_has_no_library() {
        assert_eq!(find("rustc --extern sim=/d/libsim-1f.rmeta"), None);
    }
}
