//! Memory for buffers that are allocated in a capture.
//!
//! Each gets a range of an ordinary allocation, which the graph keeps. Ordering is by range, so reusing one orders
//! the work before and after, within a graph and between graphs.

mod blocks;
mod pieces;
mod placement;
mod temporaries;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use pieces::{Class, Piece};
pub(super) use placement::Placement;
pub(super) use temporaries::{Output, Temporaries};

use crate::runtime::{Device, WeakList};

/// Memory that several graphs use for their temporaries. Clones are the same memory.
///
/// Together they need about as much as the largest if that is captured first, and about twice as much in the worst order.
/// It comes from the resources of the captured streams. Once it has been outgrown, and is past 4 MiB, it grows in place as virtual
/// memory. With a pool that has a limit or is shareable, or a resource of your own, it doubles instead, and
/// comes to less than four times as much.
///
/// Replays of graphs that share it take turns, in any order. A buffer that outlives its capture is never left where
/// another graph would overwrite it: if it lies in shared memory, the graph ends by copying it out,
/// and its [address](crate::Buffer::address) changes once, as the capture ends.
#[doc(alias = "GraphMemoryResource")]
#[derive(Clone, Default)]
pub struct GraphScratch(Arc<Shared>);

struct Shared {
    id: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pieces: Vec<Piece>,
    /// The most bytes that a capture has needed at once.
    peaks: HashMap<Class, usize>,
}

impl Default for Shared {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT.fetch_add(1, Ordering::Relaxed),
            state: Mutex::default(),
        }
    }
}

impl GraphScratch {
    /// Scratch memory that is empty, and grows as captures need it.
    pub fn new() -> Self {
        Self::default()
    }

    /// The bytes that it has for temporaries.
    pub fn size(&self) -> usize {
        self.0
            .state
            .lock()
            .pieces
            .iter()
            .map(Piece::mapped_bytes)
            .sum()
    }

    /// Gives the memory that no graph, capture or buffer uses back to its resource, in stream order.
    #[doc(alias("cuDeviceGraphMemTrim", "cudaDeviceGraphMemTrim"))]
    pub fn trim(&self) {
        self.0.trim(None);
    }

    /// Adds ranges that no buffer has.
    fn add(&self, new: impl IntoIterator<Item = Piece>) {
        let pieces = &mut self.0.state.lock().pieces;
        for piece in new {
            let device = piece.block.context.device();
            if !pieces
                .iter()
                .rev()
                .any(|other| other.block.context.device() == device)
            {
                WeakList::of(device).add(&self.0);
            }
            pieces.push(Piece {
                shared: true,
                ..piece
            });
        }
    }
}

impl Shared {
    /// On one GPU, or on all.
    fn trim(&self, device: Option<Device>) {
        let (mut state, mut counts) = (self.state.lock(), HashMap::<usize, usize>::new());
        state
            .pieces
            .iter()
            .for_each(|piece| *counts.entry(piece.key().0).or_default() += 1);
        let is_unused = |piece: &mut Piece| {
            device.is_none_or(|device| piece.block.context.device() == device)
                && Arc::strong_count(&piece.block) == counts[&piece.key().0]
        };
        let unused: Vec<Piece> = state.pieces.extract_if(.., is_unused).collect();
        unused
            .iter()
            .for_each(|piece| _ = state.peaks.remove(&piece.class()));
        drop(state);
        drop(unused);
    }
}

/// Frees the scratch memory of a GPU that no graph, capture or buffer uses.
pub(crate) fn trim_scratch(device: Device) {
    WeakList::<Shared>::of(device)
        .all()
        .iter()
        .for_each(|scratch| scratch.trim(Some(device)));
}

impl fmt::Debug for GraphScratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphScratch")
            .field("size", &self.size())
            .finish()
    }
}
