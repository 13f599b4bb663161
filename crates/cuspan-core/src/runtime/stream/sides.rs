//! The streams that do a part of another stream's work, such as the far half of a staged copy.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Queue, Stream};
use crate::driver::Owned;
use crate::error::Result;
use crate::runtime::Context;

/// How many side streams of dropped streams a context keeps at least before it looks for them.
const LEAST_SLACK: usize = 4;

#[derive(Default)]
struct SideStreams {
    /// By the id of the stream that each one serves.
    by_stream: HashMap<u64, (Weak<Owned<Queue>>, Stream)>,
    prune_at: usize,
}

impl SideStreams {
    /// Takes out those whose stream is gone.
    fn take_orphans(&mut self) -> Vec<Stream> {
        let is_orphan = |_: &u64, (served, _): &mut (Weak<_>, Stream)| served.strong_count() == 0;
        let orphans = self.by_stream.extract_if(is_orphan);
        let orphans = orphans.map(|(_, (_, side))| side).collect();
        self.prune_at = 2 * self.by_stream.len() + LEAST_SLACK;
        orphans
    }
}

impl Context {
    /// This context's one side stream for `stream`. Its handle has no lease.
    ///
    /// The caller makes `stream` follow the side stream after each piece of work, so using the
    /// side stream again adds no wait.
    pub(crate) fn side_stream_of(&self, stream: &Stream) -> Result<Stream> {
        let sides = self.attachment(|_| Ok(Mutex::<SideStreams>::default()))?;
        let id = stream.queue().timeline.id();
        if let Some((_, side)) = sides.lock().by_stream.get(&id) {
            return Ok(side.clone());
        }
        let side = self.unleased().create_side_stream()?;
        let entry = (Arc::downgrade(stream.queue()), side.clone());

        // Dropping a stream calls the driver, so that happens after the lock is released.
        let mut locked = sides.lock();
        let mut orphans: Vec<Stream> = Vec::new();
        if locked.by_stream.len() >= locked.prune_at {
            orphans = locked.take_orphans();
        }
        let replaced = locked.by_stream.insert(id, entry);
        drop(locked);
        drop((orphans, replaced));
        Ok(side)
    }

    /// Drops the side streams, which a sync of the context has left idle.
    pub(in crate::runtime) fn drop_side_streams(&self) {
        if let Some(sides) = self.existing_attachment::<Mutex<SideStreams>>() {
            let all = std::mem::take(&mut *sides.lock());
            drop(all);
        }
    }
}
