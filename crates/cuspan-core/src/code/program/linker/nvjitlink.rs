//! The edge to nvJitLink.

use std::ffi::CString;
use std::ptr;

use cuspan_sys::nvjitlink::{NvJitLink, nvJitLinkHandle, nvJitLinkInputType, nvJitLinkResult};

use crate::code::program::nvrtc::{not_installed, pointers, too_old};
use crate::code::program::target::Release;
use crate::code::program::{ObjectCode, ObjectKind, c_string, from_c_text};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Arch;

const SUCCESS: nvJitLinkResult = nvJitLinkResult::NVJITLINK_SUCCESS;

pub(super) fn release() -> Result<Release> {
    let table = NvJitLink::load().map_err(not_installed)?;
    // Only the first 12.x releases cannot say.
    let mut version = (12, 0);
    if let Ok(ask) = table.nvJitLinkVersion() {
        // SAFETY: both places are valid.
        unsafe { ask(&mut version.0, &mut version.1) };
    }
    Ok(Release {
        library: "nvJitLink",
        wheel: "nvidia-nvjitlink",
        version,
        origin: table.origin().to_string(),
    })
}

/// Gives the cubin or the PTX, and the log.
pub(super) fn link(
    inputs: &[ObjectCode],
    flags: &[String],
    arch: Arch,
    output: ObjectKind,
) -> Result<(Vec<u8>, String)> {
    let table = NvJitLink::load().map_err(not_installed)?;
    let flags: Vec<CString> = flags
        .iter()
        .map(|flag| c_string(&**flag))
        .collect::<Result<_>>()?;
    let mut flags = pointers(&flags);
    let mut link = Link {
        table,
        raw: ptr::null_mut(),
        arch,
    };

    let create = table.nvJitLinkCreate().map_err(too_old)?;
    // SAFETY: the flags end in zeros and outlive `link`, and there are as many as is said.
    let status = unsafe { create(&mut link.raw, flags.len() as u32, flags.as_mut_ptr()) };
    link.check(status, "refuses the architecture or a flag")?;

    let add = table.nvJitLinkAddData().map_err(too_old)?;
    let names = (1..=inputs.len())
        .map(|number| c_string(format!("input {number}")))
        .collect::<Result<Vec<_>>>()?;
    for (input, name) in inputs.iter().zip(&names) {
        let length = input.as_bytes().len();
        let (kind, length) = match input.kind() {
            ObjectKind::Cubin => (nvJitLinkInputType::NVJITLINK_INPUT_CUBIN, length),
            ObjectKind::Ptx => (nvJitLinkInputType::NVJITLINK_INPUT_PTX, length + 1),
            ObjectKind::Fatbin => (nvJitLinkInputType::NVJITLINK_INPUT_FATBIN, length),
            ObjectKind::LtoIr => (nvJitLinkInputType::NVJITLINK_INPUT_LTOIR, length),
            ObjectKind::HostObject => (nvJitLinkInputType::NVJITLINK_INPUT_OBJECT, length),
            ObjectKind::Archive => (nvJitLinkInputType::NVJITLINK_INPUT_LIBRARY, length),
        };
        // SAFETY: the handle is alive, and the image has `length` bytes, counting the zero that follows it.
        let status = unsafe {
            add(
                link.raw,
                kind,
                input.padded().as_ptr().cast(),
                length,
                name.as_ptr(),
            )
        };
        link.check(
            status,
            &format!("refuses {} ({})", name.to_string_lossy(), input.kind()),
        )?;
    }

    // SAFETY: the handle is alive.
    let status = unsafe { table.nvJitLinkComplete().map_err(too_old)?(link.raw) };
    link.check(status, "failed")?;
    let mut length: usize = 0;
    let nothing: String = format!("made no {output}");
    // SAFETY: the link is complete, and `image` has the size that nvJitLink gave.
    let image = unsafe {
        let size = if output == ObjectKind::Ptx {
            table.nvJitLinkGetLinkedPtxSize()
        } else {
            table.nvJitLinkGetLinkedCubinSize()
        };
        link.check(size.map_err(too_old)?(link.raw, &mut length), &nothing)?;
        let mut image = vec![0u8; length];
        let status = match output {
            ObjectKind::Ptx => {
                table.nvJitLinkGetLinkedPtx().map_err(too_old)?(link.raw, image.as_mut_ptr().cast())
            }
            _ => table.nvJitLinkGetLinkedCubin().map_err(too_old)?(
                link.raw,
                image.as_mut_ptr().cast(),
            ),
        };
        link.check(status, &nothing)?;
        image
    };
    Ok((image, link.log()))
}

/// An `nvJitLinkHandle`, or null.
struct Link {
    table: &'static NvJitLink,
    raw: nvJitLinkHandle,
    arch: Arch,
}

impl Link {
    fn check(&self, status: nvJitLinkResult, what: &str) -> Result<()> {
        if status == SUCCESS {
            return Ok(());
        }
        let message = format!(
            "cannot link for {}: {} {what} (code {})",
            self.arch,
            release()?,
            status.0
        );
        Err(Error::new(ErrorKind::Compile, message)
            .with_library_status("nvJitLink", status.0 as i32)
            .with_log(self.log()))
    }

    /// The errors, and then the warnings.
    fn log(&self) -> String {
        let table = self.table;
        let logs = [
            (
                table.nvJitLinkGetErrorLogSize(),
                table.nvJitLinkGetErrorLog(),
            ),
            (table.nvJitLinkGetInfoLogSize(), table.nvJitLinkGetInfoLog()),
        ];
        let mut text = String::new();
        for log in logs {
            let ((Ok(size), Ok(get)), false) = (log, self.raw.is_null()) else {
                continue;
            };
            let mut length: usize = 0;
            // SAFETY: the handle is alive, and `bytes` has room for the size that it gave and a zero.
            unsafe {
                if size(self.raw, &mut length) == SUCCESS && length > 0 {
                    let mut bytes = vec![0u8; length + 1];
                    get(self.raw, bytes.as_mut_ptr().cast());
                    text += &from_c_text(&bytes);
                }
            }
        }
        text
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let (false, Ok(destroy)) = (self.raw.is_null(), self.table.nvJitLinkDestroy()) {
            // SAFETY: the handle is alive, and is not used again.
            unsafe { destroy(&mut self.raw) };
        }
    }
}
