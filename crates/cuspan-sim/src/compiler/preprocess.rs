//! From a program with its headers and options to one text.

use std::path::{Component, Path, PathBuf};

use super::options::Options;
use super::tools::{Logged, Workshop};
use super::{Unit, headers, inline_ptx};
use crate::machine::driver_version;

#[derive(Default)]
pub(super) struct Source {
    pub(super) name: String,
    pub(super) text: String,
    /// The name and text of each.
    pub(super) headers: Vec<(String, String)>,
    pub(super) name_expressions: Vec<String>,
}

/// The variable that points to what a name expression names.
pub(super) fn name_holder(index: usize) -> String {
    format!("__cuspan_name_{index}")
}

/// Makes messages about `text` use its own name and line numbers. The blank lines end any `\`.
fn located(name: &str, text: &str) -> String {
    let name = name
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', " ");
    format!("#line 1 \"{name}\"\n{text}\n\n")
}

impl Source {
    /// The unit, and any warnings.
    pub(super) fn preprocess(&self, options: &Options) -> Logged<(Unit, String)> {
        if self.text.starts_with('\u{FEFF}') {
            return Err(format!(
                "{}(1): error: unrecognized token (a byte-order mark)\n",
                self.name
            ));
        }
        let workshop = Workshop::new()?;
        self.write_files(&workshop, options)?;

        let (arch, version) = (options.target.arch, driver_version());
        let mut flags: Vec<String> = [
            "-E",
            "main.cpp",
            "-Igiven",
            "-Iours",
            "-D__CUDACC__",
            "-D__CUDACC_RTC__",
            "-D__CUSPAN_SIM__",
        ]
        .map(Into::into)
        .into();
        flags.push(format!("-D__CUDA_ARCH__={arch}0"));
        flags.push(format!("-D__CUDACC_VER_MAJOR__={}", version / 1000));
        flags.push(format!("-D__CUDACC_VER_MINOR__={}", version % 1000 / 10));
        flags.extend(
            options
                .target
                .exact
                .then(|| format!("-D__CUDA_ARCH_FEAT_SM{arch}_ALL")),
        );
        let file: Option<PathBuf> = std::path::absolute(&self.name)
            .ok()
            .filter(|_| options.searches_own_folder);
        if let Some(folder) = file.as_deref().and_then(Path::parent) {
            // In-memory headers come first even for a quoted name.
            flags.extend(["-iquote", "given", "-iquote", "ours", "-iquote"].map(Into::into));
            flags.push(folder.display().to_string());
        }
        let output = workshop.compile(options.standard, flags.iter().chain(&options.flags))?;
        let unit = Unit {
            text: inline_ptx::replace(&output.text),
            standard: options.standard,
            arch,
            names: self.name_expressions.len(),
            fuses: options.fuses,
            asserts: options.asserts,
        };
        Ok((unit, output.log))
    }

    fn write_files(&self, workshop: &Workshop, options: &Options) -> Logged<()> {
        for (name, text) in headers::files() {
            workshop.write(Path::new("ours").join(name), &text)?;
        }
        // Of two headers with one name, the first counts.
        for (name, text) in self.headers.iter().rev() {
            let parts = Path::new(name).components();
            if !parts
                .into_iter()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
            {
                return Err(format!(
                    "error: the simulator takes no header name with a root or `..`: {name}\n"
                ));
            }
            workshop.write(Path::new("given").join(name), &located(name, text))?;
        }
        let mut main: String = "#include <cuspan/built_in.h>\n".into();
        main.extend(
            options
                .pre_includes
                .iter()
                .map(|name| format!("#include \"{name}\"\n")),
        );
        main += &located(&self.name, &self.text);
        for (index, expression) in self.name_expressions.iter().enumerate() {
            let expression = expression.trim().trim_start_matches('&');
            let holder = format!("auto {} = &{expression};", name_holder(index));
            main += &located("__nv_name_map", &holder);
        }
        workshop.write("main.cpp", &main)
    }
}
