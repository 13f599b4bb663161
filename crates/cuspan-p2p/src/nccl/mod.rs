//! Collectives over NVIDIA's NCCL, within a process and across processes and hosts. NCCL is loaded on first use.
//!
//! Each operation is ordered by its buffers like any other, can be captured in a graph, and must be made by every
//! rank, in the same order and with the same lengths. That is checked among the ranks of one [`Group`]. Elsewhere NCCL
//! leaves a mismatch undefined: it may hang, give wrong values or overrun a buffer.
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
//! ranks.wait(&stream, Duration::from_secs(60))?; // an error, not a hang, if a rank has died
//! let averaged = stream.download(&gradients)?;
//! # Ok::<(), cuspan_core::Error>(())
//! ```

mod agreement;
mod calls;
mod communicator;
mod family;
mod group;
mod id;
mod library;
mod operation;
mod split;
mod state;

pub use communicator::Communicator;
pub use group::Group;
pub use id::UniqueId;
pub use library::version;
pub use operation::{Reducible, Reduction};
