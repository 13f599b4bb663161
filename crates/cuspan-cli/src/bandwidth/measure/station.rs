//! A GPU's end of the copies.

use anyhow::{Result, ensure};
use cuspan_core::{Buffer, Context, PinnedBuffer, Stream};

use crate::pattern::Pattern;

/// With a buffer for each direction, so that copies both ways do not wait for each other.
pub struct Station {
    pub stream: Stream,
    pub outbox: Buffer<u8>,
    pub inbox: Buffer<u8>,
}

impl Station {
    pub fn new(context: &Context, size: usize) -> Result<Self> {
        let stream = context.create_stream()?;
        Ok(Self {
            outbox: stream.zeros(size)?,
            inbox: stream.zeros(size)?,
            stream,
        })
    }

    /// Puts new data at the start of the outbox.
    pub fn load(&mut self, bytes: usize, scratch: &mut PinnedBuffer<u8>) -> Result<Pattern> {
        let (pattern, mut scratch) = (Pattern::fresh(), scratch.slice_mut(..bytes)?);
        pattern.write(&mut scratch.write()?);
        self.stream
            .copy(&mut self.outbox.slice_mut(..bytes)?, &scratch)?;
        self.stream.sync()?;
        Ok(pattern)
    }

    /// Whether the start of the inbox has `pattern`, as the GPU itself reads it.
    pub fn has(
        &self,
        pattern: Pattern,
        bytes: usize,
        scratch: &mut PinnedBuffer<u8>,
    ) -> Result<bool> {
        let mut scratch = scratch.slice_mut(..bytes)?;
        self.stream
            .copy(&mut scratch, &self.inbox.slice(..bytes)?)?;
        // A guard that had to wait would make cuspan record an event after each later copy, and slow it.
        self.stream.sync()?;
        Ok(pattern.is_in(&scratch.read()?))
    }
}

pub fn require_arrival(arrived: bool) -> Result<()> {
    ensure!(
        arrived,
        "the data did not arrive; `cuspan doctor` looks for the cause"
    );
    Ok(())
}
