//! A program's options: checking them, and spelling them for NVRTC.

use std::path::PathBuf;

use super::target::Target;
use super::{ObjectKind, PrecompiledHeaders};
use crate::runtime::Arch;

/// A version of C++, for [`Program::standard`](crate::Program::standard).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CppStandard {
    /// C++11.
    Cpp11,
    /// C++14.
    Cpp14,
    /// C++17.
    Cpp17,
    /// C++20.
    Cpp20,
}

#[derive(Clone)]
pub(super) struct Options {
    pub(super) standard: Option<CppStandard>,
    pub(super) arch: Option<Arch>,
    pub(super) output: ObjectKind,
    pub(super) defines: Vec<(String, String)>,
    pub(super) include_paths: Vec<PathBuf>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) fast_math: bool,
    pub(super) line_info: bool,
    pub(super) relocatable: bool,
    pub(super) flags: Vec<String>,
    pub(super) expressions: Vec<String>,
    pub(super) cache: bool,
    pub(super) precompiled: Option<PrecompiledHeaders>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            standard: None,
            arch: None,
            output: ObjectKind::Cubin,
            defines: Vec::new(),
            include_paths: Vec::new(),
            headers: Vec::new(),
            fast_math: false,
            line_info: false,
            relocatable: false,
            flags: Vec::new(),
            expressions: Vec::new(),
            cache: true,
            precompiled: None,
        }
    }
}

/// The options as NVRTC takes them. Include folders and pre-included headers stay apart, since their files are surveyed.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Rendered<'a> {
    pub(super) flags: Vec<String>,
    pub(super) folders: Vec<PathBuf>,
    pub(super) pre_included: Vec<&'a str>,
    /// Whether a flag makes NVRTC read or write files that the cache does not know.
    pub(super) touches_files: bool,
}

