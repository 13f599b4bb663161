//! The staged route: down to pinned slots on one stream, and up from them on another.
//!
//! The slots are ranges of a buffer like any other, so ordering by buffer is all that the pipeline needs, within a
//! copy and from one copy to the next.

use std::collections::BTreeMap;

use cuspan_core::{
    Device, MemoryKind, PinnedBuffer, PinnedMemory, PinnedPool, Result, Stream, View, ViewMut,
    internal, interop,
};
use parking_lot::Mutex;
use smallvec::SmallVec;

/// Two slots leave gaps on the bus. More or larger ones no longer stay in the processor's last-level cache.
const SLOTS: usize = 3;
const LARGEST_SLOT: usize = 2 << 20;
const SMALLEST_SLOT: usize = 256 << 10;

/// The sizes of the blocks that slots are cut from, and how many of each a source GPU keeps. With more streams than
/// that copying, they take turns.
const BLOCKS: [(usize, usize); 2] = [(SMALLEST_SLOT, 32), (SLOTS * LARGEST_SLOT, 8)];

/// What a source GPU keeps of the slots of dropped graphs.
const KEPT_FOR_GRAPHS: usize = 64 << 20;
/// In place of the size of a pool's blocks, for the pool whose blocks go to graphs.
const FOR_GRAPHS: usize = 0;

/// By the source GPU, and the size of their blocks.
static POOLS: Mutex<BTreeMap<(Device, usize), PinnedPool>> = Mutex::new(BTreeMap::new());

/// Room for `bytes`, which is at most the largest block.
fn slots(down: &Stream, bytes: usize) -> Result<PinnedBuffer<u8>> {
    let source = down.device();
    let (size, count) = BLOCKS[usize::from(bytes > BLOCKS[0].0)];
    let (pool_key, capacity, size) = match interop::is_capturing() {
        // A graph keeps its slots, so it takes no more than it needs, and none of the shared ones.
        true => (FOR_GRAPHS, KEPT_FOR_GRAPHS, bytes),
        false => (size, size * count, size),
    };
    let new_pool = || PinnedPool::new(source, capacity);
    let pool = POOLS
        .lock()
        .entry((source, pool_key))
        .or_insert_with(new_pool)
        .clone();
    // SAFETY: each slot is copied to before it is copied from.
    let slots = unsafe { pool.uninit(size, down) }?;
    internal::declare_relay(&slots);
    Ok(slots)
}

/// A target, and the stream of its GPU that copies up to it.
pub(crate) type Receiver<'a, K> = (ViewMut<'a, u8, K>, &'a Stream);

/// Copies `source` down once, on a stream of its GPU, and up to each receiver. The views are of one size.
pub(crate) fn copy<K: MemoryKind>(
    receivers: &mut [Receiver<'_, K>],
    source: View<'_, u8, K>,
    down: &Stream,
) -> Result<()> {
    let step = (source.len() / 8)
        .next_power_of_two()
        .clamp(SMALLEST_SLOT, LARGEST_SLOT);
    let mut block = slots(down, source.len().min(SLOTS * step))?;
    let used = block.len().min(SLOTS * step);
    let mut block = block.slice_mut(..used)?;
    let mut slots: SmallVec<[_; SLOTS]> = block.chunks_mut(step)?.collect();
    copy_through(receivers, source, down, &mut slots)
}

/// The same through the caller's slots, which it uses in turn. Each is as long as the first, or as the rest of the source.
pub(crate) fn copy_through<K: MemoryKind>(
    receivers: &mut [Receiver<'_, K>],
    source: View<'_, u8, K>,
    down: &Stream,
    slots: &mut [ViewMut<'_, u8, PinnedMemory>],
) -> Result<()> {
    let step = slots[0].len();
    for (index, from) in source.chunks(step)?.enumerate() {
        let mut slot = slots[index % slots.len()].slice_mut(..from.len())?;
        down.copy(&mut slot, &from)?;
        let start = index * step;
        for (target, up) in receivers.iter_mut() {
            up.copy(&mut target.slice_mut(start..start + from.len())?, &slot)?;
        }
    }
    Ok(())
}

/// The most bytes of scattered data that are packed at a time.
pub(crate) const PACKED: usize = 32 << 20;

/// Stages scattered data: `pack` gathers it into `bytes` on the source's GPU, and `unpack` spreads them out on the
/// target's. Bytes that `pack` leaves out must not be read.
pub(crate) fn copy_packed(
    bytes: usize,
    (up, down): (&Stream, &Stream),
    pack: impl FnOnce(ViewMut<'_, u8>) -> Result<()>,
    unpack: impl FnOnce(&cuspan_core::Buffer<u8>) -> Result<()>,
) -> Result<()> {
    // SAFETY: only bytes that `pack` has written are read, other than to be copied.
    let (mut packed, mut arrived) = unsafe { (down.uninit::<u8>(bytes)?, up.uninit::<u8>(bytes)?) };
    pack(packed.slice_mut(..)?)?;
    copy(&mut [(arrived.slice_mut(..)?, up)], packed.slice(..)?, down)?;
    unpack(&arrived)
}
