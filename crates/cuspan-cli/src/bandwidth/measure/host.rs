//! Copies between the host and one GPU.

use anyhow::Result;
use cuspan_core::PinnedBuffer;

use super::station::{Station, require_arrival};
use super::timer::{Clock, Copies};
use super::{Bench, LATENCY_BYTES};
use crate::bandwidth::report::{Direction, HostPath, Memory};
use crate::pattern::Pattern;

struct HostCopies<'a> {
    station: &'a mut Station,
    pinned: &'a mut PinnedBuffer<u8>,
    /// The host's end if it is there. Otherwise that is `pinned`.
    pageable: Option<&'a mut [u8]>,
    direction: Direction,
    bytes: usize,
    pattern: Pattern,
}

impl HostCopies<'_> {
    fn with_host_end<R>(&mut self, visit: impl FnOnce(&mut [u8]) -> R) -> Result<R> {
        Ok(match &mut self.pageable {
            Some(pageable) => visit(pageable),
            None => visit(&mut self.pinned.slice_mut(..self.bytes)?.write()?),
        })
    }
}

impl Copies for HostCopies<'_> {
    fn load(&mut self) -> Result<()> {
        if self.direction == Direction::ToGpu {
            let pattern = self.pattern;
            return self.with_host_end(|end| pattern.write(end));
        }
        self.pattern = self.station.load(self.bytes, self.pinned)?;
        // The data went up through the pinned buffer, and must not be found there for that reason.
        self.with_host_end(|end| end.fill(0))
    }

    fn queue(&mut self) -> Result<()> {
        let Station {
            stream,
            outbox,
            inbox,
        } = self.station;
        let (mut inbox, outbox) = (inbox.slice_mut(..self.bytes)?, outbox.slice(..self.bytes)?);
        Ok(match (self.direction, self.pageable.as_deref_mut()) {
            (Direction::ToGpu, Some(pageable)) => stream.copy(&mut inbox, &*pageable),
            (Direction::ToGpu, None) => stream.copy(&mut inbox, &self.pinned.slice(..self.bytes)?),
            (Direction::FromGpu, Some(pageable)) => stream.copy(pageable, &outbox),
            (Direction::FromGpu, None) => {
                stream.copy(&mut self.pinned.slice_mut(..self.bytes)?, &outbox)
            }
        }?)
    }

    fn verify(&mut self) -> Result<()> {
        let pattern = self.pattern;
        require_arrival(match self.direction {
            Direction::ToGpu => {
                self.with_host_end(|end| end.fill(0))?;
                self.station.has(pattern, self.bytes, self.pinned)?
            }
            Direction::FromGpu => self.with_host_end(|end| pattern.is_in(end))?,
        })
    }
}

impl Bench {
    pub(super) fn host_path(
        &mut self,
        station: &mut Station,
        memory: Memory,
        direction: Direction,
    ) -> Result<HostPath> {
        let (size, stream) = (self.size, station.stream.clone());
        let mut time = |bytes: usize| {
            let batch = self.batch(bytes, 256 << 20);
            let (clock, pageable) = match memory {
                Memory::Pinned => (
                    Clock::Events {
                        stream: &stream,
                        beside: None,
                        gate: true,
                    },
                    None,
                ),
                Memory::Pageable => (Clock::Host(&stream), Some(&mut self.pageable[..bytes])),
            };
            let (pinned, pattern) = (&mut self.pinned, Pattern::fresh());
            self.timer.time(
                &mut HostCopies {
                    station,
                    pinned,
                    pageable,
                    direction,
                    bytes,
                    pattern,
                },
                clock,
                batch,
            )
        };
        let (large, small) = (time(size)?, time(LATENCY_BYTES)?);
        Ok(HostPath {
            gpu: stream.device().ordinal(),
            memory,
            direction,
            gb_per_s: large.gb_per_s(size),
            latency_us: small.microseconds(),
            gated: large.gated && small.gated,
        })
    }
}
