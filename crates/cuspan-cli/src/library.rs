//! NVIDIA's libraries: which copy is loaded, and its version.

use cuspan_core::Result;
use cuspan_core::interop::sys::driver::Driver;
use cuspan_core::interop::sys::nccl::Nccl;
use cuspan_core::interop::sys::nvjitlink::{NvJitLink, nvJitLinkResult};
use cuspan_core::interop::sys::nvrtc::{Nvrtc, nvrtcResult};
use cuspan_core::interop::sys::{LoadError, Origin};

#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    Driver,
    Nvrtc,
    NvJitLink,
    Nccl,
}

pub struct Found {
    /// Not every copy can tell.
    pub version: Option<String>,
    pub path: String,
}

impl Library {
    pub const ALL: [Self; 4] = [Self::Driver, Self::Nvrtc, Self::NvJitLink, Self::Nccl];

    pub fn title(self) -> &'static str {
        match self {
            Self::Driver => "Driver",
            Self::Nvrtc => "NVRTC",
            Self::NvJitLink => "nvJitLink",
            Self::Nccl => "NCCL",
        }
    }

    /// The name in JSON.
    pub fn key(self) -> String {
        self.title().to_ascii_lowercase()
    }

    pub fn needed_for(self) -> &'static str {
        match self {
            Self::Driver => "everything",
            Self::Nvrtc => "compiling kernels",
            Self::NvJitLink => "linking device code",
            Self::Nccl => "collectives",
        }
    }

    pub fn find(self) -> Result<Found, LoadError> {
        let found = |origin: &Origin, version: Option<String>| Found {
            version,
            path: origin.to_string(),
        };
        Ok(match self {
            Self::Driver => found(
                Driver::load()?.origin(),
                cuspan_core::driver_version().ok().map(dotted),
            ),
            Self::Nvrtc => found(Nvrtc::load()?.origin(), nvrtc_version().map(dotted)),
            Self::NvJitLink => found(NvJitLink::load()?.origin(), nvjitlink_version().map(dotted)),
            Self::Nccl => {
                let version = cuspan_p2p::nccl::version().ok();
                found(
                    Nccl::load()?.origin(),
                    version.map(|(major, minor, patch)| format!("{major}.{minor}.{patch}")),
                )
            }
        })
    }

    /// The driver's version is that of the newest CUDA that it supports, not its release number.
    pub fn version_text(self, version: Option<&str>) -> String {
        match version {
            Some(version) if self == Self::Driver => format!("CUDA {version}"),
            other => other.unwrap_or("unknown version").to_owned(),
        }
    }
}

pub fn dotted((major, minor): (u32, u32)) -> String {
    format!("{major}.{minor}")
}

fn nvrtc_version() -> Option<(u32, u32)> {
    let (get, mut major, mut minor) = (Nvrtc::load().ok()?.nvrtcVersion().ok()?, 0, 0);
    // SAFETY: both places are valid.
    (unsafe { get(&mut major, &mut minor) } == nvrtcResult::NVRTC_SUCCESS)
        .then_some((major as u32, minor as u32))
}

fn nvjitlink_version() -> Option<(u32, u32)> {
    let (get, mut major, mut minor) = (NvJitLink::load().ok()?.nvJitLinkVersion().ok()?, 0, 0);
    // SAFETY: both places are valid.
    (unsafe { get(&mut major, &mut minor) } == nvJitLinkResult::NVJITLINK_SUCCESS)
        .then_some((major, minor))
}
