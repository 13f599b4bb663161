//! NVRTC's options, as far as they are modelled.

use serde::{Deserialize, Serialize};

use super::tools::Logged;
use crate::machine::{ARCHS, driver_version};

/// Options without a value that change the speed of real code, what it may hold, its debug information, or the wording of a
/// log, and nothing here. Dashes are left off.
const IDLE_SWITCHES: &str = "use_fast_math default-device device-as-default-execution-space generate-line-info \
    lineinfo device-debug G no-cache extra-device-vectorization extensible-whole-program ewp device-w dw restrict \
    device-int128 minimal pch utf-8 fno-signed-zeros ffinite-math-only display-error-number err-no \
    no-display-error-number no-err-no Wreorder Wconversion";

/// The same for those that take `true` or `false`. The host neither flushes subnormals nor approximates a division or a root.
const IDLE_CHOICES: &str = "ftz prec-sqrt prec-div modify-stack-limit device-stack-protector pch-verbose pch-messages \
    instantiate-templates-in-pch brief-diagnostics brief-diag";

/// The same for those that take a number.
const IDLE_NUMBERS: &str = "maxrregcount jump-table-density jtd split-compile fmax-errors";

/// The same for those that take any text.
const IDLE_TEXTS: &str = "dopt Ofast-compile Ofc ptxas-options Xptxas frandom-seed pch-dir optimization-info opt-info \
    diag-suppress diag-warn";

/// Options for what is not modelled: other kinds of output, files of NVRTC's own, and errors that depend on its warnings.
const REFUSED: &str = "dlink-time-opt dlto gen-opt-lto optix-ir create-pch use-pch time fdevice-time-trace \
    use-bundled-headers device-float128 diag-error warning-as-error Werror tile-preview enable-tile \
    tile-only simt-only default-tile diagnose-implicit-tile-var";

const RELOCATABLE: &str = "-D__CUDACC_RDC__";

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

/// The architectures that NVRTC of the driver's version compiles for.
pub(super) fn supported_archs() -> Vec<u32> {
    let range = match driver_version() {
        ..12080 => 50..=90,
        12080..12090 => 50..=120,
        12090..13000 => 50..=121,
        _ => 75..=121,
    };
    // CUDA 12 has another name for sm_110.
    let is_named = |arch: &u32| *arch != 110 || driver_version() >= 13000;
    ARCHS
        .into_iter()
        .filter(|arch| range.contains(arch) && is_named(arch))
        .collect()
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Target {
    pub(super) arch: u32,
    /// `sm_90a` runs on that architecture alone.
    pub(super) exact: bool,
    /// `compute_90` has no cubin.
    pub(super) is_virtual: bool,
}

impl Target {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (family, number) = text
            .split_once('_')
            .filter(|(family, _)| ["sm", "compute"].contains(family))?;
        let arch = number
            .strip_suffix(['a', 'f'])
            .unwrap_or(number)
            .parse()
            .ok()?;
        Some(Self {
            arch,
            exact: number.ends_with('a'),
            is_virtual: family == "compute",
        })
    }
}

pub(super) struct Options {
    pub(super) standard: u32,
    pub(super) target: Target,
    /// Definitions and include paths, as g++ takes them.
    pub(super) flags: Vec<String>,
    pub(super) pre_includes: Vec<String>,
    pub(super) fuses: bool,
    pub(super) asserts: bool,
    pub(super) warns: bool,
    /// Whether only the log and the lowered names are wanted.
    pub(super) is_syntax_only: bool,
    /// Whether a quoted include is looked for beside the program.
    pub(super) searches_own_folder: bool,
}

impl Options {
    pub(super) fn for_arch(arch: u32) -> Self {
        let target = Target {
            arch,
            exact: false,
            is_virtual: true,
        };
        Self {
            standard: 17,
            target,
            flags: Vec::new(),
            pre_includes: Vec::new(),
            fuses: true,
            asserts: true,
            warns: true,
            is_syntax_only: false,
            searches_own_folder: true,
        }
    }

    pub(super) fn parse(given: &[String]) -> Logged<Self> {
        let mut options = Self::for_arch(if driver_version() < 13000 { 52 } else { 75 });
        let mut given = given.iter().map(|option| option.trim());
        while let Some(option) = given.next() {
            let (name, value) = match option.split_at_checked(2) {
                Some((short @ ("-D" | "-U" | "-I"), value)) => {
                    (short, value.trim_start_matches(['=', ' ']))
                }
                _ => option.split_once(['=', ' ']).unwrap_or((option, "")),
            };
            let name: &str = name
                .strip_prefix("--")
                .or(name.strip_prefix('-'))
                .unwrap_or("");
            if value.is_empty() && options.switch(name) {
                continue;
            }
            let value = if value.is_empty() {
                given.next().unwrap_or("")
            } else {
                value
            };
            options
                .set(name, value)
                .map_err(|why| format!("nvrtc: error: {why}: {option}\n"))?;
        }
        Ok(options)
    }

    /// Gives whether `name` is an option without a value.
    fn switch(&mut self, name: &str) -> bool {
        match name {
            "disable-warnings" | "w" => self.warns = false,
            "fdevice-syntax-only" if driver_version() >= 12040 => self.is_syntax_only = true,
            "no-source-include" => self.searches_own_folder = false,
            "device-c" | "dc" => self.flags.push(RELOCATABLE.into()),
            _ => return is_among(IDLE_SWITCHES, name),
        }
        true
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let invalid = "invalid value for an option";
        let given = Some(value).filter(|value| !value.is_empty()).ok_or(invalid);
        let choice: Result<bool, &str> = value.parse().map_err(|_| invalid);
        match name {
            "std" => {
                let year = value.strip_prefix("c++").and_then(|year| year.parse().ok());
                self.standard = year
                    .filter(|year| [3, 11, 14, 17, 20].contains(year))
                    .ok_or(invalid)?;
            }
            "gpu-architecture" | "arch" => {
                let supported = |target: &Target| supported_archs().contains(&target.arch);
                self.target = Target::parse(value).filter(supported).ok_or(invalid)?;
            }
            "define-macro" | "D" => {
                self.asserts &= value.split('=').next() != Some("NDEBUG");
                self.flags.push(format!("-D{}", given?));
            }
            "undefine-macro" | "U" => {
                self.asserts |= value == "NDEBUG";
                self.flags.push(format!("-U{}", given?));
            }
            "include-path" | "I" => {
                self.flags.push(format!(
                    "-I{}",
                    std::path::absolute(given?).map_err(|_| invalid)?.display()
                ));
            }
            "pre-include" | "include" => self.pre_includes.push(given?.into()),
            "fmad" => self.fuses = choice?,
            // Such code loads if it needs no other, and otherwise names what it lacks.
            "relocatable-device-code" | "rdc" => {
                self.flags.extend(choice?.then(|| RELOCATABLE.into()))
            }
            "builtin-move-forward" => self
                .flags
                .extend((!choice?).then(|| "-D__CUSPAN_NO_MOVE".into())),
            "builtin-initializer-list" => {
                self.flags
                    .extend((!choice?).then(|| "-D__CUSPAN_NO_INITIALIZER_LIST".into()));
            }
            _ if is_among(IDLE_CHOICES, name) => _ = choice?,
            _ if is_among(IDLE_NUMBERS, name) => _ = value.parse::<u32>().map_err(|_| invalid)?,
            _ if is_among(IDLE_TEXTS, name) => _ = given?,
            _ if is_among(REFUSED, name) => {
                return Err("unrecognized option, or one that the simulator does not model");
            }
            _ => return Err("unrecognized option"),
        }
        Ok(())
    }
}