impl Options {
    pub(super) fn render(&self, target: Target) -> Result<Rendered<'_>, String> {
        self.check()?;
        let mut rendered = Rendered {
            folders: self.include_paths.clone(),
            ..Rendered::default()
        };
        let flags = &mut rendered.flags;
        flags.push(match target.kind {
            ObjectKind::Cubin | ObjectKind::LtoIr => format!("--gpu-architecture={}", target.arch),
            ObjectKind::Ptx => {
                format!("--gpu-architecture={}", target.arch).replace("sm_", "compute_")
            }
            ObjectKind::Fatbin => return Err("NVRTC makes no fatbin; `nvcc -fatbin` does".into()),
            ObjectKind::HostObject | ObjectKind::Archive => {
                return Err("NVRTC makes no host code; `nvcc -dc` does".into());
            }
        });
        flags.extend(self.standard.map(|standard| match standard {
            CppStandard::Cpp11 => "--std=c++11".to_owned(),
            CppStandard::Cpp14 => "--std=c++14".to_owned(),
            CppStandard::Cpp17 => "--std=c++17".to_owned(),
            CppStandard::Cpp20 => "--std=c++20".to_owned(),
        }));
        let lto = target.kind == ObjectKind::LtoIr;
        let switches = [
            (self.fast_math, "--use_fast_math"),
            (self.line_info, "--generate-line-info"),
            (self.relocatable || lto, "--relocatable-device-code=true"),
            (lto, "--dlink-time-opt"),
        ];
        flags.extend(
            switches
                .iter()
                .filter(|(on, _)| *on)
                .map(|(_, flag)| flag.to_string()),
        );
        flags.extend(
            self.defines
                .iter()
                .map(|(name, value)| format!("-D{name}={value}")),
        );
        self.add_raw_flags(&mut rendered)?;
        Ok(rendered)
    }

    fn add_raw_flags<'a>(&'a self, rendered: &mut Rendered<'a>) -> Result<(), String> {
        let mut flags = self.flags.iter().map(|flag| flag.trim());
        while let Some(flag) = flags.next() {
            let (name, attached) = match flag.strip_prefix("-I") {
                Some(folder) => ("-I", folder.trim_start_matches(['=', ' '])),
                None => flag.split_once(['=', ' ']).unwrap_or((flag, "")),
            };
            let mut value = || {
                let value = if attached.is_empty() {
                    flags.next()
                } else {
                    Some(attached.trim())
                };
                value.ok_or_else(|| format!("the flag {flag} needs a value"))
            };
            match name {
                "-I" | "--include-path" => rendered.folders.push(value()?.into()),
                "-include" | "--pre-include" => {
                    rendered.pre_included.push(value()?);
                }
                "-arch" | "--gpu-architecture" | "-dlto" | "--dlink-time-opt" => {
                    return Err(format!(
                        "use `arch` and `output` in place of the flag {flag}"
                    ));
                }
                _ => {
                    let words = [
                        "pch", "time", "trace", "file", "optf", "bundled", "keep", "profile",
                    ];
                    rendered.touches_files |=
                        !name.starts_with("-D") && words.iter().any(|word| name.contains(word));
                    rendered.flags.push(flag.to_owned());
                }
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<(), String> {
        for (name, value) in &self.defines {
            if !is_macro_name(name) {
                return Err(format!("{name:?} is no name for a macro"));
            }
            if value.contains(['\0', '\n', '\r']) {
                return Err(format!(
                    "the value of the macro {name} has a NUL character or a line break"
                ));
            }
        }
        self.headers
            .iter()
            .try_for_each(|(name, _)| check_line("header name", name))?;
        self.include_paths
            .iter()
            .try_for_each(|path| check_line("include path", &path.to_string_lossy()))?;
        self.expressions
            .iter()
            .try_for_each(|expression| check_line("name expression", expression))?;
        self.flags
            .iter()
            .try_for_each(|flag| check_line("flag", flag))
    }
}

pub(super) fn check_line(what: &str, text: &str) -> Result<(), String> {
    if text.trim().is_empty() || text.contains(['\0', '\n', '\r']) {
        return Err(format!(
            "the {what} {text:?} is empty, or has a NUL character or a line break"
        ));
    }
    Ok(())
}

/// `NAME`, or `NAME(parameters)`.
fn is_macro_name(name: &str) -> bool {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let (word, parameters) = name.split_once('(').unwrap_or((name, ")"));
    let parameters = parameters.strip_suffix(')');
    word.starts_with(|c: char| !c.is_numeric())
        && word.chars().all(in_word)
        && parameters.is_some_and(|list| list.chars().all(|c| in_word(c) || ", .".contains(c)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code::Program;

    const CUBIN: Target = Target {
        arch: Arch::new(9, 0),
        kind: ObjectKind::Cubin,
    };

    #[test]
    fn ptx_is_made_for_the_virtual_architecture() {
        let target = Target {
            arch: Arch::new(9, 0).specific(),
            kind: ObjectKind::Ptx,
        };
        assert_eq!(
            Options::default().render(target).unwrap().flags,
            ["--gpu-architecture=compute_90a"]
        );
    }

    #[test]
    fn a_later_define_replaces_an_earlier_one() {
        let program = Program::new("")
            .define("N", 1)
            .define("TWICE(x)", "2 * (x)")
            .define("N", 2);
        assert_eq!(
            program.options.render(CUBIN).unwrap().flags[1..],
            ["-DTWICE(x)=2 * (x)", "-DN=2"]
        );
    }

    #[test]
    fn include_flags_count_in_every_spelling() {
        let flags = [
            "-Ia",
            "-I=b",
            "-I c",
            "-I",
            "d",
            "--include-path=e f",
            "-include",
            "g.h",
            "-G",
        ];
        let program = flags
            .into_iter()
            .fold(Program::new("").include_path("first"), Program::flag);
        let rendered = program.options.render(CUBIN).unwrap();
        assert_eq!(
            rendered.folders,
            ["first", "a", "b", "c", "d", "e f"].map(PathBuf::from)
        );
        assert_eq!(rendered.pre_included, ["g.h"]);
        assert_eq!(rendered.flags[1..], ["-G"]);
        assert!(!rendered.touches_files);
    }

    #[test]
    fn flags_with_files_of_their_own_are_noticed() {
        for (flag, touches) in [("--pch", true), ("--time=t.csv", true), ("-Dtime=1", false)] {
            assert_eq!(
                Program::new("")
                    .flag(flag)
                    .options
                    .render(CUBIN)
                    .unwrap()
                    .touches_files,
                touches
            );
        }
    }

    #[test]
    fn only_identifiers_name_macros() {
        assert!(
            ["N", "_n1", "F(a, b)", "F()", "F(...)"]
                .into_iter()
                .all(is_macro_name)
        );
        assert!(
            !["", "1N", "N=1", "A B", "F(", "(a)", "N\0", "-DN"]
                .into_iter()
                .any(is_macro_name)
        );
    }
}
