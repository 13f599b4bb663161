//! NVRTC's options, as far as they are modelled.

use serde::{Deserialize, Serialize};

use super::tools::Logged;
use crate::machine::{ARCHS, driver_version};

/// They change what real code may hold, its speed or its debug information, and nothing here.
const WITHOUT_EFFECT: [&str; 7] = [
    "-default-device",
    "--use_fast_math",
    "-use_fast_math",
    "--generate-line-info",
    "-lineinfo",
    "--no-cache",
    "-no-cache",
];

/// The architectures that NVRTC of the driver's version compiles for.
pub(super) fn supported_archs() -> Vec<u32> {
    let range = match driver_version() {
        ..12080 => 50..=90,
        12080..13000 => 50..=120,
        _ => 75..=120,
    };
    ARCHS.into_iter().filter(|arch| range.contains(arch)).collect()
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
        let (family, number) =
            text.split_once('_').filter(|(family, _)| ["sm", "compute"].contains(family))?;
        let arch = number.strip_suffix(['a', 'f']).unwrap_or(number).parse().ok()?;
        Some(Self { arch, exact: number.ends_with('a'), is_virtual: family == "compute" })
    }
}

pub(super) struct Options {
    pub(super) standard: u32,
    pub(super) target: Target,
    /// Definitions and include paths, as g++ takes them.
    pub(super) flags: Vec<String>,
    pub(super) pre_includes: Vec<String>,
}

impl Options {
    pub(super) fn for_arch(arch: u32) -> Self {
        let target = Target { arch, exact: false, is_virtual: true };
        Self { standard: 17, target, flags: Vec::new(), pre_includes: Vec::new() }
    }

    pub(super) fn parse(given: &[String]) -> Logged<Self> {
        let mut options = Self::for_arch(if driver_version() < 13000 { 52 } else { 75 });
        let mut given = given.iter().map(|option| option.trim());
        while let Some(option) = given.next() {
            if WITHOUT_EFFECT.contains(&option) {
                continue;
            }
            let (name, value) = match option.split_at_checked(2) {
                Some((short @ ("-D" | "-U" | "-I"), value)) => (short, value.trim_start_matches(['=', ' '])),
                _ => option.split_once(['=', ' ']).unwrap_or((option, "")),
            };
            let value = if value.is_empty() { given.next().unwrap_or("") } else { value };
            options.set(name, value).map_err(|why| format!("nvrtc: error: {why}: {option}\n"))?;
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let invalid = "invalid value for an option";
        let given = Some(value).filter(|value| !value.is_empty()).ok_or(invalid);
        match name {
            "--std" | "-std" => {
                let year = value.strip_prefix("c++").and_then(|year| year.parse().ok());
                self.standard = year.filter(|year| [3, 11, 14, 17, 20].contains(year)).ok_or(invalid)?;
            }
            "--gpu-architecture" | "-arch" => {
                let supported = |target: &Target| supported_archs().contains(&target.arch);
                self.target = Target::parse(value).filter(supported).ok_or(invalid)?;
            }
            "--define-macro" | "-D" => self.flags.push(format!("-D{}", given?)),
            "--undefine-macro" | "-U" => self.flags.push(format!("-U{}", given?)),
            "--include-path" | "-I" => {
                self.flags.push(format!("-I{}", std::path::absolute(given?).map_err(|_| invalid)?.display()));
            }
            "--pre-include" | "-include" => self.pre_includes.push(given?.into()),
            _ => return Err("unrecognized option, or one that the simulator does not model"),
        }
        Ok(())
    }
}
