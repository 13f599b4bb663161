//! From a program with its headers and options to one text.

use std::path::{Component, Path};

use super::Unit;
use super::options::Options;
use super::tools::{Logged, Workshop};
use crate::machine::driver_version;

/// Found after the program's own in-memory headers, and before a toolkit's, which hold inline PTX.
const HEADERS: [(&str, &str); 6] = [
    ("cuda_fp16.h", include_str!("include/cuda_fp16.h")),
    ("cuda_bf16.h", include_str!("include/cuda_bf16.h")),
    ("cuda_runtime.h", ""),
    ("cuda_device_runtime_api.h", ""),
    ("math_constants.h", include_str!("include/math_constants.h")),
    ("cuspan_narrow.h", include_str!("include/cuspan_narrow.h")),
];

/// The parts of `cuda::std` that the host's C++ library can stand in for.
const FROM_THE_HOST: [&str; 3] = ["type_traits", "limits", "utility"];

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
    let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', " ");
    format!("#line 1 \"{name}\"\n{text}\n\n")
}

/// Takes out the statements of inline PTX by which a dependent kernel waits or lets the next one start. Here it starts late anyway.
fn without_grid_control(text: &str) -> String {
    let (mut kept, mut rest): (String, &str) = (String::new(), text);
    while let Some(at) = rest.find("\"griddepcontrol.") {
        let before = rest[..at].trim_end().trim_end_matches('(').trim_end();
        let before = before
            .strip_suffix("volatile")
            .or(before.strip_suffix("__volatile__"))
            .unwrap_or(before)
            .trim_end();
        let before = before.strip_suffix("asm").or(before.strip_suffix("__asm__"));
        let end = rest[at..].find(')').map_or(rest.len(), |end| at + end + 1);
        match before.filter(|_| rest[at..end].matches(';').count() == 1) {
            Some(before) => {
                kept.extend([before, "(void)0"].into_iter().chain(rest[before.len()..end].matches('\n')))
            }
            None => kept += &rest[..end],
        }
        rest = &rest[end..];
    }
    kept + rest
}

/// Writes those headers, and gives the flags that they need.
fn add_cuda_std(workshop: &Workshop) -> Logged<Vec<String>> {
    let listing = workshop.run("g++", ["-E", "-v", "-x", "c++", "/dev/null"])?.log;
    let folders: Vec<&str> = listing
        .lines()
        .filter_map(|line| line.strip_prefix(' '))
        .filter(|it| Path::new(it).is_dir())
        .collect();
    for name in FROM_THE_HOST {
        let Some(file) =
            folders.iter().map(|folder| Path::new(folder).join(name)).find(|file| file.is_file())
        else {
            continue;
        };
        let text = format!(
            "#include \"{}\"\nnamespace cuda {{ namespace std {{ using namespace ::std; }} }}\n",
            file.display()
        );
        workshop.write(Path::new("ours/cuda/std").join(name), &text)?;
    }
    Ok(folders.iter().flat_map(|folder| ["-idirafter".into(), folder.to_string()]).collect())
}

impl Source {
    /// The unit, and any warnings.
    pub(super) fn preprocess(&self, options: &Options) -> Logged<(Unit, String)> {
        if self.text.starts_with('\u{FEFF}') {
            return Err(format!("{}(1): error: unrecognized token (a byte-order mark)\n", self.name));
        }
        let workshop = Workshop::new()?;
        self.write_files(&workshop, options)?;

        let (arch, version) = (options.target.arch, driver_version());
        let mut flags: Vec<String> =
            ["-E", "main.cpp", "-Igiven", "-Iours", "-D__CUDACC__", "-D__CUDACC_RTC__", "-D__CUSPAN_SIM__"]
                .map(Into::into)
                .into();
        flags.push(format!("-D__CUDA_ARCH__={arch}0"));
        flags.push(format!("-D__CUDACC_VER_MAJOR__={}", version / 1000));
        flags.push(format!("-D__CUDACC_VER_MINOR__={}", version % 1000 / 10));
        if let Some(folder) = std::path::absolute(&self.name).ok().as_deref().and_then(Path::parent) {
            // In-memory headers come first even for a quoted name.
            flags.extend(["-iquote", "given", "-iquote", "ours", "-iquote"].map(Into::into));
            flags.push(folder.display().to_string());
        }
        let mut texts = self.headers.iter().map(|(_, text)| text).chain([&self.text]);
        if texts.any(|text| text.contains("<cuda/std/")) {
            flags.extend(add_cuda_std(&workshop)?);
        }
        let output = workshop.compile(options.standard, flags.iter().chain(&options.flags))?;
        let names = self.name_expressions.len();
        Ok((
            Unit { text: without_grid_control(&output.text), standard: options.standard, arch, names },
            output.log,
        ))
    }

    fn write_files(&self, workshop: &Workshop, options: &Options) -> Logged<()> {
        for (name, text) in HEADERS {
            workshop.write(Path::new("ours").join(name), text)?;
        }
        // Of two headers with one name, the first counts.
        for (name, text) in self.headers.iter().rev() {
            let parts = Path::new(name).components();
            if !parts.into_iter().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                return Err(format!(
                    "error: the simulator takes no header name with a root or `..`: {name}\n"
                ));
            }
            workshop.write(Path::new("given").join(name), &located(name, text))?;
        }
        let mut main: String =
            options.pre_includes.iter().map(|name| format!("#include \"{name}\"\n")).collect();
        main += &located(&self.name, &self.text);
        for (index, expression) in self.name_expressions.iter().enumerate() {
            let expression = expression.trim().trim_start_matches('&');
            let holder = format!("auto {} = &{expression};", name_holder(index));
            main += &located("__nv_name_map", &holder);
        }
        workshop.write("main.cpp", &main)
    }
}
