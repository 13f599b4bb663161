//! Collectives over NVIDIA's NCCL, within a process and across processes and hosts. NCCL is loaded on first use.
//!
//! Each operation is ordered by its buffers like any other, can be captured in a graph, and must be made by every
//! rank, in the same order and with the same lengths and types. Ranks that disagree get an error, and so do ranks that
//! wait for a dead one: see [`Communicator`].
//!
//! A target is `&mut buffer` or a mutable view, and a source `&buffer` or a view.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use cuspan_core::Device;
//! use cuspan_p2p::nccl::{Communicator, Reduction, UniqueId};
//!
//! # fn from_rank_0() -> Vec<u8> { Vec::new() }
//! # let (rank, size) = (0, 1);
//! // Rank 0 calls `UniqueId::generate` and sends the bytes to the others.
//! let id = UniqueId::from_bytes(&from_rank_0())?;
//! let gpu = Device::new(0)?;
//! let ranks = Communicator::join(&id, rank, size, gpu, Duration::from_secs(60))?;
//!
//! let stream = gpu.create_stream()?;
//! let mut gradients = stream.upload(&[0.5f32; 1024])?;
//! ranks.all_reduce_in_place(&mut gradients, Reduction::Average, &stream)?;
//! let averaged = stream.download(&gradients)?; // an error within 60 s if a rank has died
//! # Ok::<(), cuspan_core::Error>(())
//! ```

mod agreement;
mod calls;
mod communicator;
mod contact;
mod exchange;
mod family;
mod group;
mod handle;
mod id;
mod lease;
mod library;
mod links;
mod members;
mod message;
mod messenger;
mod operation;
mod rank;
mod setup;
mod signature;
mod split;
mod submit;
mod watchdog;

pub use communicator::Communicator;
pub use group::Group;
pub use id::UniqueId;
pub use library::version;

pub use crate::reduction::{Reducible, Reduction};
