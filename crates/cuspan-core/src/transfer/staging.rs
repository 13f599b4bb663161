//! A GPU's pinned chunks. Small copies fill them one after another; large transfers borrow several at once.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::device::Device;
use crate::error::Result;
use crate::memory::{Allocation, Block};
use crate::order;

pub(super) const CHUNK: usize = 2 << 20;
/// 64 MiB in all.
const MOST_CHUNKS: usize = 32;
/// Large transfers leave the rest to small uploads, which must not wait for them.
const MOST_LENT: usize = 28;
const CACHE_LINE: usize = 64;
const WARM: usize = 4096;

#[derive(Default)]
pub(crate) struct Staging(Mutex<Chunks>);

#[derive(Default)]
struct Chunks {
    allocated: usize,
    /// How many of them large transfers have.
    lent: usize,
    /// With no work pending.
    free: Vec<Arc<Allocation>>,
    /// Where small copies go now, and how much of it they have used.
    filling: Option<(Arc<Allocation>, usize)>,
    /// Full, with copies that may be pending.
    draining: Vec<Arc<Allocation>>,
}

impl Staging {
    /// Room for a small copy: a chunk and an offset. `None` if every chunk is waiting for the GPU.
    pub(super) fn reserve(&self, device: Device, bytes: usize) -> Result<Option<(Arc<Allocation>, usize)>> {
        let bytes = bytes.next_multiple_of(CACHE_LINE);
        {
            let chunks = &mut *self.0.lock();
            // Starting over keeps a caller that waits for each copy on memory that is in the processor's cache.
            if let Some((chunk, used)) = &mut chunks.filling
                && *used + bytes > WARM
                && Arc::get_mut(chunk).is_some_and(|chunk| order::is_known_idle(&chunk.tracked))
            {
                *used = 0;
            }
            if let Some((chunk, used)) = chunks.filling.as_mut().filter(|(_, used)| used + bytes <= CHUNK) {
                *used += bytes;
                return Ok(Some((chunk.clone(), *used - bytes)));
            }
            chunks.draining.extend(chunks.filling.take().map(|(full, _)| full));
        }
        let Some(chunk) = self.take(device)? else { return Ok(None) };
        let chunks = &mut *self.0.lock();
        chunks.draining.extend(
            chunks.filling.replace((chunk.clone(), bytes)).map(|(another_threads, _)| another_threads),
        );
        Ok(Some((chunk, 0)))
    }

    /// A chunk for a large transfer, which [puts it back](Self::put_back).
    pub(super) fn lend(&self, device: Device) -> Result<Option<Arc<Allocation>>> {
        {
            let mut chunks = self.0.lock();
            if chunks.lent == MOST_LENT {
                return Ok(None);
            }
            chunks.lent += 1;
        }
        let taken = self.take(device);
        if !matches!(taken, Ok(Some(_))) {
            self.0.lock().lent -= 1;
        }
        taken
    }

    /// A chunk with no work pending, if there is one or there may be another.
    fn take(&self, device: Device) -> Result<Option<Arc<Allocation>>> {
        self.reclaim()?;
        let mut chunks = self.0.lock();
        if !chunks.free.is_empty() || chunks.allocated == MOST_CHUNKS {
            return Ok(chunks.free.pop());
        }
        chunks.allocated += 1;
        drop(chunks);
        Block::pinned(device, CHUNK)
            .map(|block| Some(block.share()))
            .inspect_err(|_| self.0.lock().allocated -= 1)
    }

    /// The chunk must have no work pending.
    pub(super) fn put_back(&self, chunk: Arc<Allocation>) {
        let mut chunks = self.0.lock();
        chunks.lent -= 1;
        chunks.free.push(chunk);
    }

    fn reclaim(&self) -> Result<()> {
        let draining = std::mem::take(&mut self.0.lock().draining);
        let mut result = Ok(());
        for mut chunk in draining {
            // A thread that still holds the chunk has yet to queue its upload, or to read its download.
            let idle =
                if Arc::get_mut(&mut chunk).is_some() { order::is_idle(&chunk.tracked) } else { Ok(false) };
            let chunks = &mut *self.0.lock();
            if matches!(idle, Ok(true)) { &mut chunks.free } else { &mut chunks.draining }.push(chunk);
            result = result.and(idle.map(drop));
        }
        result
    }
}
