//! CUDA's device runtime, which a kernel needs to launch a kernel.

use std::path::{Path, PathBuf};

use cuspan_sys::nvjitlink::NvJitLink;

use crate::code::program::ObjectCode;
use crate::code::program::nvrtc::not_installed;
use crate::error::{Error, ErrorKind, Result};

const FILE: &str = if cfg!(windows) {
    "cudadevrt.lib"
} else {
    "libcudadevrt.a"
};

/// Whether a link has failed for want of it.
pub(super) fn is_missed(error: &Error) -> bool {
    let log = error.log().unwrap_or_default();
    super::symbols::undefined(log).any(|name| name.trim_start_matches('_').starts_with("cuda"))
}

/// That of the install that nvJitLink belongs to.
pub(super) fn find(missed: &Error) -> Result<ObjectCode> {
    let library = NvJitLink::load()
        .map_err(not_installed)?
        .origin()
        .path()
        .and_then(|it| it.canonicalize().ok());
    let folder: &Path = library
        .as_deref()
        .and_then(Path::parent)
        .unwrap_or(Path::new("/"));
    // A toolkit or a 13.x wheel, the 12.x wheels, and Windows.
    let places: [PathBuf; 3] =
        [".", "../../cuda_runtime/lib", "../lib/x64"].map(|it| folder.join(it).join(FILE));
    let file = places.iter().find(|file| file.is_file()).ok_or_else(|| {
        let message = format!(
            "cannot link: the code needs CUDA's device runtime, and {FILE} is not in {}. Install the toolkit or the wheel \
             nvidia-cuda-runtime, or give the file as an input",
            folder.display()
        );
        Error::new(ErrorKind::Compile, message).with_log(missed.log().unwrap_or_default())
    })?;
    ObjectCode::from_file(file)
}
