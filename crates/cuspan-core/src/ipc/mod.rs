//! Sharing memory and events with another process on the same Linux machine.
//!
//! Descriptors are plain bytes, and for a pool or pinned memory also a file descriptor, which you send over any channel. They name the
//! GPU by UUID, so the processes may number their GPUs differently.
//!
//! **Ordering by buffer stops at the process's edge.** Each side must know by other means that the other has
//! finished: a message that is sent after a sync, or after recording a shared event that the receiver
//! then waits for.
//!
//! | Exporter | Importer |
//! | --- | --- |
//! | [`MemoryPool::new`](crate::MemoryPool::new), [shareable](crate::PoolOptions::shareable); [`export_pool`] | [`import_pool`] |
//! | allocate from it; [`export_buffer`] | [`import_buffer`] |
//! | make an event [shareable](crate::EventOptions::shareable); [`export_event`] | [`import_event`] |
//! | allocate host memory with [`share_pinned`] | [`import_pinned`] |
//! | for other libraries: allocate from a [`PlainResource`](crate::PlainResource); [`export_legacy`] | [`import_legacy`] |

mod descriptor;
mod event;
mod legacy;
mod memory;
mod pinned;

use std::sync::LazyLock;

use descriptor::{Descriptor, Subject};
pub use event::{export_event, import_event};
pub use legacy::{LegacyHandle, LegacyImport, export_legacy, import_legacy};
pub use memory::{ImportedPool, export_buffer, export_pool, import_buffer, import_pool};
pub use pinned::{import_pinned, share_pinned};

use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Device;

/// Process ids repeat across containers, and over time.
static THIS_PROCESS: LazyLock<Result<u64>> = LazyLock::new(|| {
    getrandom::u64().map_err(|error| {
        Error::new(
            crate::error::ErrorKind::Io,
            format!("cannot name this process: {error}"),
        )
    })
});

impl Descriptor {
    fn blank(device: Device) -> Result<Self> {
        Ok(Self {
            gpu: device.uuid(),
            process: THIS_PROCESS.clone()?,
            pool: 0,
            address: 0,
            element_size: 0,
            len: 0,
            handle: [0; 64],
        })
    }

    fn of_another_process(bytes: &[u8], subject: Subject) -> Result<Self> {
        let descriptor = Self::parse(bytes, subject)?;
        if descriptor.process == THIS_PROCESS.clone()? {
            return Err(Error::invalid(
                "cannot import what this process has exported: use the original",
            ));
        }
        Ok(descriptor)
    }

    /// Reads a descriptor from another process, and finds its GPU here.
    fn receive(bytes: &[u8], subject: Subject) -> Result<(Self, Device)> {
        let descriptor = Self::of_another_process(bytes, subject)?;
        let device = Device::all()?
            .into_iter()
            .find(|device| device.uuid() == descriptor.gpu)
            .ok_or_else(|| {
                let message = format!(
                    "GPU {} is not visible to this process: check CUDA_VISIBLE_DEVICES",
                    descriptor.gpu
                );
                Error::new(ErrorKind::NoDevice, message)
            })?;
        Ok((descriptor, device))
    }
}
