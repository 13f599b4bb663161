//! One thread's part of a job.

use std::sync::atomic::Ordering;
use std::{mem, slice};

use super::file::OpenFile;
use super::{Direction, Host, Job, Piece, queue};
use crate::driver::{Doing, retry_once};
use crate::error::Result;
use crate::ops::transfer::staging::{CHUNK, Chunk};
use crate::ops::transfer::{Slice, Stores};
use crate::runtime::{Device, PooledEvent};

pub(super) struct Lane<'a> {
    job: &'a Job<'a>,
    /// Whose chunks it borrows. Every GPU can reach them.
    device: Device,
    file: OpenFile<'a>,
}

/// Room for a piece, and the copy that is under way there.
#[derive(Default)]
struct Slot<'a> {
    chunk: Option<Chunk>,
    /// For when all chunks are in use.
    pageable: Vec<u8>,
    /// Where the piece is staged, unless the driver has its slice.
    room: Option<*mut u8>,
    piece: Option<Piece<'a>>,
    copied: Option<PooledEvent>,
}

impl<'a> Lane<'a> {
    pub(super) fn new(job: &'a Job<'a>, device: Device) -> Self {
        Self {
            job,
            device,
            file: OpenFile::default(),
        }
    }

    /// Moves pieces until there are none, or `may_stay` says no.
    pub(super) fn run(mut self, may_stay: &mut dyn FnMut() -> bool) -> Result<()> {
        let (mut this, mut other) = (Slot::default(), Slot::default());
        while may_stay()
            && let Some(piece) = self.job.take_piece()
        {
            self.start(&mut this, piece)?;
            self.finish(&mut other)?;
            mem::swap(&mut this, &mut other);
        }
        self.finish(&mut other)
    }

    fn start(&mut self, slot: &mut Slot<'a>, piece: Piece<'a>) -> Result<()> {
        let Piece {
            segment,
            ref bytes,
            stream,
        } = piece;
        let (direction, region) = (
            self.job.direction,
            segment.region.part(bytes.start, bytes.len()),
        );
        if slot.chunk.is_none() {
            slot.chunk = Chunk::borrow(self.device)?;
        }
        let host = match (&slot.chunk, segment.host) {
            (Some(chunk), _) => *slot.room.insert(chunk.start()),
            (None, Host::Slice(Slice { start, rows: None })) => {
                slot.room = None;
                (start + bytes.start) as *mut u8
            }
            (None, _) => {
                slot.pageable.resize(bytes.len(), 0);
                *slot.room.insert(slot.pageable.as_mut_ptr())
            }
        };
        if let Some(room) = slot.room.filter(|_| direction == Direction::Up) {
            // SAFETY: the piece lies in the slice and fits in the room, which the GPU has finished with.
            unsafe {
                match segment.host {
                    Host::Slice(slice) => slice.gather(bytes.clone(), room, Stores::Streaming),
                    Host::File(file, offset) => {
                        self.file.read(
                            file,
                            offset + bytes.start as u64,
                            slice::from_raw_parts_mut(room, bytes.len()),
                        )?;
                    }
                }
            }
        }
        let _current = stream.context().enter()?;
        let copied = slot
            .copied
            .insert(PooledEvent::take(stream.context()).doing(|| "create an event")?)
            .raw;
        slot.piece = Some(piece);
        // SAFETY: the piece is this lane's alone, and the slot waits for the copy even if it is dropped.
        unsafe { queue(stream, direction, region, host) }?;
        stream.raw().record(copied).doing(|| "record an event")
    }

    fn finish(&mut self, slot: &mut Slot<'a>) -> Result<()> {
        if let Some(PooledEvent { raw, context }) = &slot.copied.take() {
            let _current = context.enter()?;
            raw.sync()
                .doing(|| format!("wait for a copy on {}", context.device()))?;
        }
        let Some(Piece { segment, bytes, .. }) = slot.piece.take() else {
            return Ok(());
        };
        if let (Direction::Down(stores), Some(room)) = (self.job.direction, slot.room) {
            // With smaller pieces, the cache is faster.
            let stores = if self.job.step == CHUNK {
                stores
            } else {
                Stores::Cached
            };
            // SAFETY: the piece has arrived in the room, and its part of the slice is this lane's alone.
            unsafe {
                match segment.host {
                    Host::Slice(slice) => slice.scatter(bytes.clone(), room, stores),
                    Host::File(file, offset) => {
                        self.file.write(
                            file,
                            offset + bytes.start as u64,
                            slice::from_raw_parts(room, bytes.len()),
                        )?;
                    }
                }
            }
        }
        self.job.done.fetch_add(bytes.len(), Ordering::Relaxed);
        Ok(())
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        if let Some(piece) = &self.piece {
            // If this fails too, the GPU runs nothing any more.
            let _ = retry_once(|| piece.stream.queue().wait_idle());
        }
    }
}
