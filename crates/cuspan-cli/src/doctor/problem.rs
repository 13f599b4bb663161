//! A cause, and a cure for it.

use cuspan_core::interop::sys::LoadError;
use cuspan_core::{Error, ErrorKind};

pub const SICK_GPU: &str = "look for Xid errors in `dmesg` and for ECC errors in `nvidia-smi -q`, then reset the GPU or reboot";
pub const LOSSY_LINK: &str = "boot with `iommu=pt`, or turn PCIe ACS off in the firmware. Until then, set \
    CUSPAN_PEER_ACCESS=0 and NCCL_P2P_DISABLE=1 so that copies go through the host";

#[derive(Clone)]
pub struct Problem {
    pub cause: String,
    pub cure: String,
}

impl Problem {
    pub fn new(cause: impl Into<String>, cure: &str) -> Self {
        Self {
            cause: cause.into(),
            cure: cure.to_owned(),
        }
    }
}

impl From<LoadError> for Problem {
    fn from(error: LoadError) -> Self {
        Self::new(
            format!(
                "cannot load {}. Tried: {}",
                error.library(),
                error.tried().join("; ")
            ),
            error.cure(),
        )
    }
}

impl From<Error> for Problem {
    /// The message has the cure for its own code where one is known. This adds the one for its class.
    fn from(error: Error) -> Self {
        let cure = match error.kind() {
            ErrorKind::NoDriver => {
                "get `nvidia-smi` to work: reboot after a driver update, or reinstall the driver"
            }
            ErrorKind::NoDevice => {
                "unset CUDA_VISIBLE_DEVICES, start a container with `--gpus all`, or ask the job scheduler for a \
                 GPU. If `nvidia-smi` lists none either, the kernel module is not loaded or there is no GPU"
            }
            ErrorKind::OutOfMemory => {
                "end the processes that hold the memory; `nvidia-smi` lists them"
            }
            ErrorKind::MissingLibrary | ErrorKind::Compile | ErrorKind::Unsupported => {
                "do what the message says. Kernels need an NVRTC that knows this GPU (12.x for one older than sm_75), and \
                 a driver of at least that NVRTC's major version"
            }
            ErrorKind::InvalidInput => "correct or unset the CUSPAN_ variable that is named",
            ErrorKind::PeerAccess => LOSSY_LINK,
            _ => SICK_GPU,
        };
        Self::new(error.to_string(), cure)
    }
}
