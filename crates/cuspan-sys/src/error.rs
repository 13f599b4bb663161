//! What can go wrong before a function is called.

use std::fmt;

use crate::driver::Abi;
use crate::table::Origin;

/// No usable copy of a library was found. The message lists what was tried and how to get one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot load {library}: {cure}. Tried: {}", tried.join("; "))]
pub struct LoadError {
    pub(crate) library: &'static str,
    pub(crate) tried: Vec<String>,
    pub(crate) cure: &'static str,
}

impl LoadError {
    /// The library that is missing, such as `NVRTC`.
    pub fn library(&self) -> &str {
        self.library
    }

    /// Each place that was tried, with why it would not do.
    pub fn tried(&self) -> &[String] {
        &self.tried
    }

    /// How to get the library.
    pub fn cure(&self) -> &str {
        self.cure
    }
}

/// A resolver came too late: the process has looked for that library already.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("cannot install a resolver for {library}: it must come before the first use")]
pub struct AlreadyLoaded {
    pub(crate) library: &'static str,
}

/// The loaded library lacks a function.
#[derive(Clone, Copy, Debug)]
pub struct MissingFunction {
    pub(crate) name: &'static str,
    pub(crate) origin: &'static Origin,
}

impl MissingFunction {
    /// The function's name in the table, such as `cuFuncGetParamInfo_v12040`.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

impl fmt::Display for MissingFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Abi::parse(self.name) {
            Some(Abi {
                symbol, version, ..
            }) => {
                let (major, minor) = (version / 1000, version % 1000 / 10);
                write!(
                    f,
                    "{} lacks {symbol}, which needs a driver for CUDA {major}.{minor} or newer",
                    self.origin
                )
            }
            None => write!(
                f,
                "{} lacks {}, which needs a newer version of it",
                self.origin, self.name
            ),
        }
    }
}

impl std::error::Error for MissingFunction {}
