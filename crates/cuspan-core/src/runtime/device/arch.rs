//! GPU architectures.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// An architecture to compile for, named by its compute capability: `sm_90` is `Arch::new(9, 0)`.
///
/// ```
/// use cuspan_core::Arch;
///
/// assert_eq!("sm_86".parse::<Arch>()?, Arch::new(8, 6));
/// assert_eq!(Arch::new(9, 0).specific().to_string(), "sm_90a");
/// # Ok::<(), cuspan_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    major: u32,
    minor: u32,
    suffix: &'static str,
}

impl Arch {
    /// The architecture of a compute capability.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self {
            major,
            minor,
            suffix: "",
        }
    }

    /// With the features that only this very architecture has, as in `sm_90a`.
    #[must_use]
    pub const fn specific(self) -> Self {
        Self {
            suffix: "a",
            ..self
        }
    }

    /// With the features that only this architecture's family has, as in `sm_100f`.
    #[must_use]
    pub const fn family(self) -> Self {
        Self {
            suffix: "f",
            ..self
        }
    }

    /// The first number of the compute capability.
    pub const fn major(self) -> u32 {
        self.major
    }

    /// The second number of the compute capability.
    pub const fn minor(self) -> u32 {
        self.minor
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("sm_{}{}{}", self.major, self.minor, self.suffix))
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text
            .strip_prefix("sm_")
            .filter(|name| !name.starts_with('+'))
            .unwrap_or_default();
        let suffix = ["a", "f"]
            .into_iter()
            .find(|suffix| name.ends_with(suffix))
            .unwrap_or_default();
        match name[..name.len() - suffix.len()].parse::<u32>() {
            Ok(number @ 10..) => Ok(Self {
                major: number / 10,
                minor: number % 10,
                suffix,
            }),
            _ => Err(Error::invalid(format!(
                "{text:?} is no architecture: write one like sm_86 or sm_90a"
            ))),
        }
    }
}
