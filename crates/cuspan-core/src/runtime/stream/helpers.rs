//! Streams of cuspan's own, which wait for other streams so that none of the user's has to.
//!
//! One is used again only where that makes nothing wait for more than it needs, so there are about as many as there
//! are unrelated things to wait for.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use cuspan_order::Point;
use cuspan_order::sync::Mutex;

use super::{Stream, StreamOptions};
use crate::driver::{self, Doing};
use crate::error::Result;
use crate::runtime::{Context, PlainResource};

/// How many helpers of unrelated work a search looks at.
const LOOKS: usize = 3;
/// With more helpers than this, a search drops the idle ones that it does not take.
const MOST_SPARE: usize = 16;

/// What helpers are for. A callback can be held up by any other, so frees do not share their helpers with those.
#[derive(Clone, Copy)]
pub(in crate::runtime) enum Purpose {
    Frees,
    Futures,
}

/// A context's helpers.
#[derive(Default)]
struct Helpers {
    by_purpose: [Mutex<List>; 2],
    prompt: Mutex<Option<Stream>>,
    /// One whose last borrower has synchronized it.
    idle: Mutex<Option<Stream>>,
}

/// The stream that a helper waits for first, and a serial number.
type Key = (u64, u64);

#[derive(Default)]
struct List {
    helpers: BTreeMap<Key, Helper>,
    serial: u64,
    /// Where the last search ended.
    cursor: Key,
}

struct Helper {
    stream: Stream,
    /// All that it may still be waiting for, in the order of the streams' ids.
    waits: Vec<Point>,
}

impl Helper {
    /// Whether it is free by the time that `waits` are complete.
    fn serves(&self, waits: &[Point]) -> bool {
        let is_among = |own: &Point| {
            waits
                .binary_search_by_key(&own.stream(), Point::stream)
                .is_ok_and(|at| waits[at].covers(own))
        };
        self.waits
            .iter()
            .all(|own| own.is_complete() || is_among(own))
    }
}

impl List {
    fn put(&mut self, helper: Helper) {
        self.serial += 1;
        self.helpers
            .insert((first_stream(&helper.waits), self.serial), helper);
    }

    /// The latest that waits for the same stream, if it serves.
    fn take_related(&mut self, waits: &[Point]) -> Option<Helper> {
        let stream = first_stream(waits);
        let mut related = self
            .helpers
            .range((stream, 0)..=(stream, u64::MAX))
            .rev()
            .take(LOOKS);
        let key = *related.find(|(_, helper)| helper.serves(waits))?.0;
        self.helpers.remove(&key)
    }

    /// The next few, in a cycle through them all.
    fn take_next(&mut self) -> Vec<Helper> {
        let later = self
            .helpers
            .range((Bound::Excluded(self.cursor), Bound::Unbounded));
        let keys: Vec<Key> = later
            .chain(self.helpers.range(..=self.cursor))
            .take(LOOKS)
            .map(|(key, _)| *key)
            .collect();
        self.cursor = keys
            .last()
            .map_or(self.cursor, |(stream, _)| (*stream, u64::MAX));
        keys.iter()
            .filter_map(|key| self.helpers.remove(key))
            .collect()
    }
}

fn first_stream(waits: &[Point]) -> u64 {
    waits.first().map_or(0, Point::stream)
}

impl Context {
    /// Lends `queue` a stream that waits for nothing but `waits`, at most one for each stream. `queue` makes it wait for
    /// those, and adds work that takes no time. With `None`, it waits for something that we cannot see.
    pub(in crate::runtime) fn with_helper(
        &self,
        purpose: Purpose,
        waits: Option<Vec<Point>>,
        queue: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<()> {
        let helpers = self.attachment(|_| Ok(Helpers::default()))?;
        let (list, is_known, mut waits) = (
            &helpers.by_purpose[purpose as usize],
            waits.is_some(),
            waits.unwrap_or_default(),
        );
        waits.sort_unstable_by_key(Point::stream);
        let stream = find(list, &waits).map_or_else(|| self.create_helper(), Ok)?;
        queue(&stream)?;
        if !is_known {
            waits.push(stream.queue().timeline.turn().snapshot().end().clone());
        }
        list.lock().put(Helper { stream, waits });
        Ok(())
    }

    /// Drops the helpers, which a sync of the context has left idle.
    pub(in crate::runtime) fn drop_helpers(&self) {
        let Some(all) = self.existing_attachment::<Helpers>() else {
            return;
        };
        for list in &all.by_purpose {
            let helpers = std::mem::take(&mut list.lock().helpers);
            drop(helpers);
        }
        let prompt = all.prompt.lock().take();
        let idle = all.idle.lock().take();
        drop((prompt, idle));
    }

    /// Lends `queue` a stream that has no work and no other user, and then waits for that stream.
    pub(crate) fn run_on_idle_stream(
        &self,
        queue: impl FnOnce(&Stream) -> Result<()>,
    ) -> Result<()> {
        driver::permitted().doing(|| "use CUDA")?;
        let helpers = self.attachment(|_| Ok(Helpers::default()))?;
        let spare = helpers.idle.lock().take();
        let stream = spare.map_or_else(|| self.create_helper(), Ok)?;
        queue(&stream)?;
        stream.sync()?;
        let surplus = helpers.idle.lock().replace(stream);
        drop(surplus);
        Ok(())
    }

    /// The helper that is never made to wait, so that it can be synced at any time.
    pub(crate) fn prompt_helper(&self) -> Result<Stream> {
        let helpers = self.attachment(|_| Ok(Helpers::default()))?;
        let existing = helpers.prompt.lock().clone();
        let stream = existing.map_or_else(|| self.create_helper(), Ok)?;
        Ok(helpers
            .prompt
            .lock()
            .get_or_insert_with(|| stream.clone())
            .clone())
    }

    /// Syncs that helper, if there is one.
    pub(crate) fn sync_prompt_helper(&self) -> Result<()> {
        let stream = self
            .existing_attachment::<Helpers>()
            .and_then(|helpers| helpers.prompt.lock().clone());
        stream.map_or(Ok(()), |stream| stream.sync())
    }

    fn create_helper(&self) -> Result<Stream> {
        self.unleased().create_side_stream()
    }

    /// A stream for work of cuspan's own, which allocates nothing.
    pub(crate) fn create_side_stream(&self) -> Result<Stream> {
        Stream::create(
            self,
            StreamOptions::default(),
            Arc::new(PlainResource::new()),
        )
    }
}

fn find(list: &Mutex<List>, waits: &[Point]) -> Option<Stream> {
    let (others, is_crowded) = {
        let mut list = list.lock();
        if let Some(related) = list.take_related(waits) {
            return Some(related.stream);
        }
        (list.take_next(), list.helpers.len() > MOST_SPARE)
    };
    let mut found: Option<Stream> = None;
    for helper in others {
        let is_wanted = found.is_none() || is_crowded;
        // A failure belongs to the work that it waits for, and shows wherever that is waited for.
        if is_wanted && (helper.serves(waits) || helper.stream.query().unwrap_or(false)) {
            found.get_or_insert(helper.stream);
        } else {
            list.lock().put(helper);
        }
    }
    found
}
