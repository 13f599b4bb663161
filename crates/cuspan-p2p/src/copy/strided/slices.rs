//! A strided copy to or from a host slice.
//!
//! Core's transfers take rows on the slice's side. Where the other side has gaps too, the rows pass through pinned memory.

use std::ops::Range;

use cuspan_core::interop;
use cuspan_core::{AsView, ErrorKind, PinnedBuffer, Result};

use super::job::{End, Job, Source, Target, gpu_side};
use crate::copy::{Via, sides};

/// The most bytes in pinned memory for one step.
const PART: usize = 4 << 20;

impl Job {
    /// The target ends with its last row, and the slice has all rows.
    pub(super) fn upload(&self, target: Target<'_>, source: &[u8], via: Via<'_>) -> Result<()> {
        let context = gpu_side(&target.as_view()).cloned();
        sides::with_host(context.as_ref(), via.stream, |stream| {
            if !self.to.has_gaps() {
                return interop::upload_rows(stream, target, source, self.from.rows);
            }
            // Two buffers take turns, so the host waits for the stream from the third part on. A graph keeps one for each.
            let (mut turns, is_capturing): ([Option<PinnedBuffer<u8>>; 2], bool) =
                ([None, None], interop::is_capturing());
            self.parts(PART).try_for_each(|part| {
                turns.swap(0, 1);
                let earlier = turns[0].take().filter(|_| !is_capturing);
                let packed = turns[0].insert(
                    earlier.map_or_else(|| stream.device().pinned_pool().zeros(part.len()), Ok)?,
                );
                let mut guard = packed.write()?;
                self.from.rows.locate(part.clone()).fold(0, |at, row| {
                    guard[at..][..row.len()].copy_from_slice(&source[row.clone()]);
                    at + row.len()
                });
                drop(guard);
                let ends = [
                    End::Side(target.as_view()),
                    End::Packed(packed.as_view().erase_kind()),
                ];
                // SAFETY: the target is exclusive, and this GPU reaches both.
                unsafe { self.queue(stream, ends, part, self.mover_with_host(via)) }
            })
        })
    }

    /// The source ends with its last row, and the slice has all rows.
    pub(super) fn download(
        &self,
        target: &mut [u8],
        source: Source<'_>,
        via: Via<'_>,
    ) -> Result<()> {
        if interop::is_capturing() {
            let why = "cannot copy to a slice while this thread is capturing a graph: copy to a PinnedBuffer instead";
            return Err(interop::error(ErrorKind::Capture, why));
        }
        sides::with_host(gpu_side(&source), via.stream, |stream| {
            if !self.from.has_gaps() {
                return interop::download_rows(stream, target, self.to.rows, source);
            }
            let mut unpack = |(part, packed): (Range<usize>, PinnedBuffer<u8>)| {
                let guard = packed.read()?;
                self.to.rows.locate(part).fold(0, |at, row| {
                    target[row.clone()].copy_from_slice(&guard[at..][..row.len()]);
                    at + row.len()
                });
                Ok(())
            };
            // Each part is unpacked while the next is on its way.
            let mut arriving: Option<(Range<usize>, PinnedBuffer<u8>)> = None;
            for part in self.parts(PART) {
                // SAFETY: the copy writes all of it. It is ours alone, and this GPU reaches both ends.
                let packed = unsafe {
                    let packed = stream
                        .device()
                        .pinned_pool()
                        .uninit::<u8>(part.len(), stream)?;
                    let ends = [
                        End::Packed(packed.as_view().erase_kind()),
                        End::Side(source),
                    ];
                    self.queue(stream, ends, part.clone(), self.mover_with_host(via))?;
                    packed
                };
                arriving
                    .replace((part, packed))
                    .map_or(Ok(()), &mut unpack)?;
            }
            arriving.map_or(Ok(()), unpack)
        })
    }
}
