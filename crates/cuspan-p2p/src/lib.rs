//! One copy for any two GPUs, and the rest of what moves data between them.
//!
//! Use this crate beside `cuspan-core` as soon as data goes from one GPU to another. You never have to enable peer
//! access for a copy, and it is always the same call: it goes direct over a link that has been verified, and through
//! pinned host memory where there is none.
//!
//! ```
//! # cuspan_sim::install().unwrap();
//! use cuspan_core::Device;
//!
//! let (first, last) = (Device::new(0)?, Device::new(Device::count()? - 1)?);
//! let (here, there) = (first.create_stream()?, last.create_stream()?);
//! let source = here.upload(&[1.0f32, 2.0, 3.0])?;
//! let mut target = there.zeros::<f32>(3)?;
//! cuspan_p2p::copy_peer_async(&mut target, &source, &there)?;
//! assert_eq!(there.download(&target)?, [1.0, 2.0, 3.0]);
//! # Ok::<(), cuspan_core::Error>(())
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | copy a buffer or a view | [`copy_peer_async`], [`copy_peer`] |
//! | copy rows and planes, such as halos and column shards | [`copy_strided`] |
//! | copy many small pieces, or swap blocks with the host | [`copy_batch`], [`CopyPlan`] |
//! | copy to or from several GPUs at once | [`broadcast`], [`scatter`], [`gather`] |
//! | let a kernel use another GPU's memory | [`enable_peer_access`] |
//! | see how the GPUs are connected | [`Topology`] |
//! | reduce or exchange among the GPUs of one process | [`Team`] |
//! | do that across processes and hosts | `nccl`, behind the feature of that name |
//!
//! The first direct use of a pair probes the link, and the first batch or strided copy in a context loads a kernel.
//! Both need the GPUs idle, and until then copies take a slower route. [`prepare`] does both ahead of time.

mod batch;
mod copy;
mod kernels;
mod link;
#[cfg(feature = "nccl")]
pub mod nccl;
mod reduction;
mod team;
mod topology;

pub use batch::{CopyPlan, Piece, copy_batch};
pub use copy::{
    Strided, Via, broadcast, copy_peer, copy_peer_async, copy_strided, gather, scatter,
};
pub use link::{
    Losses, PeerReport, Reason, Route, disable_peer_access, enable_all_peer_access,
    enable_peer_access, prepare,
};
pub use reduction::{Reducible, Reduction};
pub use team::Team;
pub use topology::{PeerLink, Topology, find_peer_pair};

use cuspan_core::{Error, ErrorKind, interop};

fn invalid(message: impl Into<String>) -> Error {
    interop::error(ErrorKind::InvalidInput, message)
}
