//! The accesses that a record has not put into its trees yet.
//!
//! Inserting an access into a large tree takes about 300 ns, and a launch may have dozens. But a stream
//! never waits for itself, so its accesses matter only once another stream or the host asks.
//!
//! - The *log* is a queue of one stream's latest accesses. They drop off its front as they complete.
//! - A *claim* stands for the accesses of every run of a [`Routine`](crate::Routine).
//!
//! Whoever may conflict with those first has the record *catch up*: the log and then the claims go into
//! the trees, with the times that their operations had. No access that conflicts gets into the trees
//! before that, so the result is the same as if each had been inserted at once. Only reads can overtake
//! a claim, and only one that just reads.
//!
//! | Operation | Log | Trees |
//! | --- | --- | --- |
//! | A writes 1,000 views | 992 writes | the first 8 |
//! | A is synchronized, and writes 2 views | 2 writes | the same, now complete |
//! | B reads a view | B's read | and A's 2 writes, against which the read is checked |

use std::collections::VecDeque;
use std::sync::Arc;

use super::insert::Author;
use super::{HOST, MOST_RANGES, Record};
use crate::Backend;
use crate::exposure::has_any_failed;
use crate::range::{Access, Range};
use crate::routine::Claim;
use crate::set::{Extent, RangeSet};
use crate::timeline::Timeline;

/// Trees with fewer entries than this are fast enough, so their record needs no log.
const SMALL_TREES: usize = 8;
const FIRST_LOG_LIMIT: usize = 16;

pub(super) struct Backlog<B: Backend> {
    /// Oldest first.
    log: VecDeque<Logged>,
    /// The stream of the log's entries. `None` exactly if there are none.
    stream: Option<Arc<Timeline<B>>>,
    /// The sets of the entries that have one, in the same order.
    sets: VecDeque<Arc<RangeSet>>,
    /// A log of this length goes into the trees.
    limit: usize,
    /// One that writes, or any number that only read.
    claims: Vec<Claim<B>>,
}

#[derive(Clone, Copy)]
struct Logged {
    range: Range,
    has_set: bool,
    access: Access,
    time: u64,
    /// See [`Author::observed`].
    observed: u64,
}

impl<B: Backend> Default for Backlog<B> {
    fn default() -> Self {
        Self {
            log: VecDeque::new(),
            stream: None,
            sets: VecDeque::new(),
            limit: FIRST_LOG_LIMIT,
            claims: Vec::new(),
        }
    }
}

impl<B: Backend> Backlog<B> {
    #[inline]
    fn has_claim_against(&self, access: Access) -> bool {
        let first = self.claims.first();
        first.is_some_and(|claim| access == Access::Write || claim.writes())
    }

    #[inline(always)]
    fn drop_complete(&mut self) {
        if let (Some(stream), Some(oldest)) = (&self.stream, self.log.front())
            && stream.is_complete(oldest.time)
        {
            self.drop_complete_front();
        }
    }

    #[inline(never)]
    fn drop_complete_front(&mut self) {
        let Some(stream) = &self.stream else { return };
        let mut count = self.log.partition_point(|it| stream.is_complete(it.time));
        if has_any_failed() {
            let complete = self.log.iter().take(count);
            count = complete
                .take_while(|it| stream.exposures.failure_at(it.time).is_none())
                .count();
        }
        if count < self.log.len() {
            let sets = self.log.drain(..count).filter(|it| it.has_set).count();
            self.sets.drain(..sets);
            return;
        }
        // Starting over at the front keeps the log in the processor's cache.
        self.log.clear();
        self.sets.clear();
        self.stream = None;
    }
}

impl<B: Backend> Record<B> {
    #[inline]
    pub(super) fn len_of_log(&self) -> usize {
        self.backlog.as_ref().map_or(0, |backlog| backlog.log.len())
    }

    pub(super) fn logged_sets(&self) -> usize {
        self.backlog
            .as_ref()
            .map_or(0, |backlog| backlog.sets.len())
    }

    /// Whether the backlog has anything that must go into the trees before such an access does.
    #[inline(always)]
    pub(super) fn has_backlog_for(&self, access: Access) -> bool {
        let backlog = self.backlog.as_ref();
        backlog.is_some_and(|it| it.stream.is_some() || it.has_claim_against(access))
    }

    /// Puts all of the backlog into the trees.
    #[inline]
    pub(crate) fn catch_up(&mut self) {
        self.catch_up_for(Access::Write, HOST);
    }

