//! From a program with its headers and options to one text.

use std::path::{Component, Path, PathBuf};

use super::options::Options;
use super::tools::{self, Logged, Workshop};
use super::{Unit, headers, inline_ptx};
use crate::machine::driver_version;

#[derive(Default)]
pub(super) struct Source {
    pub(super) name: String,
    /// This and the headers' texts have [one character for each byte](tools::from_bytes).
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
    let name = tools::from_bytes(name)
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', " ");
    format!("#line 1 \"{name}\"\n{text}\n\n")
}

impl Source {
    /// The unit, and any warnings.
    pub(super) fn preprocess(&self, options: &Options) -> Logged<(Unit, String)> {
        if self.text.starts_with(&tools::from_bytes("\u{FEFF}")) {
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
            // NVRTC has none of the host compiler's macros, such as `__GNUC__` and `__BYTE_ORDER__`.
            "-undef",
            "-D__LP64__",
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
        flags.extend(language_macros(options.standard));
        // A quoted name that a macro gives cannot be resolved ahead, so g++ must search the program's folder, for every file.
        if options.searches_own_folder && self.text.lines().any(is_computed_include) {
            // In-memory headers come first even for a quoted name.
            flags.extend(["-iquote", "given", "-iquote", "ours", "-iquote"].map(Into::into));
            flags.push(folder_of(&self.name).display().to_string());
        }
        let output = workshop.compile(options.standard, flags.iter().chain(&options.flags))?;
        let unit = Unit {
            text: fold_divisions(inline_ptx::replace(&tools::from_bytes(output.text), arch)),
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
            workshop.write(
                Path::new("given").join(name),
                &located(name, &self.resolve_beside(name, text, options)),
            )?;
        }
        let mut main: String = "#include <cuspan/built_in.h>\n".into();
        for name in &options.pre_includes {
            let line = tools::from_bytes(format!("#include \"{name}\"\n"));
            main += &self.resolve_beside("pre-include", &line, options);
        }
        main += &located(
            &self.name,
            &self.resolve_beside(&self.name, &self.text, options),
        );
        for (index, expression) in self.name_expressions.iter().enumerate() {
            let expression = expression.trim().trim_start_matches('&');
            let holder = format!("auto {} = &{expression};", name_holder(index));
            main += &located("__nv_name_map", &tools::from_bytes(holder));
        }
        workshop.write("main.cpp", &main)
    }

    /// Gives an absolute path to each quoted include that NVRTC would find beside a text in memory, as if `name` were a file's path.
    fn resolve_beside(&self, name: &str, text: &str, options: &Options) -> String {
        let mut resolved = String::with_capacity(text.len());
        for line in text.split_inclusive('\n') {
            let is_include = line.trim_start().starts_with('#') && line.contains("include");
            if let (true, Some(header)) = (is_include, line.split('"').nth(1)) {
                let wanted = String::from_utf8_lossy(&tools::to_bytes(header)).into_owned();
                let file = folder_of(name).join(&wanted);
                let is_in_memory = self.headers.iter().any(|(given, _)| *given == wanted);
                if options.searches_own_folder && !is_in_memory && file.is_file() {
                    let path = tools::from_bytes(file.as_os_str().as_encoded_bytes());
                    resolved += &line.replacen(&format!("\"{header}\""), &format!("\"{path}\""), 1);
                    continue;
                }
            }
            resolved += line;
        }
        resolved
    }
}

fn folder_of(name: &str) -> PathBuf {
    let mut folder = std::path::absolute(name).unwrap_or_default();
    folder.pop();
    folder
}

fn is_computed_include(line: &str) -> bool {
    let directive = line.trim_start().strip_prefix('#').unwrap_or_default();
    let operand = directive.trim_start().strip_prefix("include");
    operand.is_some_and(|operand| !operand.trim_start().starts_with(['"', '<']))
}

/// The commonly tested macros for features of the language, which NVRTC has and `-undef` removes.
fn language_macros(standard: u32) -> Vec<String> {
    let features = [
        (11, "rvalue_references=200610L"),
        (11, "variadic_templates=200704L"),
        (14, "generic_lambdas=201304L"),
        (14, "variable_templates=201304L"),
        (17, "constexpr=201603L"),
        (17, "fold_expressions=201603L"),
        (17, "if_constexpr=201606L"),
        (17, "inline_variables=201606L"),
        (17, "structured_bindings=201606L"),
        (20, "concepts=201907L"),
    ];
    let available = features.iter().filter(|(since, _)| standard >= *since);
    available
        .map(|(_, feature)| format!("-D__cpp_{feature}"))
        .collect()
}

/// NVRTC takes these spellings of infinity and NaN as constant expressions, and g++ takes no division by zero as one.
fn fold_divisions(text: String) -> String {
    text.replace("(1.0f / 0.0f)", "(__builtin_inff())")
        .replace("(1.0 / 0.0)", "(__builtin_inf())")
        .replace("(0.0f / 0.0f)", "(-__builtin_nanf(\"\"))")
        .replace("(0.0 / 0.0)", "(-__builtin_nan(\"\"))")
}
