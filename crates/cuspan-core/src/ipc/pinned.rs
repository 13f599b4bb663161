//! Pinned memory that two processes share. It is a file in memory, sealed against shrinking, that each of them maps and pins.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use memmap2::MmapOptions;
use rustix::fs::{self, MemfdFlags, SealFlags};

use super::{Descriptor, Subject};
use crate::error::{Bytes, Error, ErrorKind, Result};
use crate::memory::{Element, PinnedBuffer, byte_len, numa};
use crate::runtime::Device;

/// Allocates `len` elements of pinned memory, all bits zero, and describes them to other processes: by bytes, and by a file descriptor
/// that travels over a Unix socket or is inherited. The memory lives until every process has dropped its buffer and its file.
///
/// It lies on `numa_node`, or else on the GPU's own.
///
/// # Errors
/// Those of [`PinnedBuffer::zeros_on_numa_node`] and [`PinnedBuffer::register`], [`ErrorKind::OutOfMemory`] for more than the
/// machine has, and [`ErrorKind::Io`] if the file cannot be made or mapped.
///
/// # Safety
/// The processes must order their work and their guards on it by other means, so that none touches what another writes.
pub unsafe fn share_pinned<T: Element>(
    device: Device,
    len: usize,
    numa_node: Option<u32>,
) -> Result<(PinnedBuffer<T>, Vec<u8>, OwnedFd)> {
    let (bytes, machine) = (byte_len::<T>(len)?, rustix::system::sysinfo());
    let most: usize = machine.totalram as usize * machine.mem_unit as usize;
    if bytes > most {
        let message = format!(
            "cannot share {} of pinned memory: the machine has {}",
            Bytes(bytes),
            Bytes(most)
        );
        return Err(Error::new(ErrorKind::OutOfMemory, message));
    }
    let create = || {
        let file: OwnedFd = fs::memfd_create(
            "cuspan-pinned",
            MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING,
        )?;
        fs::ftruncate(&file, bytes as u64)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::SEAL)?;
        Ok((fs::fstat(&file)?.st_ino, file))
    };
    let (inode, file) = create().map_err(failure)?;
    // Pinning the pages is what allocates them.
    // SAFETY: the caller's promise, and the file cannot shrink.
    let buffer = numa::allocating_on(numa_node, device, || unsafe {
        pin(device, file.as_fd(), bytes)
    })?;
    let descriptor = Descriptor {
        address: inode,
        element_size: size_of::<T>() as u64,
        len: len as u64,
        ..Descriptor::blank(device)?
    };
    Ok((buffer, descriptor.to_bytes(Subject::Pinned), file))
}

/// Opens another process's pinned memory, through the primary context of any `device`.
///
/// # Errors
/// [`ErrorKind::InvalidInput`] if the descriptor is damaged, or is for another element size or another file, [`ErrorKind::Io`] if
/// the file cannot be mapped, and those of [`PinnedBuffer::register`].
///
/// # Safety
/// As for [`share_pinned`]. Two imports in one process count as two processes.
pub unsafe fn import_pinned<T: Element>(
    device: Device,
    descriptor: &[u8],
    file: BorrowedFd<'_>,
) -> Result<PinnedBuffer<T>> {
    let descriptor = Descriptor::of_another_process(descriptor, Subject::Pinned)?;
    let (bytes, status) = (
        descriptor.bytes_of::<T>()?,
        fs::fstat(file).map_err(|error| failure(error.into()))?,
    );
    let is_sealed: bool =
        fs::fcntl_get_seals(file).is_ok_and(|seals| seals.contains(SealFlags::SHRINK));
    if !is_sealed || status.st_ino != descriptor.address || (status.st_size as u64) < bytes as u64 {
        return Err(Error::invalid(
            "cannot import the pinned buffer: the file is not the one that the descriptor came with",
        ));
    }
    // SAFETY: the caller's promise, and the file has the bytes for good.
    unsafe { pin(device, file, bytes) }
}

/// # Safety
/// The file must keep that many bytes, and whatever else touches them must be ordered with the buffer's uses.
unsafe fn pin<T: Element>(
    device: Device,
    file: BorrowedFd<'_>,
    bytes: usize,
) -> Result<PinnedBuffer<T>> {
    // SAFETY: the caller's promise.
    let mapping = unsafe { MmapOptions::new().len(bytes).map_mut(&file) }.map_err(failure)?;
    Ok(PinnedBuffer::<u8>::register(device, mapping)?.into_cast()?)
}

fn failure(error: io::Error) -> Error {
    Error::new(
        ErrorKind::Io,
        format!("cannot share pinned memory: {error}"),
    )
    .with_source(error)
}