    /// Puts all that may conflict with an access of this stream into the trees.
    #[inline(always)]
    pub(super) fn catch_up_for(&mut self, access: Access, stream: u64) {
        let Some(backlog) = &self.backlog else { return };
        if backlog.has_claim_against(access) {
            self.recall_claims();
        } else if backlog.stream.as_ref().is_some_and(|it| it.id != stream) {
            self.insert_log();
        }
    }

    /// The record has caught up for the accesses.
    #[inline(always)]
    pub(super) fn log_or_insert<'a>(
        &mut self,
        accesses: impl Iterator<Item = (Extent<'a>, Access)>,
        author: &Author<'_, B>,
    ) {
        if let Some(backlog) = &mut self.backlog {
            backlog.drop_complete();
        }
        // An operation with several streams needs to know what each follows, which the log does not keep.
        // And a write that drops off the log replaces nothing, so after a failure it would leave the
        // bytes spoiled that it has overwritten.
        let may_log = author.turn.is_none() && !has_any_failed();
        let has_log = self.len_of_log() > 0;
        if !may_log || (!has_log && self.len_of_trees() < SMALL_TREES) {
            if has_log {
                self.insert_log();
            }
            for (extent, access) in accesses {
                self.insert(extent, access, author);
            }
            return;
        }

        let backlog = self.backlog.get_or_insert_default();
        backlog
            .stream
            .get_or_insert_with(|| author.timeline.clone());
        for (extent, access) in accesses {
            if let Some(set) = extent.set {
                backlog.sets.push_back(set.clone());
            }
            backlog.log.push_back(Logged {
                range: extent.range,
                has_set: extent.set.is_some(),
                access,
                time: author.time,
                observed: author.observed,
            });
        }
        if backlog.log.len() >= backlog.limit {
            self.insert_full_log();
        }
    }

    /// The log may grow only where the trees would grow too. Accesses that repeat or join are
    /// better off in the trees, where they take no more memory however long they go on.
    #[cold]
    fn insert_full_log(&mut self) {
        let gained = self.insert_log();
        if let Some(backlog) = &mut self.backlog
            && gained > backlog.limit / 4
        {
            backlog.limit = MOST_RANGES.min(4 * backlog.limit);
        }
    }

    /// Returns how many entries the trees have gained.
    #[inline(never)]
    fn insert_log(&mut self) -> usize {
        // It is taken out so that the trees can be changed while its entries are borrowed.
        let Some(mut backlog) = self.backlog.take() else {
            return 0;
        };
        backlog.drop_complete();
        let mut gained: usize = 0;
        if let Some(stream) = backlog.stream.take() {
            for logged in backlog.log.drain(..) {
                let author = Author {
                    timeline: &stream,
                    time: logged.time,
                    observed: logged.observed,
                    turn: None,
                };
                let set = match logged.has_set {
                    true => backlog.sets.pop_front(),
                    false => None,
                };
                let extent = Extent {
                    range: logged.range,
                    set: set.as_ref(),
                };
                gained += usize::from(self.insert(extent, logged.access, &author));
            }
        }
        self.backlog = Some(backlog);
        gained
    }

    /// The claim's routine has been checked against the record, and has nothing to wait for.
    pub(crate) fn add_claim(&mut self, claim: Claim<B>) {
        let claims = &mut self.backlog.get_or_insert_default().claims;
        // Memory that is only ever read would keep the claim of every routine that there has been.
        let mut ended: Vec<Claim<B>> = Vec::new();
        if claims.len() == claims.capacity() {
            ended.extend(claims.extract_if(.., |claim| claim.has_ended()));
        }
        claims.push(claim);
        if !ended.is_empty() {
            self.insert_log();
        }
        for claim in ended {
            self.insert_claim(&claim);
        }
    }

    #[inline(never)]
    fn recall_claims(&mut self) {
        self.insert_log();
        while let Some(claim) = self.backlog.as_mut().and_then(|it| it.claims.pop()) {
            self.insert_claim(&claim);
        }
    }

    fn insert_claim(&mut self, claim: &Claim<B>) {
        let time = claim.recall();
        let author = Author {
            timeline: claim.timeline(),
            time,
            // An event may have come right before the run.
            observed: time - 1,
            turn: None,
        };
        for (extent, access) in claim.accesses() {
            self.insert(extent, access, &author);
        }
    }
}
